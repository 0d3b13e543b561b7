"""Serves the sandboxed tools on standard input and output, until the client leaves."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from skillkit.about import __version__
from skillkit.errors import SkillkitError
from skillkit.integrations.toolbox import Image
from skillkit.loader import Skills
from skillkit.mcp_server.containers import Containers
from skillkit.mcp_server.library import Library
from skillkit.mcp_server.plan import Planner
from skillkit.mcp_server.sandbox_definitions import definitions, instructions
from skillkit.mcp_server.sandbox_tools import SandboxTools

# Clients give a server about ten seconds to start. Slower skills are left to list_skills.
CATALOG_SECONDS = 2
STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


async def serve(planner: Planner, library: Library | None, warn: Callable[[str], None]) -> None:
    """Serve one client. The containers end when it closes standard input or sends a signal."""
    loop = asyncio.get_running_loop()
    received: asyncio.Queue[int] = asyncio.Queue()
    for each in STOP_SIGNALS:
        signal.signal(
            each, lambda number, _: loop.call_soon_threadsafe(received.put_nowait, number)
        )
    stopping = asyncio.create_task(received.get())
    # The streams are claimed first, so that no child process can read or write the protocol.
    async with stdio_server() as (reading, writing):
        async with Containers(planner, warn) as containers:

            async def answer() -> None:
                server = await build_sandbox_server(containers, library)
                await server.run(reading, writing, server.create_initialization_options())

            answering = asyncio.create_task(answer())
            await asyncio.wait([answering, stopping], return_when=asyncio.FIRST_COMPLETED)
            answering.cancel()
            await asyncio.wait([answering])
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        if stopping.done():  # Returning would wait for the thread that reads standard input.
            signal.raise_signal(stopping.result())
        answering.result()


async def build_sandbox_server(containers: Containers, library: Library | None) -> Server:
    """Return a server that answers before its container has started, and even if that fails."""
    skills: Skills | None = None
    with suppress(TimeoutError, SkillkitError):
        skills = (await asyncio.wait_for(containers.plan(), CATALOG_SECONDS)).skills
    tools = SandboxTools(containers, library)

    async def list_tools(context: ServerRequestContext, _: object) -> types.ListToolsResult:
        containers.set_client(_client_name(context))
        return types.ListToolsResult(tools=definitions(skills, with_registry=bool(library)))

    async def call_tool(
        context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        containers.set_client(_client_name(context))
        result = await tools.call(params.name, params.arguments or {})
        return types.CallToolResult(
            content=[*map(_block, result.content)], is_error=result.is_error
        )

    return Server(
        "skillkit",
        version=__version__,
        instructions=instructions(skills, with_registry=bool(library)),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _client_name(context: ServerRequestContext) -> str:
    params = context.session.client_params
    return params.client_info.name if params else ""


def _block(part: str | Image) -> types.ContentBlock:
    if isinstance(part, str):
        return types.TextContent(text=part)
    return types.ImageContent(data=part.base64, mime_type=part.media_type)
