"""Items, the entries of a Responses API conversation.

An item stays the JSON object that it arrived as, because an endpoint expects its own items back
with every field, those unknown to skillkit included. This module builds and reads them.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

Item = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    call_id: str
    name: str
    arguments: str
    """JSON text as the model wrote it, so possibly malformed."""


def user_message(text: str) -> Item:
    return _message("user", "input_text", text)


def assistant_message(text: str) -> Item:
    return _message("assistant", "output_text", text)


def function_call(call_id: str, name: str, arguments: Mapping[str, object]) -> Item:
    return {
        "type": "function_call",
        "call_id": call_id,
        "name": name,
        "arguments": json.dumps(arguments),
    }


def function_output(call_id: str, text: str) -> Item:
    return {"type": "function_call_output", "call_id": call_id, "output": text}


def tool_calls(items: Iterable[Item]) -> list[ToolCall]:
    return [
        ToolCall(item["call_id"], item["name"], item["arguments"])
        for item in items
        if item["type"] == "function_call"
    ]


def text_of(item: Item) -> str:
    """What a message says; nothing for any other item."""
    if item["type"] != "message":
        return ""
    content = item["content"]
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)


def for_resending(item: Item) -> Item:
    """`item` as received, less what endpoints refuse to take back."""
    kept = {key: value for key, value in item.items() if key != "created_by"}
    if kept["type"] == "function_call" and not _is_json_object(kept["arguments"]):
        # Sent back as they are, they would make llama.cpp and Ollama refuse every later request.
        kept["arguments"] = "{}"
    return kept


def _is_json_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _message(role: str, part_type: str, text: str) -> Item:
    return {"type": "message", "role": role, "content": [{"type": part_type, "text": text}]}
