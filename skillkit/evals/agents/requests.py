"""Checks a sandbox's request for a model, so that it buys one reply and reaches nothing else."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from skillkit.config.endpoints import Api
from skillkit.outbound.errors import DeniedError

# Other fields are dropped. Some name MCP servers or stored conversations, and a gateway's own
# may name the address to which it should send its key.
_SHARED = "stream tools tool_choice temperature top_p"
_FIELDS: Mapping[Api, str] = {
    "responses": f"{_SHARED} input instructions parallel_tool_calls reasoning include text "
    "max_output_tokens prompt_cache_key",
    "messages": f"{_SHARED} messages system max_tokens thinking output_config stop_sequences "
    "context_management cache_control",
    "chat": f"{_SHARED} messages parallel_tool_calls reasoning_effort response_format stop "
    "max_tokens max_completion_tokens",
}
_FIXED: Mapping[Api, Mapping[str, object]] = {
    "responses": {"store": False},
    "messages": {},
    "chat": {"stream_options": {"include_usage": True}},
}
_CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
# These are refused wherever they stand, since a message too may add a tool.
_HOSTED_TOOLS = ("web_search", "web_fetch", "code_execution", "code_interpreter", "mcp")
_ADDRESSES = ("url", "image_url", "file_url")
# What a tool is given, or its schema, is the agent's own data and means nothing to the vendor.
_OPAQUE = ("input_schema", "parameters", "arguments", "schema")


def checked_request(body: bytes, api: Api, model: str) -> tuple[dict[str, Any], list[str]]:
    """Return the request for `model` and the fields that it lost, or raise `DeniedError`."""
    try:
        given = json.loads(body)
        if not isinstance(given, dict) or given.get("stream") is not True:
            raise DeniedError("only a streamed request is passed on, so that its tokens count")
        request = {name: given[name] for name in _FIELDS[api].split() if name in given}
        for part in _objects(request):
            _check(part)
    except (ValueError, RecursionError):
        raise DeniedError("the request is not valid JSON") from None
    request = {"model": model, **request, **_FIXED[api]}
    return request, [name for name, value in given.items() if request.get(name) != value]


def _objects(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for each in value:
            yield from _objects(each)
    elif isinstance(value, dict):
        yield value
        opaque = ("input",) if value.get("type") == "tool_use" else _OPAQUE
        yield from _objects([each for name, each in value.items() if name not in opaque])


def _check(part: dict[str, Any]) -> None:
    tools = part.get("tools") or []
    is_hosted = str(part.get("type")).startswith(_HOSTED_TOOLS)
    if is_hosted or not (isinstance(tools, list) and all(map(_runs_in_sandbox, tools))):
        raise DeniedError("tools that the vendor runs, such as web search and MCP, are not allowed")
    addresses = [part[name] for name in _ADDRESSES if isinstance(part.get(name), str)]
    if not all(address.startswith("data:") for address in addresses):
        raise DeniedError("the vendor may not be asked to fetch an address")
    if part.get("file_id") or part.get("type") == "item_reference":
        raise DeniedError("what the account has stored with the vendor may not be used")


def _runs_in_sandbox(tool: object) -> bool:
    match tool:
        case {"type": "tool_search", "execution": "client"}:
            return True
        case dict():
            return tool.get("type", "custom") in _CLIENT_TOOLS
    return False
