"""Puts an agent together: skills, a container, tools and a prompt."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from skillkit.agent.container import ContainerOptions, open_container
from skillkit.agent.loop import DEFAULT_MAX_STEPS, Agent
from skillkit.agent.prompt import INSTRUCTIONS, opening_items
from skillkit.loader import Skills
from skillkit.model import Model
from skillkit.model.items import Item
from skillkit.sandbox import check_workspace
from skillkit.tools import shell_tools


@asynccontextmanager
async def open_agent(
    model: Model,
    *,
    skills: Skills | None = None,
    workspace: str | Path | None = None,
    container: ContainerOptions | None = None,
    history: Iterable[Item] = (),
    max_steps: int = DEFAULT_MAX_STEPS,
) -> AsyncIterator[Agent]:
    """An agent whose commands run in one container, which lasts until the block ends.

    `history` goes between the opening context and the first prompt, such as worked examples.
    """
    skills = skills or Skills()
    folder = check_workspace(None if workspace is None else Path(workspace))
    async with open_container(skills, folder, container or ContainerOptions()) as opened:
        yield Agent(
            model,
            instructions=INSTRUCTIONS,
            tools=shell_tools(opened.jobs),
            history=[*opening_items(skills, opened), *history],
            max_steps=max_steps,
            news=opened.network.take_requests,
            warnings=opened.warnings,
        )
