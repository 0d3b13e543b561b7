"""Reads an endpoint's answer in bounded memory, and checks its items before they are used."""

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any, cast

import httpx
from httpx_sse import EventSource

from skillkit.errors import ModelError
from skillkit.model.failures import Fault, FaultError, malformed
from skillkit.model.items import CALLS, OUTPUTS, Item
from skillkit.model.protocol import ReasoningDelta, Reply, TextDelta

Delta = TextDelta | ReasoningDelta
# In characters. A reply of 128,000 tokens takes about 1 MB whole, and 40 MB as deltas.
LARGEST_EVENT = 16_000_000
LARGEST_STREAM = 256_000_000


class StreamReader(ABC):
    """Turns one response's events into deltas and a `Reply`."""

    def __init__(self) -> None:
        self.has_ended = False
        self._fault: Fault | None = None
        self._last_message: int | None = None

    @property
    def has_failed(self) -> bool:
        return self._fault is not None

    def read(self, data: str) -> Iterator[Delta]:
        if data == "[DONE]":
            self.has_ended = True
        elif data:
            match event := parsed(data, "an event"):
                case {"type": "error"} | {"error": dict() | str()} | [{"error": dict()}]:
                    self._fail(event)
                case dict():
                    yield from self._read(event)

    def reply(self) -> Reply | None:
        """Return the reply, or `None` if the stream broke off before it was complete."""
        if self._fault:
            raise FaultError(self._fault)
        return self._reply()

    @abstractmethod
    def _read(self, event: dict[str, Any]) -> Iterator[Delta]: ...

    @abstractmethod
    def _reply(self) -> Reply | None: ...

    def _fail(self, body: object) -> None:
        # Azure first reports a failure with no reason, and gives that in an event of its own.
        if not (self._fault and self._fault.message):
            self._fault = Fault.read(body)
        self.has_ended = True

    def _text(self, text: str, index: int, phase: str | None = None) -> TextDelta:
        gap = "" if self._last_message in (None, index) else "\n\n"
        self._last_message = index
        return TextDelta(gap + text, phase, index)


def parsed(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise malformed(f"{what} that is not JSON: {text}") from None


def dig(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def count_at(value: object, *path: str) -> int:
    found = dig(value, *path)
    return found if isinstance(found, int) and found > 0 else 0


def received_call(call_id: object, name: str, arguments: str) -> Item:
    """Return a call as another API streamed it. `checked_items` replaces an unusable ID."""
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}


def checked_items(output: object) -> list[Item]:
    if not isinstance(output, list):
        raise malformed("output that is not a list")
    checked = [_checked(item) for item in output]
    _make_call_ids_unique(checked)
    return checked


def _make_call_ids_unique(items: list[Item]) -> None:
    """Give each call its own `call_id`, which local servers may repeat or omit."""
    waiting: set[str] = set()
    for item in items:
        if item["type"] in OUTPUTS:
            waiting.discard(item["call_id"])
        elif item["type"] in CALLS:
            call_id = item.get("call_id")
            if not call_id or not isinstance(call_id, str) or call_id in waiting:
                item["call_id"] = f"call_{uuid.uuid4().hex}"
            waiting.add(item["call_id"])


def _checked(item: Any) -> Item:
    match item:
        case {"type": "function_call"}:
            usable = all(isinstance(item.get(k), str) for k in ("name", "arguments"))
        case {"type": "shell_call"}:
            usable = isinstance(item.get("action"), dict)
        case {"type": "shell_call_output", "call_id": str(), "output": list(results)}:
            usable = all(isinstance(result, dict) for result in results)
        case {"type": "shell_call_output"}:
            usable = False
        case {"type": "function_call_output"}:
            usable = isinstance(item.get("call_id"), str) and "output" in item
        case {"type": "message", "content": list(parts)}:
            usable = all(
                isinstance(part, dict)
                and isinstance(part.get("text") or part.get("refusal") or "", str)
                for part in parts
            )
        case {"type": "message"}:
            usable = isinstance(item.get("content"), str)
        case _:
            usable = isinstance(dig(item, "type"), str)
    if not usable:
        raise malformed(f"an item that cannot be read: {json.dumps(item)}")
    return dict(item)


class BoundedBody:
    def __init__(self, response: httpx.Response) -> None:
        self.headers = response.headers
        self._response = response
        self._received = 0
        self._event_start = 0

    async def text(self) -> str:
        return "".join([text async for text in self.aiter_text()])

    async def events(self) -> AsyncGenerator[str, None]:
        """Yield the data of each server-sent event."""
        self._response.encoding = "utf-8"  # An event stream has no other.
        # Of a response, the parser uses only `headers` and `aiter_text`.
        async with aclosing(EventSource(cast(httpx.Response, self)).aiter_sse()) as events:
            async for event in events:
                self._event_start = self._received
                yield event.data

    async def aiter_text(self) -> AsyncGenerator[str, None]:
        async for text in self._response.aiter_text():
            self._received += len(text)
            if self._received - self._event_start > LARGEST_EVENT:
                raise _too_large("at once", LARGEST_EVENT)
            if self._received > LARGEST_STREAM:
                raise _too_large("in one reply", LARGEST_STREAM)
            yield text


def _too_large(how: str, limit: int) -> ModelError:
    return ModelError(
        f"the model's endpoint sent more than {limit // 1_000_000} MB {how}",
        hint="Nothing from that reply was run. Check the endpoint and its own log.",
    )
