"""Defines items, the entries of a conversation. They have the Responses API's form on every API.

An item stays the JSON object that it arrived as, because an endpoint expects its own items back
with every field, those unknown to skillkit included. This module builds and reads them.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Item = dict[str, Any]

CALLS = ("function_call", "shell_call")
OUTPUTS = ("function_call_output", "shell_call_output")


@dataclass(frozen=True)
class ToolCall:
    call_id: str
    name: str
    arguments: str
    """The JSON text that the model wrote, which may be malformed."""
    kind: Literal["function", "shell"] = "function"
    """A native `shell_call` is named "shell", and its arguments are its action."""


def message(role: str, *texts: str) -> Item:
    """Return a message with one part for each text."""
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": t} for t in texts]}


def image_part(url: str) -> Item:
    return {"type": "input_image", "image_url": url, "detail": "auto"}


def user_message(text: str, images: Sequence[str] = ()) -> Item:
    """Return a user's message. `images` are data URLs."""
    item = message("user", text)
    item["content"] += map(image_part, images)
    return item


def developer_message(text: str) -> Item:
    return message("developer", text)


def assistant_message(text: str) -> Item:
    return message("assistant", text)


def function_call(call_id: str, name: str, arguments: Mapping[str, object]) -> Item:
    return {
        "type": "function_call",
        "call_id": call_id,
        "name": name,
        "arguments": json.dumps(arguments),
    }


def function_output(call_id: str, text: str) -> Item:
    return {"type": "function_call_output", "call_id": call_id, "output": text}


def shell_output(
    call_id: str, results: Iterable[Mapping[str, Any]], max_output_length: int | None = None
) -> Item:
    """Answer a `shell_call`. `results` has `stdout`, `stderr` and `outcome` for each command."""
    item: Item = {"type": "shell_call_output", "call_id": call_id, "output": list(results)}
    if max_output_length is not None:
        item["max_output_length"] = max_output_length
    return item


def output_for(call: ToolCall, text: str) -> Item:
    """Answer a call of either kind with `text`. To a `shell_call`, that is a failure's message."""
    if call.kind == "function":
        return function_output(call.call_id, text)
    failure = {"stdout": "", "stderr": text, "outcome": {"type": "exit", "exit_code": 1}}
    return shell_output(call.call_id, [failure])


def tool_calls(items: Iterable[Item]) -> list[ToolCall]:
    return [_call(item) for item in items if item["type"] in CALLS]


def open_calls(items: Iterable[Item]) -> list[ToolCall]:
    """Return the calls that no later item answers. An endpoint answers those that it ran itself."""
    waiting: dict[str, Item] = {}
    for item in items:
        if item["type"] in CALLS:
            waiting[item["call_id"]] = item
        elif item["type"] in OUTPUTS:
            waiting.pop(item["call_id"], None)
    return tool_calls(waiting.values())


def text_of(item: Item) -> str:
    """Return a message's text, or an empty string for any other item."""
    if item["type"] != "message":
        return ""
    content = item["content"]
    if isinstance(content, str):
        return content
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)


def is_commentary(item: Item) -> bool:
    return item.get("phase") == "commentary"


def answer_of(reply: Iterable[Item]) -> str:
    """Return what a reply says, without its commentary on the work that is still to come."""
    said = (text_of(item) for item in reply if not is_commentary(item))
    return "\n".join(filter(None, said))


def parts_of(item: Item) -> list[Item]:
    """Return the content of a message, or the output of a function, as a list of parts."""
    content = item.get("content" if item["type"] == "message" else "output")
    if isinstance(content, list):
        return content
    kind = "output_text" if item.get("role") == "assistant" else "input_text"
    return [{"type": kind, "text": content}] if isinstance(content, str) else []


def is_from_model(item: Item) -> bool:
    return item.get("role", "assistant") == "assistant" and item["type"] not in OUTPUTS


def for_resending(item: Item) -> Item:
    """Return `item` as it was received, less what endpoints refuse to take back."""
    kept = _without_creator(item)
    if kept["type"] == "shell_call_output":
        kept["output"] = [_without_creator(result) for result in kept["output"]]
    if kept["type"] == "function_call" and not isinstance(parse_arguments(kept["arguments"]), dict):
        # Sent back as they are, they would make llama.cpp and Ollama refuse every later request.
        kept["arguments"] = "{}"
    return kept


def parse_arguments(text: str) -> Any:
    """Return the JSON value of a call's arguments, or their text if the model wrote no JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def encodable(text: str) -> str:
    """Replace lone surrogates, such as stand for stray bytes. No request could carry them."""
    return text.encode(errors="replace").decode()


def _without_creator(entry: Item) -> Item:
    return {key: value for key, value in entry.items() if key != "created_by"}


def _call(item: Item) -> ToolCall:
    if item["type"] == "shell_call":
        return ToolCall(item["call_id"], "shell", json.dumps(item["action"]), "shell")
    return ToolCall(item["call_id"], item["name"], item["arguments"])
