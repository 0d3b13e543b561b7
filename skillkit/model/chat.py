"""Implements the Chat Completions API of OpenAI, Gemini, OpenRouter, vLLM and local servers."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeGuard

from skillkit.config.endpoints import OPENAI_URL
from skillkit.model import items, portable
from skillkit.model.client import HttpModel
from skillkit.model.failures import CutShortError
from skillkit.model.items import Item
from skillkit.model.protocol import ReasoningDelta, Reply, Request, Usage
from skillkit.model.reader import Delta, StreamReader, checked_items, count_at, dig, received_call
from skillkit.model.turns import Turn
from skillkit.model.writer import Json, RequestWriter, Tools

# Gemini's documented stand-in for the signature of a call that another model made.
NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}

_REASONING_FIELDS = ("reasoning_content", "reasoning")
_CUT_SHORT = {"length": "max_output_tokens", "model_length": "max_output_tokens"}


class ChatWriter(RequestWriter):
    QUIRKS: ClassVar[Mapping[str, str]] = {
        **RequestWriter.QUIRKS,
        "signed_calls": r"missing.{0,20}thought.?signature",
        "max_completion_tokens": r"use .max_completion_tokens",
        "no_stream_options": "stream_options",
        "no_cache_control": "cache_control",
    }

    def _fields(self, request: Request) -> Json:
        fields = self._parameters(request)
        text, choice = fields.pop("text", {}), fields.pop("tool_choice", None)
        if isinstance(choice, dict):
            choice = {"type": "function", "function": {"name": choice["name"]}}
        limit = "max_completion_tokens" if "max_completion_tokens" in self._quirks else "max_tokens"
        parallel = fields.pop("parallel_tool_calls", None)
        translated = {
            limit: fields.pop("max_output_tokens", None),
            "reasoning_effort": fields.pop("reasoning", {}).get("effort"),
            "response_format": _response_format(text.get("format")),
            "verbosity": text.get("verbosity"),
            **({"tool_choice": choice, "parallel_tool_calls": parallel} if request.tools else {}),
        }
        if "no_stream_options" not in self._quirks:
            fields["stream_options"] = {"include_usage": True}
        if self._endpoint.base_url.startswith(OPENAI_URL):  # Gemini refuses what it does not know.
            fields["prompt_cache_key"] = request.cache_key
        # Claude caches only when it is asked to, also behind a router.
        if "claude" in str(self._endpoint.model) and "no_cache_control" not in self._quirks:
            fields["cache_control"] = {"type": "ephemeral"}
        return fields | {name: value for name, value in translated.items() if value is not None}

    def _opening(self, system: str, tools: Tools) -> Json:
        declared = [{"type": "function", "function": each} for each in portable.functions(tools)]
        messages = [{"role": "system", "content": system}] if system else []
        return {**({"tools": declared} if declared else {}), "messages": messages}

    def _adapted(self, item: Item) -> Iterable[Item]:
        return portable.with_images_apart(kept) if (kept := portable.to_portable(item)) else []

    def _entries(self, turn: Turn) -> Iterator[Json]:
        if items.is_from_model(turn[0]):
            yield from self._assistant(turn)
            return
        for item in turn:
            if item["type"] == "message":
                yield {"role": "user", "content": _content(items.parts_of(item))}
            else:
                yield {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}

    def _assistant(self, turn: Turn) -> Iterator[Json]:
        message: Json = {"role": "assistant"}
        signatures: Json = {}
        for text, state in filter(None, (portable.reasoning_from("chat", item) for item in turn)):
            if state.get("field") in _REASONING_FIELDS:
                message[state["field"]] = text
            message |= {k: state[k] for k in ("reasoning_details", "extra_content") if k in state}
            signatures |= calls if isinstance(calls := state.get("calls"), dict) else {}
        calls = [_tool_call(call, signatures) for call in items.tool_calls(turn)]
        if calls and "signed_calls" in self._quirks:
            calls[0].setdefault("extra_content", NO_SIGNATURE)
        said = "\n\n".join(filter(None, map(items.text_of, turn)))
        if said or calls:
            yield message | {"content": said or None} | ({"tool_calls": calls} if calls else {})


@dataclass
class _Call:
    """A tool call that is arriving in pieces."""

    id: object
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: object = None

    def continues_in(self, piece: Json) -> bool:
        """Return whether `piece` is part of this call. Gemini sends whole calls under one index."""
        if self.id:
            return piece.get("id") in (self.id, None, "")
        return "index" in piece and "id" not in piece

    def item(self) -> Item:
        return received_call(self.id, self.name, "".join(self.arguments) or "{}")


class ChatReader(StreamReader):
    def __init__(self) -> None:
        super().__init__()
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: list[_Call] = []
        self._call_at: dict[str, _Call] = {}
        self._state: Json = {}
        self._finish_reason: str | None = None
        self._usage: object = None

    def _read(self, event: dict[str, Any]) -> Iterator[Delta]:
        self._usage = event.get("usage") or dig(event, "x_groq", "usage") or self._usage
        match event:
            case {"choices": [dict(choice), *_]}:
                if isinstance(delta := choice.get("delta"), dict):
                    yield from self._read_delta(delta)
                self._finish(choice)

    def _read_delta(self, delta: Json) -> Iterator[Delta]:
        # vLLM has sent the same reasoning under both names.
        for name in [name for name in _REASONING_FIELDS if _is_text(delta.get(name))][:1]:
            self._state.setdefault("field", name)
            self._texts["reasoning"].append(delta[name])
            yield ReasoningDelta(delta[name])
        for text in filter(_is_text, [_plain(delta.get("content")), delta.get("refusal")]):
            self._texts["content"].append(text)
            yield self._text(text, 0)
        for detail in _objects(delta.get("reasoning_details")):
            _add_detail(self._state.setdefault("reasoning_details", []), detail)
        if delta.get("extra_content"):
            self._state["extra_content"] = delta["extra_content"]
        for piece in _objects(delta.get("tool_calls")):
            self._add_to_call(piece)

    def _add_to_call(self, piece: Json) -> None:
        index, name = str(piece.get("index")), dig(piece, "function", "name")
        call = self._call_at.get(index)
        if not call or (name and call.name and not call.continues_in(piece)):
            call = self._call_at[index] = _Call(piece.get("id"))
            self._calls.append(call)
        call.name = name if isinstance(name, str) and name else call.name
        call.extra_content = piece.get("extra_content") or call.extra_content
        if arguments := dig(piece, "function", "arguments"):
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )

    def _finish(self, choice: Json) -> None:
        if not (reason := choice.get("finish_reason")):
            return
        self._finish_reason = str(reason)
        if reason == "error" or "MALFORMED_FUNCTION_CALL" in self._finish_reason:
            self._fail(choice.get("error") or {"message": f"it ended with {reason}"})

    def _reply(self) -> Reply | None:
        if not (self._finish_reason or self.has_ended):
            return None
        reason, usage = self._finish_reason or "stop", _usage(self._usage)
        if reason in _CUT_SHORT or reason.startswith("content_filter"):
            raise CutShortError(_CUT_SHORT.get(reason, "content_filter"), usage)
        calls = checked_items([call.item() for call in self._calls])
        pairs = zip(calls, self._calls, strict=True)
        if signed := {item["call_id"]: c.extra_content for item, c in pairs if c.extra_content}:
            self._state["calls"] = signed
        reasoning, said = ("".join(self._texts[kind]) for kind in ("reasoning", "content"))
        thought = [portable.reasoning_item("chat", reasoning, self._state)] if self._state else []
        return Reply([*thought, *([items.assistant_message(said)] if said else []), *calls], usage)


class ChatModel(HttpModel):
    api: ClassVar = "chat"
    _Writer = ChatWriter
    _Reader = ChatReader


def _response_format(given: Json | None) -> Json | None:
    if not given or given.get("type") != "json_schema":
        return given
    schema = {key: value for key, value in given.items() if key != "type"}
    return {"type": "json_schema", "json_schema": schema}


def _tool_call(call: items.ToolCall, signatures: Json) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    signature = {"extra_content": signatures[call.call_id]} if call.call_id in signatures else {}
    return {"id": call.call_id, "type": "function", "function": function, **signature}


def _content(parts: list[Item]) -> str | list[Json]:
    """Return a message's content. A lone text is a string, as some chat templates read no other."""
    match parts:
        case [{"text": str(text)}]:
            return text
    return [_part(part) for part in parts]


