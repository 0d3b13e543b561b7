"""Converts items to the forms that every API has: messages, function calls and their outputs."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from skillkit.config.endpoints import Api
from skillkit.model import items
from skillkit.model.items import Item

UNREADABLE_SUMMARY = (
    "Another endpoint compacted the earlier part of this conversation into a form that cannot "
    "be read here. Look at the workspace to see what has been done."
)
IMAGE_FOLLOWS = "[The image is in the next message.]"
IMAGE_OF_RESULT = "This image is part of a tool's result, and is not from the user."

SHELL_FUNCTION = {
    "type": "function",
    "name": "shell",
    "description": "Run a shell command.",
    "parameters": {
        "type": "object",
        "properties": {"command": {"type": "string"}},
        "required": ["command"],
    },
}
_ENVELOPE = "skillkit:"


def to_portable(item: Item) -> Item | None:
    """Return `item` for an endpoint that lacks the Responses API's own tools and compaction."""
    match item:
        case {"type": "shell_call", "call_id": call_id, "action": {"commands": list(commands)}}:
            command = "\n".join(map(str, commands))
            return items.function_call(call_id, "shell", {"command": command})
        case {"type": "shell_call", "call_id": call_id}:
            return items.function_call(call_id, "shell", {})
        case {"type": "shell_call_output", "call_id": call_id, "output": results}:
            return items.function_output(call_id, json.dumps(results, ensure_ascii=False))
        case {"type": "compaction"}:
            return items.user_message(UNREADABLE_SUMMARY)
        case {"type": "web_search_call"}:
            return None
    return item


def with_images_apart(item: Item) -> list[Item]:
    """Make a function's output plain text, and show its images in a message after it."""
    if item["type"] != "function_call_output":
        return [item]
    parts = items.parts_of(item)
    output = item | {"output": "\n".join(part.get("text", IMAGE_FOLLOWS) for part in parts)}
    if not (images := [part for part in parts if "text" not in part]):
        return [output]
    message = items.user_message(IMAGE_OF_RESULT)
    message["content"] += images
    return [output, message]


def functions(tools: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield each tool's name, description and parameters. Web search has no such form."""
    for tool in (SHELL_FUNCTION if each["type"] == "shell" else each for each in tools):
        if tool["type"] == "function":
            given = {key: tool[key] for key in ("name", "description", "strict") if tool.get(key)}
            yield given | {"parameters": tool.get("parameters") or {"type": "object"}}


def reasoning_item(api: Api, text: str, state: Mapping[str, Any]) -> Item:
    """Hold another API's reasoning, with the `state` that it wants back, such as a signature.

    The state goes where the Responses API keeps its own, so threads and the gateway's clients
    carry it without knowing of it.
    """
    return {
        "type": "reasoning",
        "summary": [{"type": "summary_text", "text": text}] if text else [],
        "encrypted_content": f"{_ENVELOPE}{api}:{json.dumps(state, separators=(',', ':'))}",
    }


def reasoning_from(api: Api, item: Item) -> tuple[str, dict[str, Any]] | None:
    """Return the text and state that `reasoning_item` was given, if that was for `api`."""
    before, _, state = str(item.get("encrypted_content")).partition(f"{_ENVELOPE}{api}:")
    try:
        text = "".join(part["text"] for part in item.get("summary") or ())
        return None if before else (text, {**json.loads(state)})
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def is_from_another_api(item: Item) -> bool:
    """Return whether this is reasoning that did not come over the Responses API."""
    return str(item.get("encrypted_content")).startswith(_ENVELOPE)
