"""Turns saved items into text, for a person to read and for SQLite's full-text index."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from skillkit.agent.prompt import is_context
from skillkit.model import items
from skillkit.model.items import Item, encodable
from skillkit.sandbox.egress import NetworkRequest

Kind = Literal[
    "context", "user", "assistant", "reasoning", "call", "output", "compaction", "network", "other"
]
# Chinese and Japanese put no spaces between words, so each character is indexed as a word.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"
_BREAK = "\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True)
class Passage:
    time: datetime
    kind: Kind
    text: str
    data: Any
    """The item as saved; for `network` the request, and for `compaction` the items kept."""


def entry_passages(entries: Iterator[Mapping[str, Any]]) -> Iterator[Passage]:
    for position, entry in enumerate(entries):
        time, saved = datetime.fromtimestamp(entry["time"], UTC), json.loads(entry["items"])
        if entry["kind"] != "restart":
            yield from (Passage(time, *describe(item), item) for item in saved)
        elif position == 0:
            yield from (Passage(time, "context", describe(item)[1], item) for item in saved)
        else:
            kept = "\n\n".join(describe(item)[1] for item in saved)
            yield Passage(time, "compaction", kept, saved)


def request_passage(row: Mapping[str, Any]) -> Passage:
    fields = json.loads(row["request"])
    request = NetworkRequest(**fields)
    outcome = (request.status or "no answer") if request.allowed else "denied"
    text = f"{request.method} {request.host}:{request.port}{request.path} {outcome}"
    reason = f" ({request.reason})" if request.reason else ""
    return Passage(datetime.fromtimestamp(row["time"], UTC), "network", text + reason, fields)


def describe(item: Item) -> tuple[Kind, str]:
    """Return the item's kind and what it says, without images or encrypted content."""
    match item:
        case {"type": "message", "role": "assistant"}:
            return "assistant", items.text_of(item)
        case {"type": "message"}:
            return "context" if is_context(item) else "user", _text(item["content"])
        case {"type": "reasoning"}:
            return "reasoning", _text(item.get("summary") or item.get("content"))
        case {"type": "function_call", "name": name, "arguments": arguments}:
            return "call", _call(name, items.parse_arguments(arguments))
        case {"type": "shell_call", "action": {"commands": [*commands]}}:
            return "call", "\n".join(f"$ {command}" for command in commands)
        case {"type": "web_search_call"}:
            return "call", _call("web_search", item.get("action", {}))
        case {"type": "function_call_output" | "shell_call_output", "output": output}:
            return "output", _text(output)
    return "other", f"[{item['type']}]"


def _call(name: str, arguments: object) -> str:
    match name, arguments:
        case "shell", {"command": str(command)}:
            return f"$ {command}"
    return f"{name} {json.dumps(arguments, ensure_ascii=False)}"


def _text(content: object) -> str:
    match content:
        case str():
            return content
        case Sequence():
            return "\n".join(filter(None, map(_text, content)))
        case {"type": "input_image"}:
            return "[image]"
        case {"text": text}:
            return _text(text)
        case {"stdout": stdout, "stderr": stderr, "outcome": outcome}:
            return _text([stdout, stderr, outcome])
        case {"type": "exit", "exit_code": code} if code:
            return f"[exit code {code}]"
        case {"type": "timeout"}:
            return "[timed out]"
    return ""


def storable(text: str) -> str:
    """Return `text` without lone surrogates, which SQLite refuses, or NULs, at which it stops."""
    return encodable(text).replace("\0", " ")


def indexable(text: str) -> str:
    text = storable(text)
    # The pattern takes milliseconds to compile, which a first request would wait for.
    return text if text.isascii() else re.sub(_UNSPACED, rf"{_BREAK}\g<0>{_BREAK}", text)


def readable(snippet: str) -> str:
    return " ".join(snippet.replace(_BREAK, "").split())


def phrases(query: str) -> list[str]:
    """Return each word or "quoted phrase" of `query`, quoted so that none is an operator."""
    typed = (quoted or word for quoted, word in re.findall(r'"([^"]*)"|([^\s"]+)', query))
    return [f'"{indexable(text)}"' for text in typed if any(map(str.isalnum, text))]
