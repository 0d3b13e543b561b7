"""Present one tool of an MCP server to the loop, under names that every endpoint accepts."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from mcp import types
from pydantic_core import from_json

from skillkit.model.items import Item, ToolCall
from skillkit.tools.approvals import MCP_PREFIX
from skillkit.tools.events import McpCallFinished, McpCallStarted
from skillkit.tools.mcp.connection import Connection, McpError
from skillkit.tools.mcp.results import McpResult
from skillkit.tools.mcp.schemas import SchemaTooLargeError, portable_schema
from skillkit.tools.protocol import Emit, ToolError

MAX_DESCRIPTION = 4000

MAX_LENGTH = 64
_SERVER_LENGTH = 20
_FOREIGN = re.compile(r"[^A-Za-z0-9_-]")
_ARGUMENT = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class McpTool:
    def __init__(self, connection: Connection, listed: types.Tool) -> None:
        self._connection = connection
        self.server = connection.name
        self.tool = listed.name
        self.name = tool_name(self.server, self.tool)
        try:
            schema, self.is_oversized = portable_schema(listed.input_schema), False
        except SchemaTooLargeError:
            schema, self.is_oversized = portable_schema({}), True
        properties = schema["properties"]
        self._real_names = {argument_name(name): name for name in properties}
        schema["properties"] = {alias: properties[name] for alias, name in self._real_names.items()}
        if "required" in schema:
            schema["required"] = list(map(argument_name, schema["required"]))
        self.definition: Mapping[str, Any] = {
            "type": "function",
            "name": self.name,
            "description": (listed.description or listed.title or "")[:MAX_DESCRIPTION],
            "parameters": schema,
            "strict": False,
        }

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        given = _parse(call.arguments)
        arguments = {self._real_names.get(name, name): value for name, value in given.items()}
        about: dict[str, Any] = {
            "call_id": call.call_id,
            "server": self.server,
            "tool": self.tool,
            "arguments": arguments,
        }
        await emit(McpCallStarted(**about))
        try:
            outcome = McpResult.of(await self._connection.call(self.tool, arguments))
        except McpError as error:
            outcome = McpResult.failure(f"MCP server {self.server!r}: {error}")
        await emit(McpCallFinished(**about, output=outcome.text, failed=outcome.failed))
        return outcome.item(call.call_id)


def _parse(text: str) -> dict[str, Any]:
    """Parse a call's arguments. Checking them against the schema is left to the server."""
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise ToolError(f"bad arguments, so nothing was run: {error}") from error
    if not isinstance(arguments, dict):
        raise ToolError("bad arguments, so nothing was run: they must be a JSON object")
    return arguments


def tool_name(server: str, tool: str) -> str:
    """Return `mcp__server__tool`, or a hashed form of it where an endpoint would refuse that.

    The name depends on no other tool, so it means the same after the list changes or a resume.
    """
    name = f"{MCP_PREFIX}{server}__{tool}"
    ambiguous = "__" in f"{server}_"
    if len(name) <= MAX_LENGTH and not ambiguous and not _FOREIGN.search(name):
        return name
    return _cleaned(f"{MCP_PREFIX}{server[:_SERVER_LENGTH]}__{tool}", [server, tool])


def argument_name(name: str) -> str:
    """Return `name`, or a stand-in for one such as `$filter`, which Anthropic's API refuses."""
    return name if _ARGUMENT.fullmatch(name) else _cleaned(name, [name])


def _cleaned(readable: str, identity: list[str]) -> str:
    suffix = "_" + hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:8]
    return _FOREIGN.sub("_", readable)[: MAX_LENGTH - len(suffix)] + suffix
