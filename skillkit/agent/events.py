"""Everything that a run reports. Later releases may add kinds, so ignore unknown ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skillkit.model import ReasoningDelta, Retrying, TextDelta, Usage
from skillkit.model.items import Item
from skillkit.sandbox.egress import NetworkRequest
from skillkit.tools.events import (
    CallDeclined,
    CommandBackgrounded,
    CommandFinished,
    CommandOutput,
    CommandStarted,
    FileChange,
    ImageViewed,
    JobResumed,
    McpCallFinished,
    McpCallStarted,
    PatchApplied,
    PlanStep,
    PlanUpdated,
    SkillsSearched,
    ToolEvent,
)

__all__ = [
    "CallDeclined",
    "CallFailed",
    "CommandBackgrounded",
    "CommandFinished",
    "CommandOutput",
    "CommandStarted",
    "Compacted",
    "CompactionStarted",
    "Event",
    "FileChange",
    "ImageViewed",
    "JobResumed",
    "McpCallFinished",
    "McpCallStarted",
    "ModelReplied",
    "NetworkRequest",
    "PatchApplied",
    "PlanStep",
    "PlanUpdated",
    "ReasoningDelta",
    "Retrying",
    "SkillsSearched",
    "TextDelta",
    "TurnEnded",
    "UserMessageAdded",
]

Ending = Literal["answered", "handed_over", "step_limit", "token_limit", "time_limit"]
CompactionCause = Literal["threshold", "overflow", "request", "server"]


@dataclass(frozen=True, kw_only=True)
class ModelReplied:
    """One step's reply is complete; the calls in it run next."""

    text: str
    usage: Usage
    items: Sequence[Item] = ()
    """As the endpoint sent them, with its reasoning summaries and its own web searches."""


@dataclass(frozen=True, kw_only=True)
class UserMessageAdded:
    """What `Agent.steer` queued is now in the conversation, and the next request carries it."""

    text: str


@dataclass(frozen=True, kw_only=True)
class CallFailed:
    """The model asked for something that cannot be done, and has been told so."""

    call_id: str
    tool: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class TurnEnded:
    """The last event of every turn that raises no error."""

    reason: Ending
    answer: str
    steps: int
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class CompactionStarted:
    cause: CompactionCause


@dataclass(frozen=True, kw_only=True)
class Compacted:
    """The conversation has been shortened. The sizes are estimates, in tokens."""

    method: Literal["server", "summary"]
    before: int
    after: int
    usage: Usage


Event = (
    TextDelta
    | ReasoningDelta
    | Retrying
    | ModelReplied
    | UserMessageAdded
    | ToolEvent
    | NetworkRequest
    | CallFailed
    | CompactionStarted
    | Compacted
    | TurnEnded
)
