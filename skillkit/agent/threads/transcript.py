"""Saved items as a person would read them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from skillkit.agent.prompt import is_context
from skillkit.model import items
from skillkit.model.items import Item

Kind = Literal[
    "context", "user", "assistant", "reasoning", "call", "output", "compaction", "network", "other"
]


@dataclass(frozen=True)
class Passage:
    time: datetime
    kind: Kind
    text: str
    data: Any
    """The item as saved; for `network` the request, and for `compaction` the items kept."""


def describe(item: Item) -> tuple[Kind, str]:
    """What kind of item this is, and what it says, without images or encrypted content."""
    match item:
        case {"type": "message", "role": "assistant"}:
            return "assistant", items.text_of(item)
        case {"type": "message"}:
            return "context" if is_context(item) else "user", _text(item["content"])
        case {"type": "reasoning"}:
            return "reasoning", _text(item.get("summary") or item.get("content"))
        case {"type": "function_call", "name": name, "arguments": arguments}:
            return "call", _call(name, _parsed(arguments))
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


def _parsed(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except (ValueError, RecursionError):
        return arguments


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
