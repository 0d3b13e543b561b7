"""A container's way out, and the record of what went through it."""

from collections import deque
from typing import TypeVar

from skillkit.sandbox import Sandbox
from skillkit.sandbox.egress import NetworkPolicy, NetworkRequest

T = TypeVar("T")

# A job can make requests while no turn is there to report them.
REQUESTS_KEPT = 10_000


class Network:
    def __init__(self, sandbox: Sandbox) -> None:
        self.policy = NetworkPolicy()
        self._sandbox = sandbox
        self._unreported: deque[NetworkRequest] = deque(maxlen=REQUESTS_KEPT)
        self._denials: deque[str] = deque(maxlen=REQUESTS_KEPT)

    async def open(self, policy: NetworkPolicy) -> None:
        """Give `policy` to the commands that start from now on. An empty one starts no proxy."""
        self.policy = policy
        if policy:
            from skillkit.sandbox.egress.attach import attach
            from skillkit.sandbox.egress.proxy import Proxy

            await attach(self._sandbox, Proxy(policy, report=self._record))

    async def allow(self, host: str) -> None:
        await self.open(NetworkPolicy([*self.policy.allowed, host], self.policy.secrets))

    def take_requests(self) -> list[NetworkRequest]:
        return _take(self._unreported)

    def take_denials(self) -> list[str]:
        """For the model, since most programs hide the body of a proxy's refusal."""
        return _take(self._denials)

    def record_index_request(self, request: NetworkRequest) -> None:
        """pip hides why an index failed, so the model is told that too."""
        self._record(request)
        if request.allowed and request.reason:
            self._denials.append(f"package index failed: {request.reason}")

    def _record(self, request: NetworkRequest) -> None:
        self._unreported.append(request)
        if not request.allowed:
            self._denials.append(f"network denied {request.host}:{request.port}: {request.reason}")


def _take(waiting: deque[T]) -> list[T]:
    taken = list(waiting)
    waiting.clear()
    return taken
