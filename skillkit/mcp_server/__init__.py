"""Offers skills to MCP clients: a registry to read, or a sandbox in which to run them."""

from skillkit.mcp_server.library import Library
from skillkit.mcp_server.server import build_server

__all__ = ["Library", "build_server"]
