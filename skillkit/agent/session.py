"""Puts an agent together: skills, a container, tools and a prompt."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from skillkit.agent.compaction import Compactor
from skillkit.agent.container import Container, ContainerOptions, open_container
from skillkit.agent.history import History
from skillkit.agent.loop import Agent
from skillkit.agent.options import AgentOptions
from skillkit.agent.prompt import Briefing
from skillkit.loader import Skills, catalog_budget
from skillkit.loader.catalog import CONTAINER_ROOT
from skillkit.model import Model
from skillkit.sandbox import check_workspace
from skillkit.tools import (
    PlanTool,
    RequestNetworkTool,
    Tool,
    ViewImageTool,
    WebSearchTool,
    shell_tools,
)
from skillkit.tools.approvals import Approvals, Ask
from skillkit.tools.skill_search import SkillSearchTool


@asynccontextmanager
async def open_agent(
    model: Model,
    *,
    skills: Skills | None = None,
    workspace: str | Path | None = None,
    container: ContainerOptions | None = None,
    options: AgentOptions | None = None,
    history: History | None = None,
    tools: Iterable[Tool] = (),
    ask: Ask | None = None,
) -> AsyncIterator[Agent]:
    """An agent whose commands run in one container, which lasts until the block ends.

    `history` continues a conversation, `tools` are added to the built-in ones, and `ask` puts
    a question to the user. Without it, whatever needs approval is refused.
    """
    skills = Skills() if skills is None else skills
    folder = check_workspace(None if workspace is None else Path(workspace))
    async with (
        open_container(skills, folder, container or ContainerOptions()) as opened,
        agent_in(opened, model, options=options, history=history, tools=tools, ask=ask) as agent,
    ):
        yield agent


@asynccontextmanager
async def agent_in(
    container: Container,
    model: Model,
    *,
    options: AgentOptions | None = None,
    history: History | None = None,
    tools: Iterable[Tool] = (),
    ask: Ask | None = None,
) -> AsyncIterator[Agent]:
    """Like `open_agent`, in a container that is already open."""
    options = options or AgentOptions()
    approvals = Approvals(options.approval, ask)
    own_tools = [*_built_in_tools(container, options, approvals), *tools]
    briefing = Briefing(container, options)
    compactor = Compactor(
        model,
        context=briefing.context,
        skills=container.skills,
        root=container.sandbox.locate(CONTAINER_ROOT),
        window=options.context_window,
        threshold=options.compact_at,
        server=options.server_compaction,
    )
    async with AsyncExitStack() as stack:
        mcp = None
        if options.mcp_servers:
            from skillkit.tools.mcp import connect_mcp

            mcp = await stack.enter_async_context(connect_mcp(options.mcp_servers))
        yield Agent(
            model=model,
            briefing=briefing,
            tools=lambda: [*map(approvals.guard, [*own_tools, *(mcp.tools() if mcp else ())])],
            compactor=compactor,
            history=history or History(),
            limits=options.limits,
            auto_compact=options.auto_compact,
            news=container.network.take_requests,
            warnings=[*container.warnings, *briefing.warnings, *(mcp.warnings if mcp else ())],
        )


def _built_in_tools(
    container: Container, options: AgentOptions, approvals: Approvals
) -> list[Tool]:
    usual = [
        *shell_tools(container.jobs, native=options.native_shell),
        PlanTool(),
        ViewImageTool(container.sandbox),
        RequestNetworkTool(approvals, container.network.allow),
    ]
    tools = [] if options.hosted else usual
    if not container.skills.fits(catalog_budget(options.context_window)):
        tools.append(SkillSearchTool(container.skills, container.sandbox.locate(CONTAINER_ROOT)))
    if options.web_search:
        tools.append(WebSearchTool())
    return tools
