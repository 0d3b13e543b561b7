"""Defines what a trial gives an agent, and what the agent reports while it works."""

import logging
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from skillkit.agent import AgentOptions, ContainerOptions
from skillkit.agent.container import Container
from skillkit.agent.events import Ending
from skillkit.config import Endpoint
from skillkit.loader import Skills
from skillkit.model.items import Item


@dataclass(frozen=True, kw_only=True)
class Task:
    prompt: str
    skills: Skills
    workspace: Path
    container: ContainerOptions
    options: AgentOptions
    """Every agent keeps to their `limits`. The rest are for skillkit's own loop."""
    prepare: Callable[[Container], Awaitable[None]] | None = None
    """This is called with the open container, before the agent starts."""
    stop_at_use: bool = False
    """End the reports, with no `Ended`, after the first step that uses a skill."""
    on_warning: Callable[[str], None] = logging.getLogger(__name__).warning


@dataclass(frozen=True)
class Started:
    """The container is ready, so the agent's own time begins."""


@dataclass(frozen=True)
class Requested:
    """Another vendor's program asks the model with this JSON, which no transcript shows whole."""

    body: str


@dataclass(frozen=True)
class Recorded:
    """These items come next in the transcript."""

    items: Sequence[Item]


@dataclass(frozen=True)
class Spent:
    """The agent has used this much more. A step is one reply of the model."""

    tokens: int
    steps: int


@dataclass(frozen=True)
class Used:
    """The agent was given the skill of this name, or turned to its files, for the first time."""

    skill: str
    """One that is built into the agent has the agent's name before its own, as in `claude:init`."""


@dataclass(frozen=True)
class Ended:
    """This is the last report of work that raises no error."""

    reason: Ending
    answer: str


Report = Started | Requested | Recorded | Spent | Used | Ended


class TrialAgent(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def endpoint(self) -> Endpoint: ...

    async def check(self, container: ContainerOptions) -> str | None:
        """Raise `SkillkitError` unless the agent can start. Return its program's version."""

    def work(self, task: Task) -> AsyncGenerator[Report, None]:
        """Do the task in a new container. Closing the generator stops the agent at once.

        A failure of the endpoint, the sandbox or the agent's program raises `SkillkitError`.
        """
