"""A script that plays a model following a skill, for when no real model is at hand.

It knows nothing of any skill's work. It finds the skill in the catalog, reads its SKILL.md
through the shell, runs the shell blocks under `## Steps`, and answers with the last output.
"""

import posixpath
import re
import shlex
from collections.abc import Sequence

from skillkit.model import items
from skillkit.model.items import Item
from skillkit.model.protocol import Request

SUCCESS = "Exit code: 0\n"


def follow_skill(request: Request) -> Sequence[Item]:
    context = "\n".join(map(items.text_of, request.input))
    results = [item["output"] for item in request.input if item["type"] == "function_call_output"]
    location = re.search(r"<location>(.+?)</location>", context)
    if not location:
        return [items.assistant_message("I have no skill to follow.")]
    if not results:
        return [_shell(0, f"cat {shlex.quote(location[1])}")]
    if not results[-1].startswith(SUCCESS):
        return [items.assistant_message(f"A step failed. {results[-1]}")]
    if remaining := _steps(results[0])[len(results) - 1 :]:
        folder = shlex.quote(posixpath.dirname(location[1]))
        return [_shell(len(results), f"SKILL={folder}; {remaining[0]}")]
    return [items.assistant_message(results[-1].removeprefix(SUCCESS).strip())]


def _steps(skill_text: str) -> list[str]:
    section = re.search(r"(?ms)^## Steps\s*$(.*?)(?=^## |\Z)", skill_text)
    blocks = re.findall(r"(?ms)^ *```(?:sh|bash)\s*$(.*?)^ *```", section[1] if section else "")
    return [block.strip() for block in blocks]


def _shell(step: int, command: str) -> Item:
    return items.function_call(f"call_{step}", "shell", {"command": command})
