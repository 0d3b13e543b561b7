"""What tools report while they work."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class CommandStarted:
    call_id: str
    command: str


@dataclass(frozen=True, kw_only=True)
class CommandOutput:
    """More of a command's output, as it is written. A flood is not passed on in full."""

    call_id: str
    stream: Literal["stdout", "stderr"]
    text: str


@dataclass(frozen=True, kw_only=True)
class CommandFinished:
    call_id: str
    command: str
    output: str
    """Both streams, cut to the size that the model is given."""
    exit_code: int | None
    """`None` if the command was stopped for taking too long."""
    seconds: float


ToolEvent = CommandStarted | CommandOutput | CommandFinished
