"""From flags to an agent with a saved thread: what `run` and `chat` share."""

import asyncio
import signal
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skillkit import http
from skillkit.agent import Agent, Container, ContainerOptions, agent_in, open_agent, open_container
from skillkit.agent.events import Compacted, Event, ModelReplied, NetworkRequest
from skillkit.agent.prompt import is_context
from skillkit.agent.threads import Thread, ThreadDetails, Threads
from skillkit.cli import output
from skillkit.cli.agent.options import AgentFlags
from skillkit.cli.model_options import configured_endpoint
from skillkit.config import Endpoint, Settings
from skillkit.errors import ConfigError
from skillkit.loader import Skills, load_workspace
from skillkit.model import HttpModel, Request, ScriptedModel, open_model
from skillkit.model.client import preload_transport
from skillkit.sandbox import check_workspace
from skillkit.tools.approvals import ApprovalMode, Ask

# A resumed thread keeps these unless a flag says otherwise. Hosts, secrets and writable folders
# are not among them: those are named, to be given again, or are remembered as grants.
_ENDPOINT = (
    "profile",
    "model",
    "base_url",
    "api",
    "reasoning_effort",
    "context_window",
    "native_shell",
)
_KEPT = ("sandbox", "image", "mode", "approval", "compact_at", "registry")


@dataclass(frozen=True, kw_only=True)
class Session:
    agent: Agent
    skills: Skills
    workspace: Path
    thread: Thread
    flags: AgentFlags
    """With what the thread, the settings and the defaults filled in."""

    @property
    def begun(self) -> bool:
        return _has_begun(self.thread)

    def events(
        self, prompt: str | None, images: Sequence[Path] = ()
    ) -> AsyncGenerator[Event, None]:
        return self._recorded(self.agent.run(prompt, images=images))

    def compact(self) -> AsyncGenerator[Event, None]:
        return self._recorded(self.agent.compact())

    async def _recorded(self, stream: AsyncGenerator[Event, None]) -> AsyncGenerator[Event, None]:
        async with aclosing(stream):
            async for event in stream:
                if isinstance(event, ModelReplied | Compacted):
                    self.thread.add_usage(event.usage)
                elif isinstance(event, NetworkRequest):
                    self.thread.log_request(event)
                yield event


@asynccontextmanager
async def open_session(
    flags: AgentFlags, *, ask: Ask | None, approval: ApprovalMode
) -> AsyncIterator[Session]:
    """`approval` applies if neither a flag, the thread nor a setting chooses a mode."""
    async with AsyncExitStack() as stack:
        threads = stack.enter_context(Threads())
        thread = threads.open(flags.resume) if flags.resume else None
        may_move = bool(flags.model or flags.api)
        flags = _settled(flags, thread, approval)
        settings = flags.settings()
        if thread and not may_move:
            _refuse_unasked_move(thread, settings.endpoint())
        workspace = check_workspace(flags.workspace)
        endpoint, options = configured_endpoint(settings), flags.agent_options(settings)
        skills, allowed = _gather(flags, settings, workspace, thread)

        details = ThreadDetails(
            workspace=str(workspace),
            skills=skills.pins(),
            model=endpoint.model or "",
            settings=_to_keep(flags, endpoint),
        )
        if not thread:
            thread = threads.create(details)
            stack.callback(_drop_if_unused, threads, thread)
        # The client's imports are done while the sandbox starts. Nothing is sent until it has.
        client = asyncio.create_task(asyncio.to_thread(_ready_model, endpoint))
        stack.callback(client.cancel)
        container = await stack.enter_async_context(
            open_container(skills, workspace, replace(allowed, state=thread.folder))
        )
        model = await stack.enter_async_context(await client)
        agent = await stack.enter_async_context(
            agent_in(container, model, options=options, history=thread.history, ask=ask)
        )
        if details != thread.details:  # Only now, so that flags that fail to start are not kept.
            thread.update(details)
        stack.callback(_note_approved_access, thread, container)
        for warning in (*skills.warnings, *agent.warnings):
            output.warn(warning)
        _warn_of_search(flags.web_search, agent, endpoint)
        yield Session(agent=agent, skills=skills, workspace=workspace, thread=thread, flags=flags)


