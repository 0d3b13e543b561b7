"""Defines the events that a run reports. Later releases may add kinds, so ignore unknown ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skillkit.model import ReasoningDelta as ReasoningDelta
from skillkit.model import Retrying as Retrying
from skillkit.model import TextDelta as TextDelta
from skillkit.model import Usage
from skillkit.model.items import Item
from skillkit.sandbox.egress import NetworkRequest as NetworkRequest
from skillkit.tools.events import CallDeclined as CallDeclined
from skillkit.tools.events import CommandBackgrounded as CommandBackgrounded
from skillkit.tools.events import CommandFinished as CommandFinished
from skillkit.tools.events import CommandOutput as CommandOutput
from skillkit.tools.events import CommandStarted as CommandStarted
from skillkit.tools.events import FileChange as FileChange
from skillkit.tools.events import ImageViewed as ImageViewed
from skillkit.tools.events import JobResumed as JobResumed
from skillkit.tools.events import McpCallFinished as McpCallFinished
from skillkit.tools.events import McpCallStarted as McpCallStarted
from skillkit.tools.events import PatchApplied as PatchApplied
from skillkit.tools.events import PlanStep as PlanStep
from skillkit.tools.events import PlanUpdated as PlanUpdated
from skillkit.tools.events import SkillsSearched as SkillsSearched
from skillkit.tools.events import ToolEvent

Ending = Literal["answered", "handed_over", "step_limit", "token_limit", "time_limit"]
CompactionCause = Literal["threshold", "overflow", "request", "server"]


@dataclass(frozen=True, kw_only=True)
class ModelReplied:
    """One step's reply is complete; the calls in it run next."""

    text: str
    usage: Usage
    items: Sequence[Item] = ()
    """The items as the endpoint sent them, with its reasoning summaries and web searches."""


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