def _part(part: Item) -> Json:
    match part:
        case {"type": "input_image", "detail": "low" | "high" as detail, "image_url": url}:
            return {"type": "image_url", "image_url": {"url": url, "detail": detail}}
        case {"type": "input_image"}:
            return {"type": "image_url", "image_url": {"url": part.get("image_url")}}
        case {"type": "input_file"}:
            file = {key: part[key] for key in ("filename", "file_data") if key in part}
            return {"type": "file", "file": file or {"file_data": part.get("file_url")}}
    return {"type": "text", "text": part.get("text") or part.get("refusal") or ""}


def _add_detail(details: list[Json], piece: Json) -> None:
    """Add `piece` to its block of reasoning, which OpenRouter streams in pieces but wants whole."""
    last = details[-1] if details else {}
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(piece.get("type")))
    if (
        not key
        or last.get("signature")
        or any(last.get(k) != piece.get(k) for k in ("type", "index"))
    ):
        details.append(piece)
        return
    text = f"{last.get(key) or ''}{piece.get(key) or ''}"
    last |= {name: value for name, value in piece.items() if value} | {key: text}


def _plain(content: object) -> object:
    """Return `content` as a string. Mistral's reasoning models send a list of parts instead."""
    texts = (part.get("text") for part in _objects(content))
    return "".join(filter(_is_text, texts)) if isinstance(content, list) else content


def _is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and value != ""


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _usage(usage: object) -> Usage:
    prompt, completion = count_at(usage, "prompt_tokens"), count_at(usage, "completion_tokens")
    # Gemini counts its reasoning only in the total.
    unlisted = max(count_at(usage, "total_tokens") - prompt - completion, 0)
    return Usage(
        input_tokens=prompt,
        cached_tokens=count_at(usage, "prompt_tokens_details", "cached_tokens"),
        cache_write_tokens=count_at(usage, "prompt_tokens_details", "cache_write_tokens"),
        output_tokens=completion + unlisted,
        reasoning_tokens=count_at(usage, "completion_tokens_details", "reasoning_tokens")
        or unlisted,
    )
