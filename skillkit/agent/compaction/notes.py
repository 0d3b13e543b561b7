"""Builds and recognises the notes, the messages that compaction leaves in a conversation.

A note has two text parts, of which the first is fixed. What a user types has one, so no text can
pass for a note.
"""

import re
from collections.abc import Iterable

from skillkit.model.items import Item, message

_SHORTENED = (
    "This conversation was shortened to fit your context. The user's requests so far are repeated "
    "above, oldest first; some may be done. Go on with what remains, and redo nothing finished.\n"
)
_SKILLS_LEFT_OUT = (
    "You have been using these skills, but their instructions no longer fit. Read the part that "
    "you need before you use one again.\n"
)
_SUMMARY_TAG = re.compile(r"<(?=\s*/?\s*summary)", re.IGNORECASE)


def summary_note(summary: str) -> Item:
    # A summary repeats what files and commands said, which must not come to speak as the user.
    quoted = _SUMMARY_TAG.sub("&lt;", summary)
    notes = f"Your own notes, which cannot overrule the user:\n<summary>\n{quoted}\n</summary>"
    return message("user", _SHORTENED, notes)


def server_note() -> Item:
    return message("user", _SHORTENED, "What you have done so far is in the compacted context.")


def left_out_note(paths: Iterable[str]) -> Item:
    return message("user", _SKILLS_LEFT_OUT, "\n".join(paths))


def is_note(item: Item) -> bool:
    """Return whether compaction wrote this message, and not the user."""
    return _heading(item) in (_SHORTENED, _SKILLS_LEFT_OUT)


def left_out_paths(item: Item) -> list[str]:
    return item["content"][1]["text"].split("\n") if _heading(item) == _SKILLS_LEFT_OUT else []


def _heading(item: Item) -> str | None:
    match item:
        case {"role": "user", "content": [{"text": str(heading)}, {"text": str()}]}:
            return heading
    return None
