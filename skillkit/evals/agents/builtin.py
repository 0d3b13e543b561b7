"""Runs a task in skillkit's own agent loop."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass
from typing import ClassVar

from skillkit.agent import ContainerOptions, agent_in, events, open_container
from skillkit.agent.history import History, HistoryEntry
from skillkit.config import Endpoint
from skillkit.errors import SkillkitError
from skillkit.evals.agents.protocol import Ended, Recorded, Report, Spent, Started, Task
from skillkit.evals.agents.use import UseDetector
from skillkit.loader.catalog import CONTAINER_ROOT
from skillkit.model import open_model


@dataclass(frozen=True)
class BuiltInAgent:
    name: ClassVar[str] = "skillkit"
    endpoint: Endpoint

    async def check(self, container: ContainerOptions) -> None:
        """The loop needs nothing of the container, and has no program of its own."""

    async def work(self, task: Task) -> AsyncGenerator[Report, None]:
        unreported: list[HistoryEntry] = []
        history = History(record=unreported.append)
        async with (
            open_model(self.endpoint) as model,
            open_container(task.skills, task.workspace, task.container) as container,
        ):
            if task.prepare:
                await task.prepare(container)
            uses = UseDetector(task.skills, [container.sandbox.locate(CONTAINER_ROOT)])
            async with (
                agent_in(container, model, options=task.options, history=history) as agent,
                aclosing(agent.run(task.prompt)) as stream,
            ):
                yield Started()
                try:
                    async for event in stream:
                        for report in _reports(unreported, uses, event):
                            yield report
                        if task.stop_at_use and uses.used:
                            return
                except SkillkitError:
                    for report in _reports(unreported, uses):
                        yield report
                    raise


def _reports(
    entries: list[HistoryEntry], uses: UseDetector, event: events.Event | None = None
) -> Iterator[Report]:
    """Empty `entries` into reports. Tokens come first, for a caller that stops at a use."""
    if isinstance(event, events.ModelReplied | events.Compacted):
        yield Spent(event.usage.total_tokens, steps=int(isinstance(event, events.ModelReplied)))
    # A restart holds the context, and a summary of what is already reported.
    items = [item for entry in entries if entry.kind != "restart" for item in entry.items]
    entries.clear()
    if items:
        yield Recorded(items)
        yield from uses.in_items(items)
    if isinstance(event, events.TurnEnded):
        yield Ended(event.reason, event.answer)
