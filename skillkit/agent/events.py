"""Everything that a run reports. Later releases may add kinds, so ignore unknown ones."""

from dataclasses import dataclass
from typing import Literal

from skillkit.model import ReasoningDelta, TextDelta, Usage
from skillkit.sandbox.egress import NetworkRequest
from skillkit.tools.events import (
    CommandBackgrounded,
    CommandFinished,
    CommandOutput,
    CommandStarted,
    JobResumed,
    ToolEvent,
)

__all__ = [
    "CallFailed",
    "CommandBackgrounded",
    "CommandFinished",
    "CommandOutput",
    "CommandStarted",
    "Event",
    "JobResumed",
    "ModelReplied",
    "NetworkRequest",
    "ReasoningDelta",
    "TextDelta",
    "TurnEnded",
]


@dataclass(frozen=True, kw_only=True)
class ModelReplied:
    """One step's reply is complete; the calls in it run next."""

    text: str
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class CallFailed:
    """The model asked for something that cannot be done, and has been told so."""

    call_id: str
    tool: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class TurnEnded:
    """The last event of every turn that raises no error."""

    reason: Literal["answered", "step_limit"]
    answer: str
    steps: int
    usage: Usage


Event = (
    TextDelta | ReasoningDelta | ModelReplied | ToolEvent | NetworkRequest | CallFailed | TurnEnded
)
