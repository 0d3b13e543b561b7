"""Define the events that tools emit while they work.

A command's events share its `call_id`. They open with `CommandStarted` or `JobResumed`, and close
with `CommandFinished` or `CommandBackgrounded`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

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
    """A command has written more output. A flood is not passed on in full."""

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
    """This is the new output of both streams, cut to the size that the model is given."""
    seconds: float


@dataclass(frozen=True, kw_only=True)
class CommandFinished:
    call_id: str
    command: str
    output: str
    """This is the new output of both streams, cut to the size that the model is given."""
    exit_code: int | None
    """This is `None` if the command took too long or was `stopped`."""
    seconds: float
    stopped: bool = False
    """This says whether the model asked for the command to be ended."""
    job: int | None = None


@dataclass(frozen=True, kw_only=True)
class CallDeclined:
    """A call needed approval and did not get it, so nothing was done."""

    call_id: str
    tool: str
    subject: str
    """This is the command, input, tool or host that was asked for."""
    reason: str


@dataclass(frozen=True)
class PlanStep:
    step: str
    status: Literal["pending", "in_progress", "completed"]


@dataclass(frozen=True, kw_only=True)
class PlanUpdated:
    call_id: str
    steps: Sequence[PlanStep]
    explanation: str = ""


@dataclass(frozen=True, kw_only=True)
class FileChange:
    """A patch changed this file. The paths are as the model wrote them."""

    path: str
    kind: Literal["add", "delete", "update"]
    moved_to: str | None = None
    diff: str = ""
    """These are the patch's lines for the file, each with its mark, and `@@` between hunks."""

    def __str__(self) -> str:
        if self.moved_to:
            return f"Moved {self.path} to {self.moved_to}"
        verb = {"add": "Added", "delete": "Deleted", "update": "Updated"}[self.kind]
        return f"{verb} {self.path}"


@dataclass(frozen=True, kw_only=True)
class PatchApplied:
    call_id: str
    changes: Sequence[FileChange]


@dataclass(frozen=True, kw_only=True)
class ImageViewed:
    call_id: str
    path: str


@dataclass(frozen=True, kw_only=True)
class SkillsSearched:
    call_id: str
    query: str
    found: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class McpCallStarted:
    call_id: str
    server: str
    tool: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class McpCallFinished:
    call_id: str
    server: str
    tool: str
    arguments: Mapping[str, Any]
    output: str
    """This is the result's text, cut to the size that the model is given."""
    failed: bool


CommandEvent = CommandStarted | JobResumed | CommandOutput | CommandBackgrounded | CommandFinished
ToolEvent = (
    CommandEvent
    | CallDeclined
    | PlanUpdated
    | PatchApplied
    | ImageViewed
    | SkillsSearched
    | McpCallStarted
    | McpCallFinished
)
