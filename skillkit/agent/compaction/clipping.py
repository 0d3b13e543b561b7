"""Makes items smaller without removing any, by cutting out the middles of the longest texts."""

import json
from collections.abc import Sequence
from typing import Any

from skillkit.agent.compaction.notes import is_note
from skillkit.agent.compaction.tokens import IMAGE_TOKENS, total_tokens
from skillkit.model.items import Item
from skillkit.text import BYTES_PER_TOKEN
from skillkit.tools.excerpt import Excerpt

SHORTEST = 200
_TEXT_FIELDS = frozenset({"content", "text", "output", "stdout", "stderr", "action", "commands"})


def clip_to_fit(items: Sequence[Item], budget: int, *, shortest: int = SHORTEST) -> list[Item]:
    """Return `items` cut to `budget` tokens, but with no text cut below `shortest` characters."""
    clipped, limit = list(items), budget * BYTES_PER_TOKEN
    while total_tokens(clipped) > budget:
        limit = max(shortest, limit * 3 // 4)
        clipped = [_clip_item(item, limit) for item in items]
        if limit == shortest:
            break
    return clipped


def clip_text(text: str, limit: int) -> str:
    excerpt = Excerpt(limit)
    excerpt.add(text)
    return min(text, str(excerpt), key=len)


def _clip_item(item: Item, limit: int) -> Item:
    # An endpoint may check its reasoning for changes, and a note is all that is left of the past.
    if item["type"] == "reasoning" or is_note(item):
        return item
    if item["type"] == "function_call" and item["name"] != "update_plan":  # A plan is kept whole.
        return item | {"arguments": _clip_arguments(item["arguments"], limit)}
    clipped: Item = _clip(item, limit)
    return clipped


def _clip_arguments(arguments: str, limit: int) -> str:
    """Clip each argument, but keep them a JSON object, or local servers refuse the request."""
    if len(arguments) <= limit:
        return arguments
    try:
        fields = json.loads(arguments).items()
        return json.dumps({key: _clip(value, limit) for key, value in fields}, ensure_ascii=False)
    except (ValueError, AttributeError, RecursionError):
        return "{}"


def _clip(value: Any, limit: int) -> Any:
    match value:
        case str():
            return clip_text(value, limit)
        case list():
            return [_clip(each, limit) for each in value]
        case {"type": "input_image"} if limit < IMAGE_TOKENS * BYTES_PER_TOKEN:
            return {"type": "input_text", "text": "[an image was here]"}
        case dict():
            return value | {key: _clip(value[key], limit) for key in _TEXT_FIELDS & value.keys()}
    return value
