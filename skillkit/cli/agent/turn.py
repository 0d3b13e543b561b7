"""Shows one turn to its end, and sums up what it changed."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Protocol

from skillkit.agent import events
from skillkit.cli import output
from skillkit.errors import SkillkitError
from skillkit.sandbox import Changes, changes, snapshot

_LIMIT_FLAGS = {
    "step_limit": "--max-steps",
    "token_limit": "--max-tokens",
    "time_limit": "--max-time",
}


class View(Protocol):
    def show(self, event: events.Event) -> None: ...

    def end(self, files: Changes) -> None:
        """Sum up, however the turn ended."""


class TurnLimitError(SkillkitError):
    """A turn ended at one of its limits, and can be resumed."""

    def __init__(self, ending: events.TurnEnded) -> None:
        self.limit = ending.reason.replace("_", " ")
        super().__init__(
            f"the turn reached its {self.limit} after {output.count(ending.steps, 'step')}",
            hint=f"Resume it, or allow more with {_LIMIT_FLAGS[ending.reason]}.",
        )


async def take_turn(
    stream: AsyncGenerator[events.Event, None], *, workspace: Path, view: View
) -> None:
    before = snapshot(workspace)
    try:
        async with aclosing(stream):
            async for event in stream:
                view.show(event)
                if isinstance(event, events.TurnEnded) and event.reason in _LIMIT_FLAGS:
                    raise TurnLimitError(event)
    finally:
        view.end(changes(before, snapshot(workspace)))
