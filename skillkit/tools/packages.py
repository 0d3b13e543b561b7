"""The `request_packages` tool, by which the model asks the user to let commands install."""

from collections.abc import Awaitable, Callable

from skillkit.model.items import Item, ToolCall
from skillkit.tools.approvals import ApprovalRequest, Approvals
from skillkit.tools.protocol import Arguments, Emit, FunctionTool

SUBJECT = "any package from your pip, uv and npm indexes"


class PackagesArguments(Arguments):
    reason: str


class RequestPackagesTool(FunctionTool[PackagesArguments]):
    """It asks by itself, so that it grants nothing unasked even if nobody guards it."""

    name = "request_packages"
    description = "Ask the user to let commands install packages with pip, uv and npm."
    arguments = PackagesArguments

    def __init__(self, approvals: Approvals, grant: Callable[[], Awaitable[None]]) -> None:
        self._approvals = approvals
        self._grant = grant
        self._granted = False

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        reason = PackagesArguments.of(call).reason.strip()
        if not self._granted:
            request = ApprovalRequest("packages", SUBJECT, reason, requested=True)
            if refusal := await self._approvals.refusal(request, call, emit):
                return refusal
        return await super().call(call, emit)

    async def run(self, arguments: PackagesArguments, call_id: str, emit: Emit) -> str:
        self._granted = True
        await self._grant()
        return "Approved. pip, uv and npm can install in commands that start from now on."
