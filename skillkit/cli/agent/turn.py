"""Shows one turn in the terminal as it happens, and sums up what it changed."""

import os
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import click

from skillkit.agent import events
from skillkit.cli import output
from skillkit.cli.agent.activity import ActivityView
from skillkit.cli.agent.approve import between_questions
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


class TranscriptView:
    """Prints progress to stderr, and the answer to stdout: once, even if both are one screen."""

    def __init__(self) -> None:
        self._one_screen = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
        self._activity = ActivityView(self._note)
        self._streamed = False
        self._aside = False
        self._mid_line = False

    def show(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text, phase):
                self._streamed = True
                self._write(text, aside=phase == "commentary")
            case events.ReasoningDelta(text):
                self._write(text, aside=True)
            case events.Retrying():
                self._streamed = False
            case events.ModelReplied(text=text):
                if not self._streamed:
                    self._write(text)
                self._end_line()
                self._streamed = False
            case events.TurnEnded(answer=answer, steps=steps) if answer:
                if not (self._one_screen and steps):  # With no step, it has not been shown.
                    output.result(answer)
        self._activity.show(event)

    def end(self, files: Changes) -> None:
        self._end_line()
        self._activity.sum_up(files)

    def _note(self, text: str = "", **style: Any) -> None:
        self._end_line()
        between_questions(partial(output.note, text, **style))

    def _write(self, text: str, *, aside: bool = False) -> None:
        """Print streamed text. Reasoning and commentary are asides, and look unlike the answer."""
        if not text:
            return
        if aside != self._aside:
            self._end_line()
        style = {"dim": True, "italic": True} if aside else {}
        click.echo(output.styled(text, **style), nl=False, err=True)
        self._aside, self._mid_line = aside, not text.endswith("\n")

    def _end_line(self) -> None:
        if self._mid_line:
            self._mid_line = False
            output.note()
