"""Reads what a SKILL.md has an agent run or allow without asking: hooks, tools and commands.

skillkit's own agent acts on none of these. Claude Code does, so its syntax is the one that is read,
and whatever does not fit that syntax is reported as it stands.
"""

import json
import re
from collections.abc import Iterator, Mapping

from skillkit.bundle.frontmatter.header import Value

# Commands are found as plain text, so they run inside a code block or a comment too.
_INLINE_COMMAND = re.compile(r"!(?<![^\s\ufeff]!)(?=`([^`]+)`)")
_FENCED_COMMAND = re.compile(r"```!(.*?)```", re.DOTALL)
_TOOL_TOKEN = re.compile(r"[()]|[\s,]+|[^()\s,]+")
_TOOL_NAMES = re.compile(r"\w+(?:\|\w+)+")
# These keys of a hook change neither what runs nor when.
_COSMETIC_KEYS = ("timeout", "statusMessage", "description")


def inline_commands(text: str) -> Iterator[str]:
    """Yield each command that runs when the skill is loaded: !`command`, or a ```! block."""
    for pattern in (_INLINE_COMMAND, _FENCED_COMMAND):
        yield from filter(None, map(str.strip, pattern.findall(text)))


def allowed_tools(fields: Mapping[str, Value]) -> Iterator[str]:
    """Yield each tool pattern, whether the field is a list or has spaces or commas between them."""
    for value in _values(fields, "allowed-tools"):
        for entry in _listed(value):
            yield from (tool.removesuffix("(*)") for tool in _split_tools(_as_text(entry)))


def hooks(fields: Mapping[str, Value]) -> Iterator[str]:
    """Yield each hook in the form `PreToolUse(Bash): ./check.sh`."""
    for events in filter(None, _values(fields, "hooks")):
        if not isinstance(events, dict):
            yield _as_text(events)
            continue
        for event, groups in events.items():
            for group in _listed(groups):
                yield from _hooks_of(event, group)


def _hooks_of(event: str, group: Value) -> Iterator[str]:
    if not isinstance(group, dict) or not group.keys() <= {"matcher", "hooks", *_COSMETIC_KEYS}:
        yield f"{event}: {_action(group)}"
        return
    matcher = _as_text(group.get("matcher", ""))
    if _TOOL_NAMES.fullmatch(matcher):
        matcher = "|".join(sorted(set(matcher.split("|"))))
    trigger = event if matcher in ("", "*") else f"{event}({matcher})"
    for hook in _listed(group.get("hooks", [])):
        yield f"{trigger}: {_action(hook)}"


def _action(hook: Value) -> str:
    """Return a plain command as it is, and any other hook with all of its settings."""
    if not isinstance(hook, dict):
        return _as_text(hook)
    settings = {key: value for key, value in hook.items() if key not in _COSMETIC_KEYS}
    match settings:
        case {"type": "command", "command": str(command), **others} if not others:
            return command.strip()
    return _as_text(settings)


def _split_tools(text: str) -> Iterator[str]:
    """Split at the spaces and commas that are outside parentheses."""
    start = depth = 0
    for token in _TOOL_TOKEN.finditer(f"{text},"):
        depth = max(depth + (token[0] == "(") - (token[0] == ")"), 0)
        if not depth and not token[0].replace(",", "").strip():
            if token.start() > start:
                yield text[start : token.start()]
            start = token.end()
    if rest := text[start:]:
        yield rest


def _values(fields: Mapping[str, Value], key: str) -> Iterator[Value]:
    """Yield a key's value, and any that YAML's merge key `<<` would bring in for another parser."""
    if key in fields:
        yield fields[key]
    for merged in _listed(fields.get("<<", [])):
        if isinstance(merged, dict):
            yield from _values(merged, key)


def _listed(value: Value) -> list[Value]:
    return value if isinstance(value, list) else [value] if value else []


def _as_text(value: Value) -> str:
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    )
