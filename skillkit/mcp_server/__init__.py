"""Offers a registry's skills to MCP clients: as tools, as resources and by the skills extension."""

from skillkit.mcp_server.library import Library
from skillkit.mcp_server.server import build_server

__all__ = ["Library", "build_server"]
