"""Shows a run in the terminal as it happens."""

import os
import sys
from functools import partial
from typing import Any

import click

from skillkit.agent import events
from skillkit.cli import output
from skillkit.cli.agent.activity import Activity
from skillkit.cli.agent.approve import between_questions
from skillkit.sandbox import Changes


class Transcript:
    """Progress goes to stderr. The answer goes to stdout, once even if both are one screen."""

    def __init__(self) -> None:
        self._one_screen = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
        self._activity = Activity(self._note)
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
        """Reasoning and commentary are asides, which must not look like the answer."""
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
