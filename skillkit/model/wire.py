"""Writes requests in the form that one endpoint takes.

Each item is written the same way every time, so a request extends the one before it on the wire
as it does in the history. That also means that only the new items need to be written.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from skillkit.config import Endpoint
from skillkit.model import items
from skillkit.model.items import Item
from skillkit.model.protocol import Request

REMEMBERED_CONVERSATIONS = 16
UNREADABLE_SUMMARY = (
    "Another endpoint compacted the earlier part of this conversation into a form that cannot "
    "be read here. Look at the workspace to see what has been done."
)
UNSEEN_IMAGE = "[This endpoint cannot take an image as a tool's result.]"


@dataclass
class _Written:
    """A conversation so far, as the fields that end a body, with the list of items left open."""

    head: tuple[object, ...]
    text: bytearray
    items: tuple[Item, ...] = ()


class RequestWriter:
    """An item or a tool must not be changed in place once it has been sent."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._conversations: dict[str, _Written] = {}
        self._extras = {"include", "prompt_cache_key", "context_management"}
        if endpoint.reasoning_summaries:
            self._extras.add("reasoning.summary")

    def response(self, request: Request) -> bytes:
        extras: dict[str, object] = {
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": request.cache_key,
        }
        if request.compact_threshold:
            extras["context_management"] = [
                {"type": "compaction", "compact_threshold": request.compact_threshold}
            ]
        fields = {name: value for name, value in extras.items() if name in self._extras}
        reasoning = {"summary": "auto"} if "reasoning.summary" in self._extras else {}
        if effort := self._endpoint.reasoning_effort:
            reasoning["effort"] = effort
        if reasoning:
            fields["reasoning"] = reasoning
        fields |= request.parameters
        return self._body(request, {"stream": True, "store": False, **fields})

    def compaction(self, request: Request) -> bytes:
        keyed = "prompt_cache_key" in self._extras
        return self._body(request, {"prompt_cache_key": request.cache_key} if keyed else {})

    def leave_out(self, parameter: str) -> bool:
        """Stop sending a parameter that was refused. False if a request cannot do without it."""
        name = parameter.partition("[")[0]
        if name.startswith("reasoning") and not self._endpoint.reasoning_effort:
            name = "reasoning.summary"
        if name not in self._extras:
            return False
        self._extras.remove(name)
        return True

    def _body(self, request: Request, fields: Mapping[str, object]) -> bytes:
        opening = _json({"model": self._endpoint.model, **fields})[:-1]
        return b"".join((opening, b",", self._conversation(request), b"]}"))

    def _conversation(self, request: Request) -> bytearray:
        head, now = (request.instructions, *request.tools), tuple(request.input)
        written = self._conversations.pop(request.cache_key, None)
        # The same objects compare equal without being looked into, so this is quick.
        if not written or written.head != head or now[: len(written.items)] != written.items:
            empty = {"instructions": request.instructions, "tools": request.tools, "input": []}
            written = _Written(head, bytearray(_json(empty)[1:-2]))
        for item in now[len(written.items) :]:
            if adapted := self._adapted(item):
                written.text += (b"" if written.text.endswith(b"[") else b",") + _json(adapted)
        written.items = now
        self._conversations[request.cache_key] = written
        if len(self._conversations) > REMEMBERED_CONVERSATIONS:
            del self._conversations[next(iter(self._conversations))]
        return written.text

    def _adapted(self, item: Item) -> Item | None:
        if item.get("role") == "developer":
            return item | {"role": self._endpoint.developer_role}
        return _basic(item) if self._endpoint.basic_items else item


def _basic(item: Item) -> Item | None:
    """`item` for a server that knows only messages, functions and its own reasoning.

    The other kinds come from a thread that began elsewhere, and would make it refuse the request.
    """
    match item:
        case {"type": "function_call_output", "output": list(parts)}:
            return item | {"output": "\n".join(part.get("text", UNSEEN_IMAGE) for part in parts)}
        case {"type": "shell_call", "call_id": call_id, "action": {"commands": list(commands)}}:
            command = "\n".join(map(str, commands))
            return items.function_call(call_id, "shell", {"command": command})
        case {"type": "shell_call", "call_id": call_id}:
            return items.function_call(call_id, "shell", {})
        case {"type": "shell_call_output", "call_id": call_id, "output": results}:
            return items.function_output(call_id, json.dumps(results, ensure_ascii=False))
        case {"type": "compaction"}:
            return items.user_message(UNREADABLE_SUMMARY)
        case {"type": "reasoning", "content": [_, *_]}:
            return item
        case {"type": "reasoning", "summary": [{"text": str(text)}, *_]}:
            # Ollama's own reasoning has this shape. llama.cpp refuses any without content.
            return item | {"content": [{"type": "reasoning_text", "text": text}]}
        case {"type": "reasoning" | "web_search_call"}:
            return None
    return item


def _json(value: Mapping[str, Any]) -> bytes:
    # A lone surrogate, as in a file name that is not UTF-8, would be refused on every request.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
