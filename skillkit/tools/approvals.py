"""Decide which calls need the user's approval, and tell the model when one is declined."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from skillkit.errors import ConfigError
from skillkit.model.items import Item, ToolCall, output_for
from skillkit.tools.events import CallDeclined
from skillkit.tools.protocol import Emit, Tool

ApprovalMode = Literal["never", "on-request", "always"]
APPROVAL_MODES: tuple[ApprovalMode, ...] = get_args(ApprovalMode)
MCP_PREFIX = "mcp__"

SWITCHED_OFF = "this call asks for approval, and approvals are switched off"
NOBODY_TO_ASK = "this call needs approval, and there is nobody to ask"
SAID_NO = "the user said no"
ADVICE = "Do not work around this. Go on without it, or say in your answer what you need."


@dataclass(frozen=True)
class ApprovalRequest:
    """A question for the user. `subject` and `reason` hold the model's text, unescaped."""

    kind: Literal["command", "input", "tool", "network", "packages"]
    subject: str
    """This is all that approval allows: the command, input, tool call, host or packages."""
    reason: str = ""
    requested: bool = False
    """This says whether the model itself wants the user to be asked."""


Ask = Callable[[ApprovalRequest], Awaitable[bool]]


class Supervised(ABC):
    """A tool derives from this if the user may want to approve some of its calls."""

    @abstractmethod
    def approval_request(self, call: ToolCall) -> ApprovalRequest | None:
        """Return what to ask about `call`, if anything. Raise `ToolError` if it cannot run."""


class Approvals:
    """Passes questions to `ask`, one at a time and in order. Without it, the answer is no."""

    def __init__(self, mode: ApprovalMode, ask: Ask | None = None) -> None:
        if mode not in APPROVAL_MODES:
            raise ConfigError(
                f"there is no approval mode called {mode!r}",
                hint=f"Use one of: {', '.join(APPROVAL_MODES)}.",
            )
        self.mode = mode
        self._ask = ask
        self._asking = asyncio.Lock()

    @property
    def can_ask(self) -> bool:
        """Return whether a question would reach the user."""
        return self.mode != "never" and self._ask is not None

    def guard(self, tool: Tool) -> Tool:
        """Return `tool`, wrapped so that it waits for approval wherever the mode calls for it."""
        return _GuardedTool(tool, self)

    async def refusal(self, request: ApprovalRequest, call: ToolCall, emit: Emit) -> Item | None:
        """Ask if need be. Return the result for a declined `call`, or None if it may go ahead."""
        reason = await self._decline_reason(request)
        if reason is None:
            return None
        await emit(
            CallDeclined(
                call_id=call.call_id, tool=call.name, subject=request.subject, reason=reason
            )
        )
        return output_for(call, f"Declined: {reason}. Nothing was done. {ADVICE}")

    async def _decline_reason(self, request: ApprovalRequest) -> str | None:
        if self.mode != "always" and not request.requested:
            return None
        if self.mode == "never":
            return SWITCHED_OFF
        if self._ask is None:
            return NOBODY_TO_ASK
        async with self._asking:
            # Only True: the text "no" from a careless callback would pass a test for truth.
            return None if await self._ask(request) is True else SAID_NO


@dataclass(frozen=True)
class _GuardedTool:
    tool: Tool
    approvals: Approvals

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def definition(self) -> Mapping[str, Any]:
        return self.tool.definition

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        request = self._request(call)
        if request and (refusal := await self.approvals.refusal(request, call, emit)):
            return refusal
        return await self.tool.call(call, emit)

    def _request(self, call: ToolCall) -> ApprovalRequest | None:
        if isinstance(self.tool, Supervised):
            return self.tool.approval_request(call)
        if self.name.startswith(MCP_PREFIX):
            subject = f"{self.name} {call.arguments}"
            return ApprovalRequest("tool", subject, "It runs outside the sandbox.")
        return None
