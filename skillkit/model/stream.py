"""Reads the events of a streamed response. The endpoint's word is checked before it is used."""

import json
from typing import Any

from skillkit.errors import ModelError
from skillkit.model.items import Item
from skillkit.model.protocol import ReasoningDelta, Reply, Streamed, TextDelta, Usage

NOT_A_RESPONSES_API = "Check that the base URL is a Responses API endpoint; most end in /v1."


class StreamReader:
    """Turns one response's events into deltas and a `Reply`.

    It relies on nothing that llama.cpp leaves out: no sequence numbers, indexes or item IDs.
    """

    def __init__(self) -> None:
        self._finished_items: list[object] = []

    def read(self, data: str) -> Streamed | None:
        try:
            event = json.loads(data)
        except (ValueError, RecursionError):
            raise _malformed(f"an event that is not JSON: {data[:80]!r}") from None
        match event:
            case {
                "type": "response.output_text.delta" | "response.refusal.delta",
                "delta": str(text),
            }:
                return TextDelta(text)
            case {"type": "response.reasoning_summary_text.delta", "delta": str(text)}:
                return ReasoningDelta(text)
            case {"type": "response.output_item.done", "item": item}:
                self._finished_items.append(item)
            case {"type": "response.completed", "response": dict(response)}:
                return self._reply(response)
            case {"type": "response.incomplete", "response": response}:
                reason = _dig(response, "incomplete_details", "reason") or "no reason given"
                raise ModelError(
                    f"the model's reply was cut short ({reason})",
                    hint="Nothing from that reply was run. Try again, or ask for less at once.",
                )
            case {"type": "response.failed", "response": failure}:
                raise _failed(failure)
            case {"type": "error"} | {"error": dict() | str()}:
                raise _failed(event)
        return None

    def _reply(self, response: dict[str, Any]) -> Reply:
        # Some endpoints send the items only one by one, and some only at the end.
        output = self._finished_items or response.get("output") or []
        if not isinstance(output, list):
            raise _malformed("output that is not a list")
        return Reply([_checked(item) for item in output], _usage(response.get("usage")))


def error_message(body: object) -> str | None:
    """The message in any of the error shapes that endpoints use."""
    match body:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            return text
    return None


def _checked(item: Any) -> Item:
    match item:
        case {"type": "function_call"}:
            usable = all(isinstance(item.get(k), str) for k in ("call_id", "name", "arguments"))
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
        raise _malformed(f"an item that cannot be read: {json.dumps(item)[:200]}")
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
    return ModelError(
        f"the model failed: {error_message(body) or 'no reason given'}",
        hint="Nothing from that reply was run. Try again.",
    )


def _malformed(what: str) -> ModelError:
    return ModelError(f"the model's endpoint sent {what}", hint=NOT_A_RESPONSES_API)
