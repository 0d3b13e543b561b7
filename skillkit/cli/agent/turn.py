"""Shows one turn to its end, and sums up what it changed."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from skillkit.agent import events
from skillkit.cli import output
from skillkit.cli.agent.json_events import JsonEvents
from skillkit.cli.agent.transcript import Transcript
from skillkit.errors import SkillkitError
from skillkit.sandbox import changes, snapshot

_LIMIT_FLAGS = {
    "step_limit": "--max-steps",
    "token_limit": "--max-tokens",
    "time_limit": "--max-time",
}


async def take_turn(
    stream: AsyncGenerator[events.Event, None], *, workspace: Path, view: Transcript | JsonEvents
) -> None:
    before = snapshot(workspace)
    try:
        async with aclosing(stream):
            async for event in stream:
                view.show(event)
                if isinstance(event, events.TurnEnded) and event.reason in _LIMIT_FLAGS:
                    limit = event.reason.replace("_", " ")
                    raise SkillkitError(
                        f"the turn reached its {limit} after {output.count(event.steps, 'step')}",
                        hint=f"Resume it, or allow more with {_LIMIT_FLAGS[event.reason]}.",
                    )
    finally:
        view.end(changes(before, snapshot(workspace)))
