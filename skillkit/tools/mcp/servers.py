"""Connect to all the MCP servers of one conversation."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from skillkit.config import McpServer
from skillkit.tools.mcp.connection import Connection, McpError
from skillkit.tools.mcp.schemas import MAX_SCHEMA
from skillkit.tools.mcp.tool import McpTool


class McpServers:
    """Holds the connected servers. Get one from `connect_mcp`."""

    def __init__(self, servers: Mapping[str, McpServer]) -> None:
        self._connections = [
            Connection(name, server, on_change=self._gather_tools)
            for name, server in sorted(servers.items())
            if server.enabled
        ]
        self._tools: Sequence[McpTool] = ()
        self._failures: dict[str, str] = {}
        self._left_out: list[str] = []

    def tools(self) -> Sequence[McpTool]:
        """Return the tools that the servers offer now, sorted by name."""
        return self._tools

    @property
    def warnings(self) -> Sequence[str]:
        """Show these to the user before the first turn."""
        warnings = [
            f"MCP server {name!r} is left out: {cause}"
            for name, cause in sorted(self._failures.items())
        ]
        if started := [each.name for each in self._connections if each.name not in self._failures]:
            warnings.append(
                f"MCP tools run outside the sandbox and its network rules: {', '.join(started)}"
            )
        return [*warnings, *self._left_out]

    async def open(self) -> None:
        await asyncio.gather(*map(self._open, self._connections))

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections))

    async def _open(self, connection: Connection) -> None:
        try:
            await connection.open()
        except McpError as error:
            self._failures[connection.name] = str(error)

    def _gather_tools(self) -> None:
        tools: dict[str, McpTool] = {}
        self._left_out = []
        for connection in self._connections:
            for listed in connection.tools:
                tool = McpTool(connection, listed)
                if tool.name in tools:
                    self._leave_out(tool, "its name is taken")
                elif tool.is_oversized:
                    self._leave_out(tool, f"its schema is over {MAX_SCHEMA:,} characters")
                else:
                    tools[tool.name] = tool
        self._tools = [tools[name] for name in sorted(tools)]

    def _leave_out(self, tool: McpTool, cause: str) -> None:
        self._left_out.append(f"MCP tool {tool.name} is left out: {cause}")


@asynccontextmanager
async def connect_mcp(servers: Mapping[str, McpServer]) -> AsyncIterator[McpServers]:
    """Start the enabled servers together, and stop them on leaving. A failure is a warning."""
    connected = McpServers(servers)
    try:
        await connected.open()
        yield connected
    finally:
        await connected.close()