async def preview_request(flags: AgentFlags, prompt: str | None, images: Sequence[Path]) -> Request:
    """What `run` would send first. No model is needed, and no thread is made or changed."""
    with Threads() as threads:
        thread = threads.open(flags.resume) if flags.resume else None
        flags = _settled(flags, thread, "never")
        settings, workspace = flags.settings(), check_workspace(flags.workspace)
        skills, allowed = _gather(flags, settings, workspace, thread)
        async with open_agent(
            ScriptedModel(lambda _: []),
            skills=skills,
            workspace=workspace,
            container=replace(allowed, state=thread.folder if thread else None),
            options=flags.agent_options(settings),
            history=thread.history.unsaved_copy() if thread else None,
        ) as agent:
            for warning in (*skills.warnings, *agent.warnings):
                output.warn(warning)
            agent.history.add(agent.briefing.opening(prompt, images, agent.history.items))
            return agent.history.request()


def _settled(flags: AgentFlags, thread: Thread | None, approval: ApprovalMode) -> AgentFlags:
    if thread:
        earlier = thread.details
        # Another endpoint is named as a whole, so that no key goes with the wrong address.
        names = _KEPT if flags.profile or flags.base_url else (*_ENDPOINT, *_KEPT)
        kept: dict[str, Any] = {
            name: earlier.settings.get(name) for name in names if getattr(flags, name) is None
        }
        if flags.api not in (None, "responses"):
            kept.pop("native_shell", None)
        packages = (*flags.with_packages, *earlier.settings.get("with", ()))
        kept["with_packages"] = tuple(dict.fromkeys(packages))
        flags = replace(flags, workspace=flags.workspace or Path(earlier.workspace), **kept)
        given = set(flags.one_run_access())
        if lapsed := [flag for flag in earlier.settings.get("access", ()) if flag not in given]:
            output.warn(f"this thread had more access. To give it again, add: {' '.join(lapsed)}")
    return replace(
        flags,
        mode=flags.mode or "workspace-write",
        approval=flags.settings().approval or approval,
    )


def _warn_of_search(wanted: bool | None, agent: Agent, endpoint: Endpoint) -> None:
    declared = any(tool["type"] == "web_search" for tool in agent.history.head.tools)
    if declared and endpoint.api != "responses":
        output.warn("web search is off: only the Responses API offers it")
    elif wanted is not None and wanted != declared:
        output.warn(
            f"web search stays {'on' if declared else 'off'}: a thread keeps its tools until it "
            "is compacted. Start a new thread to change them now."
        )


def _refuse_unasked_move(thread: Thread, endpoint: Endpoint) -> None:
    """A key that happens to be set must not send a conversation to another vendor."""
    if endpoint.is_inferred and endpoint.model != thread.details.model:
        raise ConfigError(
            f"this thread ran on {thread.details.model}, whose endpoint is no longer set",
            hint=f"Set it again, or move the thread with --model {endpoint.model or 'NAME'}.",
        )


def _to_keep(flags: AgentFlags, endpoint: Endpoint) -> dict[str, Any]:
    kept = {name: getattr(flags, name) for name in (*_ENDPOINT, *_KEPT)}
    if endpoint.is_inferred:
        kept["model"] = endpoint.model  # It chooses the same vendor again.
    for name in ("base_url", "registry"):
        if kept[name]:
            kept[name] = http.shown(http.parse_url(kept[name]))  # Without any password or key.
    return kept | {"with": list(flags.with_packages), "access": list(flags.one_run_access())}


def _note_approved_access(thread: Thread, container: Container) -> None:
    """Add to the thread's flags those for what the user approved, so that a resume names them."""
    given = container.options.network.allowed
    approved = [f"--allow-domain {h}" for h in container.network.policy.allowed if h not in given]
    if container.environment.installs_allowed and not container.options.allow_packages:
        approved.append("--allow-packages")
    if approved:
        settings = thread.details.settings
        access = {"access": [*settings["access"], *approved]}
        thread.update(replace(thread.details, settings=settings | access))


def _gather(
    flags: AgentFlags, settings: Settings, workspace: Path, thread: Thread | None
) -> tuple[Skills, ContainerOptions]:
    """The skills, and what the user lets their container have."""
    with _interruptible():
        skills = load_workspace(
            workspace,
            flags.refs,
            pins=thread.details.skills if thread else None,
            installed=not flags.no_discover,
            registry=flags.registry,
            offline=flags.offline,
        )
        return skills, flags.container_options(skills, settings, offline=flags.offline)


def _ready_model(endpoint: Endpoint) -> HttpModel:
    model = open_model(endpoint)
    preload_transport()
    return model


@contextmanager
def _interruptible() -> Iterator[None]:
    """asyncio holds Ctrl-C until the next await, but a download or a question does not await."""
    held = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, held)


def _drop_if_unused(threads: Threads, thread: Thread) -> None:
    """Such as when the sandbox did not start, or a chat ended before its first message."""
    if not _has_begun(thread):
        threads.delete(thread.id)


def _has_begun(thread: Thread) -> bool:
    return not all(map(is_context, thread.history.items))
