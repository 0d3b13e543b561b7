"""The terminal during a turn: finished lines scroll away above a part that is redrawn."""

import sys
import termios
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from skillkit.cli import output
from skillkit.cli.agent.approve import between_questions

# rich puts code on black, which a light terminal cannot show.
_THEME = Theme({"markdown.code": "cyan", "markdown.code_block": "none"})


class Screen:
    def __init__(self) -> None:
        self.console = Console(theme=_THEME, markup=False, emoji=False, highlight=False)
        self.status = ""
        self.draft: Callable[[], Sequence[Text]] = tuple
        """What is still being written. It is called from the thread that redraws."""
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None
        self._since = 0.0
        self._after_gap = False

    def note(self, text: str = "", **style: Any) -> None:
        """One line of untrusted text in a `click.style`. Blank lines do not pile up."""
        self.print([Text.from_ansi(output.styled(text, **style))])

    def print(self, lines: Sequence[Text]) -> None:
        if lines and (any(lines) or not self._after_gap):
            self._after_gap = not lines[-1]
            between_questions(partial(self.console.print, Text("\n").join(lines), soft_wrap=True))

    def columns(self, rows: Mapping[str, str], *, wrap: bool = True) -> None:
        """Names beside their untrusted descriptions, which are cut to one line unless `wrap`."""
        table = Table.grid(padding=(0, 2), expand=True)
        table.add_column(style="cyan", no_wrap=True)
        table.add_column(ratio=1, no_wrap=not wrap, overflow="fold" if wrap else "ellipsis")
        for row in rows.items():
            table.add_row(*(Text(output.printable(output.one_line(cell))) for cell in row))
        self.console.print(table)
        self._after_gap = False

    def start_afresh(self) -> None:
        """Leave a gap after something that another has written, such as the editor."""
        self._after_gap = False
        self.note()

    @contextmanager
    def busy(self, status: str) -> Iterator[None]:
        self.status, self._since = status, time.monotonic()
        self._start()
        try:
            yield
        finally:
            self._stop()
            self.draft = tuple

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hand the terminal over, for a question."""
        self._stop()
        self.note()
        try:
            yield
        finally:
            self._after_gap = False
            self._start()

    def _start(self) -> None:
        # Echoed keys would move the cursor under the redrawing. They wait for the next prompt.
        _set_echo(on=False)
        self._live = Live(
            console=self.console, get_renderable=self._footer, transient=True, refresh_per_second=10
        )
        self._live.start(refresh=True)

    def _stop(self) -> None:
        _set_echo(on=True)
        if self._live:
            self._live.stop()

    def _footer(self) -> RenderableType:
        seconds = time.monotonic() - self._since
        self._spinner.text = Text.assemble(
            self.status, (f" ({seconds:.0f} s, Ctrl-C to interrupt)", "dim")
        )
        # What has scrolled off the top could not be redrawn.
        draft = self.draft()[-max(1, self.console.height - 4) :]
        gap = [Text()] if draft or not self._after_gap else []
        return Group(*draft, *gap, self._spinner)


def _set_echo(*, on: bool) -> None:
    with suppress(termios.error):  # The terminal has been closed.
        modes = termios.tcgetattr(sys.stdin)
        modes[3] = modes[3] | termios.ECHO if on else modes[3] & ~termios.ECHO
        termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)
