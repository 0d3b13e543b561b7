"""Writes and reads the context's tagged sections. The latest section with a tag is what holds."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, cast, get_args

from skillkit.model.items import Item, encodable, message

Tag = Literal[
    "permissions",
    "developer_instructions",
    "agents_md",
    "skills_instructions",
    "environment_context",
    "container_restart",
    "user_inputs",
]

# Each message's role, and the sections that are its parts.
_MESSAGES: tuple[tuple[str, tuple[Tag, ...]], ...] = (
    ("developer", ("permissions",)),
    ("developer", ("developer_instructions",)),
    ("user", ("agents_md", "skills_instructions")),
    ("user", ("environment_context", "container_restart", "user_inputs")),
)
_REPLACES = ' replaces="earlier"'
_WITHDRAWN = "There is none now. What this section said earlier no longer applies."
_SECTION = re.compile(rf"<({'|'.join(get_args(Tag))})(?:{_REPLACES})?>\n(.*)\n</\1>\n", re.DOTALL)


def changes(present: Mapping[Tag, str], history: Iterable[Item]) -> list[Item]:
    """Return messages for the sections that differ from what `history` last said."""
    said = last_said(history)
    messages = []
    for role, tags in _MESSAGES:
        if texts := [*filter(None, (_change(tag, present[tag], said.get(tag)) for tag in tags))]:
            messages.append(message(role, *texts))
    return messages


def as_text(present: Mapping[Tag, str]) -> str:
    """Return the sections as one text, for an agent whose messages are not skillkit's to write."""
    return "".join(filter(None, (_change(tag, body, None) for tag, body in present.items())))


def last_said(history: Iterable[Item]) -> dict[Tag, str]:
    return {tag: body for item in history for tag, body in found_in(item).items()}


def found_in(item: Item) -> dict[Tag, str]:
    """Return the sections of a context message. Neither the model nor a tool can write one."""
    content = item.get("content")
    if item.get("role") not in ("developer", "user") or not isinstance(content, list):
        return {}
    matches = (_SECTION.fullmatch(part.get("text", "")) for part in content)
    return {cast(Tag, match[1]): match[2] for match in matches if match}


def escape_prompt(prompt: str) -> str:
    """Return the user's text in a form that cannot be taken for a message of skillkit's."""
    text = encodable(prompt)
    return f"\n{text}" if _SECTION.fullmatch(text) else text


def escape_tags(text: str, *more_tags: str) -> str:
    """Return `text` with the tags of sections escaped. Other markup stays, as it may be code."""
    names = "|".join((*get_args(Tag), *more_tags))
    return re.sub(rf"<(?=[\s/]*+(?:{names})(?![\w-]))", "&lt;", text, flags=re.IGNORECASE)


def _change(tag: Tag, present: str, said: str | None) -> str | None:
    body = escape_tags(encodable(present)).strip()
    if said is None:
        return f"<{tag}>\n{body}\n</{tag}>\n" if body else None
    body = body or _WITHDRAWN
    return f"<{tag}{_REPLACES}>\n{body}\n</{tag}>\n" if body != said else None
