"""What tools report while they work.

A call's events share its `call_id`. They open with `CommandStarted` or `JobResumed`, and close
with `CommandFinished` or `CommandBackgrounded`.
"""

from dataclasses import dataclass
from typing import Literal

Stream = Literal["stdout", "stderr"]


@dataclass(frozen=True, kw_only=True)
class CommandStarted:
    call_id: str
    command: str


@dataclass(frozen=True, kw_only=True)
class JobResumed:
    """The model has come back to a command that an earlier call left running."""

    call_id: str
    command: str
    job: int
    action: Literal["wait", "write", "stop"]
    input: str = ""


@dataclass(frozen=True, kw_only=True)
class CommandOutput:
    """More of a command's output, as it is written. A flood is not passed on in full."""

    call_id: str
    stream: Stream
    text: str


@dataclass(frozen=True, kw_only=True)
class CommandBackgrounded:
    """The call has returned, and its command runs on as a job."""

    call_id: str
    command: str
    job: int
    output: str
    """What is new in both streams, cut to the size that the model is given."""
    seconds: float


@dataclass(frozen=True, kw_only=True)
class CommandFinished:
    call_id: str
    command: str
    output: str
    """What is new in both streams, cut to the size that the model is given."""
    exit_code: int | None
    """`None` if the command took too long or was `stopped`."""
    seconds: float
    stopped: bool = False
    """Whether the model asked for it to be ended."""
    job: int | None = None


ToolEvent = CommandStarted | JobResumed | CommandOutput | CommandBackgrounded | CommandFinished
