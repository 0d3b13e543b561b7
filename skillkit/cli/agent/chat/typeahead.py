"""What the user types while a turn runs. The editor is closed then, so keys are read here."""

import sys
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

QUIET_SECONDS = 1.0
"""How long after the last key the user counts as still typing."""

_PASTE_ON, _PASTE_OFF = "\x1b[?2004h", "\x1b[?2004l"
_EDITS: dict[str, Callable[[Buffer], object]] = {
    Keys.Backspace: Buffer.delete_before_cursor,
    Keys.Delete: Buffer.delete,
    Keys.Left: Buffer.cursor_left,
    Keys.Right: Buffer.cursor_right,
    Keys.ControlJ: lambda line: line.insert_text("\n"),
    Keys.ControlU: lambda line: line.delete_before_cursor(line.cursor_position),
    Keys.ControlW: lambda line: line.delete_before_cursor(
        -(line.document.find_start_of_previous_word(WORD=True) or -line.cursor_position)
    ),
    **dict.fromkeys((Keys.Home, Keys.ControlA), lambda line: _move(line, 0)),
    **dict.fromkeys((Keys.End, Keys.ControlE), lambda line: _move(line, len(line.text))),
}


class Typeahead:
    """A small line editor that draws nothing. Each line that is entered goes to `on_line`."""

    def __init__(self, on_line: Callable[[str], None]) -> None:
        self.line = Buffer()
        self._on_line = on_line
        self._input = create_input()
        self._after_escape = False
        self._last_key_at = -QUIET_SECONDS

    @contextmanager
    def listening(self) -> Iterator[None]:
        with _key_by_key(), self._input.attach(self._read):
            # The editor may have read past its own Enter.
            for key in get_typeahead(self._input):
                self._press(key)
            yield

    def is_typing(self) -> bool:
        """Return whether a line is half written, or a key was pressed a moment ago."""
        self._read()
        return bool(self.line.text.strip()) or time.monotonic() - self._last_key_at < QUIET_SECONDS

    def take(self) -> str:
        """Return the unfinished line, and clear it."""
        # Bytes that are not UTF-8 arrive as lone surrogates, which no request can carry.
        text = self.line.text.encode(errors="replace").decode()
        self.line.reset()
        return text

    def _read(self) -> None:
        for key in self._input.read_keys():
            self._press(key)

    def _press(self, key: KeyPress) -> None:
        self._last_key_at = time.monotonic()
        with_alt, self._after_escape = self._after_escape, key.key == Keys.Escape
        if key.key == Keys.Enter and with_alt:
            self.line.insert_text("\n")
        elif key.key == Keys.Enter:
            if (text := self.take()).strip():
                self._on_line(text)
        elif key.key == Keys.BracketedPaste:
            self.line.insert_text(key.data.replace("\r\n", "\n").replace("\r", "\n"))
        elif key.key in _EDITS:
            _EDITS[key.key](self.line)
        elif not isinstance(key.key, Keys):
            self.line.insert_text(key.data)


def _move(line: Buffer, position: int) -> None:
    line.cursor_position = position


@contextmanager
def _key_by_key() -> Iterator[None]:
    """Get each key at once and unechoed. Unlike in raw mode, Ctrl-C is still a signal."""
    before = None
    with suppress(termios.error, OSError):  # The terminal has been closed.
        before, modes = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
        modes[0] &= ~termios.ICRNL  # Enter and Ctrl-J must differ.
        modes[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
        modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
        termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)
        click.echo(_PASTE_ON, nl=False)
    try:
        yield
    finally:
        with suppress(termios.error, OSError):
            if before:
                termios.tcsetattr(sys.stdin, termios.TCSANOW, before)
            click.echo(_PASTE_OFF, nl=False)
