"""Implements the Responses API, whose items are the conversation's own form."""

import asyncio
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

from skillkit.config import Endpoint
from skillkit.model.client import NO_SUCH_ROUTE, HttpModel
from skillkit.model.failures import CutShortError, Fault, FaultError, TransientError, malformed
from skillkit.model.items import Item
from skillkit.model.omissions import OmittedKeys
from skillkit.model.portable import is_from_another_api, to_portable, with_images_apart
from skillkit.model.protocol import ReasoningDelta, Reply, Request, Usage
from skillkit.model.reader import Delta, StreamReader, checked_items, count_at, dig, parsed
from skillkit.model.turns import Turn
from skillkit.model.writer import Json, RequestWriter, Tools


class ResponsesWriter(RequestWriter):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._extras = {"include", "prompt_cache_key", "context_management"}
        if endpoint.reasoning_summaries:
            self._extras.add("reasoning.summary")

    def compaction(self, request: Request, omitted: OmittedKeys) -> bytes:
        keyed = "prompt_cache_key" in self._extras
        return self._body(
            request, {"prompt_cache_key": request.cache_key} if keyed else {}, omitted
        )

    def adapt(self, fault: Fault) -> None:
        name = fault.parameter.partition("[")[0]
        if name.startswith("reasoning") and not self._endpoint.reasoning_effort:
            name = "reasoning.summary"
        if name not in self._extras:
            super().adapt(fault)
            return
        self._extras.remove(name)
        self.revision += 1

    def _fields(self, request: Request) -> Json:
        extras: Json = {
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": request.cache_key,
        }
        if request.compact_threshold:
            extras["context_management"] = [
                {"type": "compaction", "compact_threshold": request.compact_threshold}
            ]
        fields = {name: value for name, value in extras.items() if name in self._extras}
        fields |= self._parameters(request)
        if "reasoning.summary" in self._extras and "reasoning" not in request.parameters:
            fields["reasoning"] = {"summary": "auto", **fields.get("reasoning", {})}
        return {"store": False, **fields}

    def _opening(self, system: str, tools: Tools) -> Json:
        return {"instructions": system, "tools": tools, "input": []}

    def _adapted(self, item: Item) -> Iterable[Item]:
        if item.get("role") == "developer":
            return [item | {"role": self._endpoint.developer_role}]
        if is_from_another_api(item):
            return []
        if not self._endpoint.basic_items:
            return [item]
        return with_images_apart(kept) if (kept := _basic(item)) else []

    def _entries(self, turn: Turn) -> Iterable[Json]:
        return turn

    def _ending(self, last_turns: Sequence[Turn], omitted: OmittedKeys) -> list[Json]:
        return self._written(last_turns, omitted)


class ResponsesReader(StreamReader):
    """Reads a stream without sequence numbers, indexes or item IDs, which llama.cpp leaves out."""

    def __init__(self) -> None:
        super().__init__()
        self._finished_items: list[object] = []
        self._finished_messages = 0
        self._phase: str | None = None
        self._has_reasoned = False
        self._response: dict[str, Any] | None = None

    def _read(self, event: dict[str, Any]) -> Iterator[Delta]:
        match event:
            case {
                "type": "response.output_text.delta" | "response.refusal.delta",
                "delta": str(text),
            }:
                yield self._text(text, self._finished_messages, self._phase)
            case {
                "type": "response.reasoning_summary_text.delta" | "response.reasoning_text.delta",
                "delta": str(text),
            }:
                self._has_reasoned = True
                yield ReasoningDelta(text)
            case {"type": "response.reasoning_summary_part.added"} if self._has_reasoned:
                yield ReasoningDelta("\n\n")
            case {"type": "response.output_item.added", "item": {"phase": str(phase)}}:
                self._phase = phase
            case {"type": "response.output_item.done", "item": item}:
                self._finished_items.append(item)
                if dig(item, "type") == "message":
                    self._finished_messages, self._phase = self._finished_messages + 1, None
            case {"type": "response.incomplete"} | {"response": {"status": "incomplete"}}:
                details = dig(event, "response", "incomplete_details", "reason")
                self._response = {"cut": details, "usage": dig(event, "response", "usage")}
                self.has_ended = True
            case {"type": "response.failed"} | {"response": {"status": "failed"}}:
                self._fail(event.get("response"))
            case {"type": "response.completed", "response": dict(response)}:
                self._response = {key: response.get(key) for key in ("output", "usage")}
                self.has_ended = True

    def _reply(self) -> Reply | None:
        match self._response:
            case {"cut": reason, "usage": usage}:
                raise CutShortError(str(reason) if reason else None, _usage(usage))
            case {"output": output, "usage": usage}:
                # Some endpoints send the items only one by one, and some only at the end.
                return Reply(checked_items(self._finished_items or output or []), _usage(usage))
        return None


class ResponsesModel(HttpModel):
    api: ClassVar = "responses"
    _Writer = ResponsesWriter
    _Reader = ResponsesReader
    _writer: ResponsesWriter
    _may_compact = True

    async def compact(self, request: Request) -> Reply | None:
        failures = itertools.count(1)
        with self._redactor.errors():
            while self._may_compact:
                revision = self._writer.revision
                try:
                    return await self._compact_once(request)
                except FaultError as failure:
                    if failure.fault.status in NO_SUCH_ROUTE:
                        self._may_compact = False
                    elif not self._adapt(failure.fault, revision):
                        await asyncio.sleep(self._delay(self._error(failure), failures))
                except TransientError as error:
                    await asyncio.sleep(self._delay(error, failures))
        return None

    async def _compact_once(self, request: Request) -> Reply:
        content = self._writer.compaction(request, self._omitted)
        async with self._post("responses/compact", content, "application/json") as body:
            answer = parsed(await body.text(), "a compaction")
        if not (output := dig(answer, "output")):
            raise malformed("a compaction with nothing in it")
        return Reply(checked_items(output), _usage(dig(answer, "usage")))


def _basic(item: Item) -> Item | None:
    """Return `item` for a server that knows only messages, functions and its own reasoning.

    The other kinds come from a thread that began elsewhere, and would make it refuse the request.
    """
    match item:
        case {"type": "reasoning", "content": [_, *_]}:
            return item
        case {"type": "reasoning", "summary": [{"text": str(text)}, *_]}:
            # Ollama's own reasoning has this shape. llama.cpp refuses any without content.
            return item | {"content": [{"type": "reasoning_text", "text": text}]}
        case {"type": "reasoning"}:
            return None
    return to_portable(item)


def _usage(usage: object) -> Usage:
    return Usage(
        input_tokens=count_at(usage, "input_tokens"),
        cached_tokens=count_at(usage, "input_tokens_details", "cached_tokens"),
        cache_write_tokens=count_at(usage, "input_tokens_details", "cache_write_tokens"),
        output_tokens=count_at(usage, "output_tokens"),
        reasoning_tokens=count_at(usage, "output_tokens_details", "reasoning_tokens"),
    )
