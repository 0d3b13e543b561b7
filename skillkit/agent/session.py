"""Puts an agent together: skills, a sandbox, tools and a prompt."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from skillkit.agent.loop import DEFAULT_MAX_STEPS, Agent
from skillkit.agent.prompt import INSTRUCTIONS, opening_items
from skillkit.loader import Skills
from skillkit.loader.catalog import CONTAINER_ROOT
from skillkit.model import Model
from skillkit.model.items import Item
from skillkit.sandbox import Mount, SandboxSpec, check_workspace, open_sandbox
from skillkit.tools import ShellTool


@asynccontextmanager
async def open_agent(
    model: Model,
    *,
    skills: Skills | None = None,
    workspace: str | Path | None = None,
    sandbox: str = "auto",
    history: Iterable[Item] = (),
    max_steps: int = DEFAULT_MAX_STEPS,
) -> AsyncIterator[Agent]:
    """An agent whose commands run in one sandbox, which lasts until the block ends.

    `history` goes between the opening context and the first prompt, such as worked examples.
    """
    spec = SandboxSpec(
        workspace=check_workspace(None if workspace is None else Path(workspace)),
        mounts=[Mount(skill.folder, f"{CONTAINER_ROOT}/{skill.name}") for skill in skills or ()],
    )
    async with open_sandbox(spec, backend=sandbox) as container:
        yield Agent(
            model,
            instructions=INSTRUCTIONS,
            tools=[ShellTool(container)],
            history=[*opening_items(skills, container), *history],
            max_steps=max_steps,
        )
