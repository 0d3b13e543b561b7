"""The lines that are entered during a turn, until the model or the chat gets to them."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from skillkit.agent import Agent

# One word, so that a message may begin with a path such as /etc/hosts.
SLASH_COMMAND = re.compile(r"(/[a-z]*)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)


class Inbox:
    """A message goes to the turn's next step. A command waits for its end, as do later lines."""

    def __init__(self, agent: Callable[[], Agent]) -> None:
        self.held: deque[str] = deque()
        """What to act on when the turn is over, in order."""
        self._agent = agent

    def add(self, line: str) -> None:
        if self.held or SLASH_COMMAND.fullmatch(line.rstrip()):
            self.held.append(line)
        else:
            self._agent().steer(line)

    def waiting(self) -> list[tuple[str, str]]:
        """Return each line that waits, after a few words on what it waits for."""
        return [
            *(("Queued for the next step", line) for line in self._agent().queued),
            *(("Queued for after this turn", line) for line in tuple(self.held)),
        ]

    @contextmanager
    def during_turn(self) -> Iterator[None]:
        """However the turn ends, hold the messages that came too late for it."""
        try:
            yield
        finally:
            self.held.extendleft(reversed(self._agent().take_queued()))

    def take_all(self) -> list[str]:
        lines, self.held = list(self.held), deque()
        return lines
