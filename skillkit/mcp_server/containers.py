"""Starts the server's containers in the background, and keeps them until the client leaves."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from skillkit.agent.container import Container, open_container
from skillkit.errors import SandboxError
from skillkit.integrations.toolbox import Toolbox
from skillkit.mcp_server.client_settings import SettingsWatcher, create_settings_folder
from skillkit.mcp_server.library import OfferedSkill
from skillkit.mcp_server.plan import ContainerPlan, Planner

MAX_FOUND_CONTAINERS = 16


@dataclass
class ReadyContainer:
    container: Container
    toolbox: Toolbox
    watcher: SettingsWatcher
    warnings: Sequence[str]
    close: Callable[[], object]
    """This ends the container, so that the next call gets a new one."""
    warned: bool = False
    """The model has been shown `warnings`."""


@dataclass(frozen=True)
class _Holder:
    """A task that keeps one container open until it is cancelled."""

    task: asyncio.Task[None]
    ready: asyncio.Future[ReadyContainer]

    @property
    def is_over(self) -> bool:
        return self.task.done() or bool(self.task.cancelling())

    def close(self) -> None:
        if not self.is_over:  # A second cancellation would interrupt its clean-up.
            self.task.cancel()

    async def wait(self) -> ReadyContainer:
        """Wait for the start, which goes on even if this call is cancelled."""
        either: list[asyncio.Future[Any]] = [self.ready, self.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self.ready.done():
            return self.ready.result()
        if not self.task.cancelled():
            self.task.result()
        raise SandboxError("the container was closed as it started", hint="Try again.")


class Containers:
    """One container for the user's skills, and one for each that the model finds in the registry.

    Whatever failed to load or to start is tried again by the next call that needs it.
    """

    def __init__(self, planner: Planner, on_warning: Callable[[str], None]) -> None:
        self._planner = planner
        self._warn = on_warning
        self._holders: list[_Holder] = []
        self._found: dict[str, _Holder] = {}
        self._client: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._planning = self._plan_chosen()
        self._chosen = self._hold(self.plan)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._planning.cancel()
        for holder in self._holders:
            holder.close()
        await asyncio.wait([holder.task for holder in self._holders])

    def set_client(self, name: str) -> None:
        """Take the name that the client gives. No container starts until it is known."""
        if not self._client.done():
            self._client.set_result(name)

    async def plan(self) -> ContainerPlan:
        """Return the plan for the user's skills, which is known before their container starts."""
        if self._planning.done() and self._planning.exception():
            self._planning = self._plan_chosen()
        return await asyncio.shield(self._planning)

    async def chosen(self) -> ReadyContainer:
        if self._chosen.is_over:
            self._chosen = self._hold(self.plan)
        return await self._chosen.wait()

    async def found(self, offer: OfferedSkill) -> ReadyContainer:
        async def plan() -> ContainerPlan:
            return await asyncio.to_thread(self._planner.for_found_skill, offer, await self.plan())

        holder = self._found.pop(offer.version.pin, None)
        if not holder or holder.is_over:
            holder = self._hold(plan)
        self._found[offer.version.pin] = holder  # The one that was used longest ago is first.
        if len(self._found) > MAX_FOUND_CONTAINERS:
            self._found.pop(next(iter(self._found))).close()
        return await holder.wait()

    def _plan_chosen(self) -> asyncio.Task[ContainerPlan]:
        return asyncio.create_task(asyncio.to_thread(self._planner.for_chosen_skills))

    def _hold(self, make_plan: Callable[[], Awaitable[ContainerPlan]]) -> _Holder:
        async def hold() -> None:
            plan, client = await make_plan(), await asyncio.shield(self._client)
            if plan.options.mode != "read-only":
                create_settings_folder(client, plan.workspace)
            watcher = SettingsWatcher(plan.workspace)
            async with open_container(plan.skills, plan.workspace, plan.options) as container:
                warnings = [*plan.warnings, *container.warnings]
                for warning in warnings:
                    self._warn(warning)
                toolbox = Toolbox(container)
                ready = ReadyContainer(container, toolbox, watcher, warnings, holder.close)
                holder.ready.set_result(ready)
                await asyncio.Event().wait()

        holder = _Holder(asyncio.create_task(hold()), asyncio.get_running_loop().create_future())
        holder.task.add_done_callback(self._report_failure)
        self._holders = [*(each for each in self._holders if not each.task.done()), holder]
        return holder

    def _report_failure(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._warn(str(error))
