"""Puts an agent together: skills, a container, tools and a prompt."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from skillkit.agent.compaction import Compactor
from skillkit.agent.container import Container, ContainerOptions, open_container
from skillkit.agent.history import History, RequestHead
from skillkit.agent.loop import Agent
from skillkit.agent.options import AgentOptions
from skillkit.agent.prompt import PromptBuilder
from skillkit.loader import Skills, catalog_budget
from skillkit.loader.catalog import CONTAINER_ROOT
from skillkit.model import Model
from skillkit.model.protocol import SupportsContextWindow
from skillkit.sandbox import check_workspace
from skillkit.tools import ApplyPatchTool, PlanTool, RequestNetworkTool, Tool, ViewImageTool
from skillkit.tools.approvals import Approvals, Ask
from skillkit.tools.permissions import RequestPackagesTool
from skillkit.tools.schema import parameters
from skillkit.tools.shell.tool import JobTool, ShellTool, shell_tools
from skillkit.tools.skill_search import SkillSearchTool
from skillkit.tools.web_search import WebSearchTool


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
    """Yield an agent whose commands run in one container, which lasts until the block ends.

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
    """Yield an agent as `open_agent` does, in a container that is already open."""
    options, history = options or AgentOptions(), history or History()
    if not options.context_window and isinstance(model, SupportsContextWindow):
        options = replace(options, context_window=await model.context_window())
    approvals = Approvals(options.approval, ask)
    # A caller's tool takes the place of a built-in one of the same name.
    named = {tool.name: tool for tool in (*_built_in_tools(container, options, approvals), *tools)}
    own_tools = list(named.values())
    restarted = bool(history.items) and history.id not in container.threads
    container.threads.add(history.id)
    prompt_source = PromptBuilder(container, options, restarted=restarted)
    if history.items and not options.hosted:
        _renew_tools_that_ask(history, own_tools)
    compactor = Compactor(
        model,
        context=prompt_source.context,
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
            prompt_source=prompt_source,
            tools=lambda: [*map(approvals.guard, [*own_tools, *(mcp.tools() if mcp else ())])],
            compactor=compactor,
            history=history,
            limits=options.limits,
            auto_compact=options.auto_compact,
            take_events=container.network.take_requests,
            sync_files=container.environment.sandbox.sync,
            warnings=[*container.warnings, *prompt_source.warnings, *(mcp.warnings if mcp else ())],
        )


def preload_tools() -> None:
    """Build the schemas of the tools that every agent has, so that none waits for them later."""
    for tool in (JobTool, ApplyPatchTool, ViewImageTool, PlanTool):
        parameters(tool.arguments)


def editing_tools(
    container: Container, approvals: Approvals, *, native_shell: bool = False
) -> list[Tool]:
    """Return the tools that run commands and change files in `container`."""
    git, asks = container.git_access(approvals), approvals.mode != "never"
    shell = shell_tools(container.jobs, native_shell, git=git, confirm=asks)
    return [*shell, ApplyPatchTool(container.sandbox)]


def _built_in_tools(
    container: Container, options: AgentOptions, approvals: Approvals
) -> list[Tool]:
    asks = not options.hosted and options.approval != "never"
    tools: list[Tool] = []
    if not options.hosted:
        tools += editing_tools(container, approvals, native_shell=options.native_shell)
        tools.append(PlanTool())
    tools.append(ViewImageTool(container.sandbox))
    if asks:
        tools.append(RequestNetworkTool(approvals, container.network.allow))
        if not container.options.allow_packages:
            tools.append(RequestPackagesTool(approvals, container.allow_packages))
    if not container.skills.fits(catalog_budget(options.context_window)):
        tools.append(SkillSearchTool(container.skills, container.sandbox.locate(CONTAINER_ROOT)))
    if options.web_search:
        tools.append(WebSearchTool())
    return tools


def _renew_tools_that_ask(history: History, tools: Sequence[Tool]) -> None:
    """Keep a resumed thread's tools true to its permissions, if those have changed.

    A thread otherwise keeps its tools until it is compacted, for the sake of the endpoint's cache.
    """
    asking = {RequestNetworkTool.name, RequestPackagesTool.name}
    declared = {definition.get("name") for definition in history.head.tools}
    if declared & asking == {tool.name for tool in tools} & asking:
        return
    renewed = asking | {ShellTool.name} & declared  # Its `confirm` argument asks too.
    kept = [each for each in history.head.tools if each.get("name") not in renewed]
    added = [tool.definition for tool in tools if tool.name in renewed]
    history.settle()
    history.restart(RequestHead(history.head.instructions, [*added, *kept]), list(history.items))
