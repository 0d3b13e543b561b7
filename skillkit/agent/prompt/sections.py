"""The markup of the context: each subject is a tagged section, and the last one said holds."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, cast, get_args

from skillkit.model.items import Item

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
    """Messages for the sections that differ from what `history` last said."""
    said = last_said(history)
    messages = []
    for role, tags in _MESSAGES:
        texts = filter(None, (_change(tag, present[tag], said.get(tag)) for tag in tags))
        if parts := [{"type": "input_text", "text": text} for text in texts]:
            messages.append({"type": "message", "role": role, "content": parts})
    return messages


def last_said(history: Iterable[Item]) -> dict[Tag, str]:
    return {tag: body for item in history for tag, body in found_in(item).items()}


def found_in(item: Item) -> dict[Tag, str]:
    """The sections of a context message. Neither the model nor a tool can write one."""
    content = item.get("content")
    if item.get("role") not in ("developer", "user") or not isinstance(content, list):
        return {}
    matches = (_SECTION.fullmatch(part.get("text", "")) for part in content)
    return {cast(Tag, match[1]): match[2] for match in matches if match}


def unmarked(prompt: str) -> str:
    """The user's text, such that it cannot be taken for a message of skillkit's."""
    text = _encodable(prompt)
    return f"\n{text}" if _SECTION.fullmatch(text) else text


def defused(text: str, *more_tags: str) -> str:
    """`text` with the tags of sections escaped. Other markup stays, since it may be code."""
    names = "|".join((*get_args(Tag), *more_tags))
    return re.sub(rf"<(?=[\s/]*+(?:{names})(?![\w-]))", "&lt;", text, flags=re.IGNORECASE)


def _change(tag: Tag, present: str, said: str | None) -> str | None:
    body = defused(_encodable(present)).strip()
    if said is None:
        return f"<{tag}>\n{body}\n</{tag}>\n" if body else None
    body = body or _WITHDRAWN
    return f"<{tag}{_REPLACES}>\n{body}\n</{tag}>\n" if body != said else None


def _encodable(text: str) -> str:
    """Stray bytes in an argument or a path would make the endpoint refuse every later request."""
    return text.encode(errors="replace").decode()
