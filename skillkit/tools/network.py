"""The `request_network` tool, by which the model asks the user to allow one more host."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from skillkit.bundle.frontmatter.access import HostPattern
from skillkit.errors import ConfigError
from skillkit.model.items import Item, ToolCall
from skillkit.tools.approvals import ApprovalRequest, Approvals
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, ToolError


class NetworkArguments(Arguments):
    host: str
    reason: str


class RequestNetworkTool(FunctionTool[NetworkArguments]):
    """It asks by itself, so that it grants nothing unasked even if nobody guards it."""

    name = "request_network"
    description = "Ask the user to let commands reach one more host."
    arguments = NetworkArguments

    def __init__(self, approvals: Approvals, grant: Callable[[str], Awaitable[None]]) -> None:
        self._approvals = approvals
        self._grant = grant
        self._granted: set[str] = set()

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        arguments = NetworkArguments.of(call)
        host = _one_host(arguments.host)
        if host not in self._granted:
            request = ApprovalRequest("network", host, arguments.reason.strip(), requested=True)
            if refusal := await self._approvals.refusal(request, call, emit):
                return refusal
        return await super().call(call, emit)

    async def run(self, arguments: NetworkArguments, call_id: str, emit: Emit) -> str:
        host = _one_host(arguments.host)
        if host not in self._granted:
            await self._grant(host)
            self._granted.add(host)
        return f"Approved. Commands that start from now on can reach {host} if it is public."


def _one_host(text: str) -> str:
    """The host that a name or URL stands for, in ASCII so that it cannot pass for another.

    The port is dropped: naming one opens private addresses, and only the user's flags may do that.
    """
    try:
        pattern = HostPattern.parse(urlsplit(text).netloc if "://" in text else text.strip())
    except (ConfigError, ValueError):
        pattern = None
    if pattern is None or pattern.subdomains:
        raise ToolError("give one host with no wildcard, such as api.example.com")
    return pattern.host
