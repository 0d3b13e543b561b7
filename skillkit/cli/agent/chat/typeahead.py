"""Reads, queues and remembers what the user types during a turn, while the editor is closed."""

import os
import re
import sys
import termios
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from skillkit.agent import Agent
from skillkit.config import data_dir
from skillkit.model.items import encodable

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
# One word, so that a message may begin with a path such as /etc/hosts.
_SLASH_COMMAND = re.compile(r"(/[a-z]*)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)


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
        text = encodable(self.line.text)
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


def private_history() -> FileHistory:
    path = data_dir() / "chat-history"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return _History(path)


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        super().store_string(encodable(string))


def parse_command(line: str) -> tuple[str, str] | None:
    """Return a command's name and argument, or None for a message. `exit` needs no slash."""
    if line.rstrip().lower() in ("exit", "quit"):
        return "/quit", ""
    match = _SLASH_COMMAND.fullmatch(line.rstrip())
    return (match[1].lower(), match[2] or "") if match else None


class Inbox:
    """Queues a message for the turn's next step, and a command and later lines for its end."""

    def __init__(self, agent: Callable[[], Agent]) -> None:
        self.held: deque[str] = deque()
        """The lines to act on when the turn is over, in order."""
        self._agent = agent

    def add(self, line: str) -> None:
        if self.held or parse_command(line):
            self.held.append(line)
        else:
            self._agent().steer(line)

    def waiting(self) -> list[tuple[str, str]]:
        """Return each line that waits, after a few words on what it waits for."""
        return [
            *(("Queued for the next step", line) for line in self._agent().queued),
            *(("Queued for after this turn", line) for line in self.held),
        ]

    @contextmanager
    def during_turn(self) -> Iterator[None]:
        """Hold the messages that come too late for the turn, however it ends."""
        try:
            yield
        finally:
            self.held.extendleft(reversed(self._agent().take_queued()))

    def take_all(self) -> list[str]:
        lines, self.held = list(self.held), deque()
        return lines
