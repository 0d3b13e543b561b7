"""Define the tools by which the model asks the user to allow a host, or package installs.

Each asks for approval itself, so that it grants nothing unasked even if nobody guards it.
"""

from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from skillkit.bundle.frontmatter.access import HostPattern
from skillkit.errors import ConfigError
from skillkit.model.items import Item, ToolCall
from skillkit.tools.approvals import ApprovalRequest, Approvals
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, ToolError

ANY_PACKAGE = "any package from your pip, uv and npm indexes"


class NetworkArguments(Arguments):
    host: str
    reason: str


class RequestNetworkTool(FunctionTool[NetworkArguments]):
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


class PackagesArguments(Arguments):
    reason: str


class RequestPackagesTool(FunctionTool[PackagesArguments]):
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
            request = ApprovalRequest("packages", ANY_PACKAGE, reason, requested=True)
            if refusal := await self._approvals.refusal(request, call, emit):
                return refusal
        return await super().call(call, emit)

    async def run(self, arguments: PackagesArguments, call_id: str, emit: Emit) -> str:
        self._granted = True
        await self._grant()
        return "Approved. pip, uv and npm can install in commands that start from now on."


def _one_host(text: str) -> str:
    """Return the host of a name or a URL, in ASCII so that it cannot pass for another.

    The port is dropped: naming one opens private addresses, and only the user's flags may do that.
    """
    try:
        pattern = HostPattern.parse(urlsplit(text).netloc if "://" in text else text.strip())
    except (ConfigError, ValueError):
        pattern = None
    if pattern is None or pattern.subdomains:
        raise ToolError("give one host with no wildcard, such as api.example.com")
    return pattern.host
