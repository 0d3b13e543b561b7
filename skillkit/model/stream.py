"""Reads the events of a streamed response. The endpoint's word is checked before it is used."""

import json
import uuid
from typing import Any

from skillkit.errors import ModelError
from skillkit.model.failures import NOTHING_RAN, CutShortError, Fault, malformed
from skillkit.model.items import CALLS, OUTPUTS, Item
from skillkit.model.protocol import ReasoningDelta, Reply, Streamed, TextDelta, Usage


class StreamReader:
    """Turns one response's events into deltas and a `Reply`.

    It relies on nothing that llama.cpp leaves out: no sequence numbers, indexes or item IDs.
    """

    def __init__(self) -> None:
        self._finished_items: list[object] = []
        self._has_reasoned = False
        self._gap = ""  # What parts the next text from a message that has ended.

    def read(self, data: str) -> Streamed | None:
        if data in ("", "[DONE]"):
            return None
        match event := _parsed(data, "an event"):
            case {
                "type": "response.output_text.delta" | "response.refusal.delta",
                "delta": str(text),
            }:
                gap, self._gap = self._gap, ""
                return TextDelta(gap + text)
            case {
                "type": "response.reasoning_summary_text.delta" | "response.reasoning_text.delta",
                "delta": str(text),
            }:
                self._has_reasoned = True
                return ReasoningDelta(text)
            case {"type": "response.reasoning_summary_part.added"} if self._has_reasoned:
                return ReasoningDelta("\n\n")
            case {"type": "response.output_item.done", "item": item}:
                self._finished_items.append(item)
                self._gap = "\n\n" if _dig(item, "type") == "message" else self._gap
            case {"type": "response.incomplete"} | {"response": {"status": "incomplete"}}:
                reason = _dig(event, "response", "incomplete_details", "reason")
                usage = _usage(_dig(event, "response", "usage"))
                raise CutShortError(str(reason) if reason else None, usage)
            case {"type": "response.failed"} | {"response": {"status": "failed"}}:
                raise _failed(event.get("response"))
            case {"type": "response.completed", "response": dict(response)}:
                # Some endpoints send the items only one by one, and some only at the end.
                return _reply(self._finished_items or response.get("output") or [], response)
            case {"type": "error"} | {"error": dict() | str()}:
                raise _failed(event)
        return None


def read_compaction(text: str) -> Reply:
    """The answer of `/responses/compact`."""
    body = _parsed(text, "a compaction")
    if not (output := _dig(body, "output")):
        raise malformed("a compaction with nothing in it")
    return _reply(output, body)


def _parsed(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise malformed(f"{what} that is not JSON: {text[:80]!r}") from None


def _reply(output: object, response: object) -> Reply:
    if not isinstance(output, list):
        raise malformed("output that is not a list")
    checked = [_checked(item) for item in output]
    _tell_calls_apart(checked)
    return Reply(checked, _usage(_dig(response, "usage")))


def _tell_calls_apart(items: list[Item]) -> None:
    """An output finds its call by `call_id` alone, which local servers may repeat or omit."""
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
            usable = isinstance(_dig(item, "type"), str)
    if not usable:
        raise malformed(f"an item that cannot be read: {json.dumps(item)[:200]}")
    return dict(item)


def _usage(usage: object) -> Usage:
    def tokens(*path: str) -> int:
        value = _dig(usage, *path)
        return value if isinstance(value, int) and value > 0 else 0

    return Usage(
        input_tokens=tokens("input_tokens"),
        cached_tokens=tokens("input_tokens_details", "cached_tokens"),
        cache_write_tokens=tokens("input_tokens_details", "cache_write_tokens"),
        output_tokens=tokens("output_tokens"),
        reasoning_tokens=tokens("output_tokens_details", "reasoning_tokens"),
    )


def _dig(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _failed(body: object) -> ModelError:
    fault = Fault.read(body)
    message = f"the model failed: {fault.message[:1000] or 'no reason given'}"
    return fault.as_error(message, hint=NOTHING_RAN)
