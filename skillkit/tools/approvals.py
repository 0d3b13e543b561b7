"""Which calls wait for the user's yes, and what the model hears when they do not get it."""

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
    """All that a yes lets through: the command, the input, the tool's call, the host or the
    packages."""
    reason: str = ""
    requested: bool = False
    """Whether the model itself wants the user asked."""


Ask = Callable[[ApprovalRequest], Awaitable[bool]]


class Supervised(ABC):
    """A tool with calls that the user may want to see first."""

    @abstractmethod
    def approval_request(self, call: ToolCall) -> ApprovalRequest | None:
        """What to ask about `call`, if anything. Raises `ToolError` if it could not run anyway."""


class Approvals:
    """Puts questions to `ask`, one at a time and in order. Without it, the answer is no."""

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
        """Whether a question would reach the user."""
        return self.mode != "never" and self._ask is not None

    def guard(self, tool: Tool) -> Tool:
        """`tool`, held back wherever the mode calls for approval. Its definition is the same."""
        return _Guarded(tool, self)

    async def refusal(self, request: ApprovalRequest, call: ToolCall, emit: Emit) -> Item | None:
        """The result to give `call` in place of carrying it out; None if it may go ahead."""
        reason = await self._objection(request)
        if reason is None:
            return None
        await emit(
            CallDeclined(
                call_id=call.call_id, tool=call.name, subject=request.subject, reason=reason
            )
        )
        return output_for(call, f"Declined: {reason}. Nothing was done. {ADVICE}")

    async def _objection(self, request: ApprovalRequest) -> str | None:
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
class _Guarded:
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
