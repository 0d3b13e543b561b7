"""Puts the tools and the extension together."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from skillkit.about import __version__
from skillkit.mcp_server.extension import RegistrySkills
from skillkit.mcp_server.library import Library
from skillkit.mcp_server.tools import Tools

INSTRUCTIONS = (
    "Skills are a team's instructions, scripts and references for particular tasks. "
    "Before a task that may have one, call search_skills. If a description fits, "
    "call read_skill and follow it, reading its other files only as you need them."
)
READ_ONLY = ToolAnnotations(read_only_hint=True, idempotent_hint=True, open_world_hint=False)


def build_server(library: Library) -> MCPServer[None]:
    """Return a server that does not touch the registry until a client asks for something."""
    server: MCPServer[None] = MCPServer(
        "skillkit",
        version=__version__,
        instructions=INSTRUCTIONS,
        extensions=[RegistrySkills(library)],
        log_level="WARNING",
    )
    tools = Tools(library)
    for listing in (tools.search_skills, tools.list_skills):
        server.add_tool(listing, annotations=READ_ONLY)
    for reading in (tools.read_skill, tools.read_skill_file):
        # A structured copy would send each text twice.
        server.add_tool(reading, annotations=READ_ONLY, structured_output=False)
    return server
