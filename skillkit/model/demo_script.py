"""Plays a model that follows a skill, for when no real model is at hand.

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
STILL_RUNNING = re.compile(r"Still running as job (\d+)\b.*\n")


def follow_skill(request: Request) -> Sequence[Item]:
    context = "\n".join(map(items.text_of, request.input))
    outputs = [item["output"] for item in request.input if item["type"] == "function_call_output"]
    call_id = f"call_{len(outputs)}"
    location = re.search(r"<location>(.+?)</location>", context)
    if not location:
        return [items.assistant_message("I have no skill to follow.")]
    if not outputs:
        return [_shell(call_id, f"cat {shlex.quote(location[1])}")]
    if job := STILL_RUNNING.match(outputs[-1]):
        return [items.function_call(call_id, "job", {"id": int(job[1])})]
    results = _whole_results(outputs)
    if not results[-1].startswith(SUCCESS):
        return [items.assistant_message(f"A step failed. {results[-1]}")]
    if remaining := _steps(results[0])[len(results) - 1 :]:
        folder = shlex.quote(posixpath.dirname(location[1]))
        return [_shell(call_id, f"SKILL={folder}; {remaining[0]}")]
    return [items.assistant_message(results[-1].removeprefix(SUCCESS).strip())]


def _whole_results(outputs: Sequence[str]) -> list[str]:
    """Return one result for each command, as if no command had become a job."""
    results = []
    so_far = ""
    for output in outputs:
        status, _, text = output.partition("\n")
        so_far += text
        if not STILL_RUNNING.match(output):
            results.append(f"{status}\n{so_far}")
            so_far = ""
    return results


def _steps(skill_text: str) -> list[str]:
    section = re.search(r"(?ms)^## Steps\s*$(.*?)(?=^## |\Z)", skill_text)
    blocks = re.findall(r"(?ms)^ *```(?:sh|bash)\s*$(.*?)^ *```", section[1] if section else "")
    return [block.strip() for block in blocks]


def _shell(call_id: str, command: str) -> Item:
    return items.function_call(call_id, "shell", {"command": command})
