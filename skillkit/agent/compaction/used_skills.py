"""Which skills a conversation has used."""

import json
import re
from collections.abc import Iterable, Iterator

from skillkit.agent.compaction.notes import left_out_paths
from skillkit.agent.prompt.attachments import injected_name
from skillkit.loader import LoadedSkill, Skills
from skillkit.model.items import Item

_NAME = r"[\w.-]+"
_BEFORE_SKILL_FILE = re.compile(rf"(?<![\w.-])({_NAME})/+skill\.md", re.IGNORECASE)


def skills_used(items: Iterable[Item], skills: Skills, root: str) -> list[LoadedSkill]:
    """The skills injected among `items` or named by a command's path, the last used last."""
    used: dict[str, LoadedSkill] = {}
    for item in items:
        for name in _names(item, root):
            if skill := skills.get(name):
                used.pop(name, None)
                used[name] = skill
    return list(used.values())


def _names(item: Item, root: str) -> Iterator[str]:
    if name := injected_name(item):
        yield name
    under_root = re.compile(rf"{re.escape(root.rstrip('/'))}(?![\w.-])[/\"']*(?:\./)?({_NAME})?")
    for text in (*_commands(item), *left_out_paths(item)):
        for path in under_root.finditer(text):
            if path[1]:
                yield path[1]
            else:  # As in `cd /skills && cat pdf/forms.md` or `cat /skills/{pdf,xlsx}/SKILL.md`.
                yield from re.findall(_NAME, text[path.end() :])
                break
        yield from _BEFORE_SKILL_FILE.findall(text)


def _commands(item: Item) -> list[str]:
    match item:
        case {"type": "shell_call", "action": {"commands": list(commands)}}:
            return [command for command in commands if isinstance(command, str)]
        case {"type": "function_call", "name": "shell" | "job", "arguments": str(arguments)}:
            try:
                fields = json.loads(arguments)
            except (ValueError, RecursionError):
                return []
            match fields:
                case {"command": str(command)} | {"input": str(command)}:
                    return [command]
    return []
