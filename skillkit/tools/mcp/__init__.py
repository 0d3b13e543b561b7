"""Offer the model the tools of MCP servers. See docs/tools.md.

The SDK is slow to load, so import this package only when a server is configured.
"""

import logging

from skillkit.errors import needing_full_install

with needing_full_install():
    from skillkit.tools.mcp.servers import McpServers, connect_mcp
    from skillkit.tools.mcp.tool import McpTool

__all__ = ["McpServers", "McpTool", "connect_mcp"]

# With no handler, the SDK prints a traceback for each stray line that a server writes.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())
