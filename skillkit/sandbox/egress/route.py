"""Let a container post to one address, with credentials that it never holds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http import HTTPStatus
from secrets import token_hex

import h11

from skillkit.outbound.dialer import Headers, Origin
from skillkit.outbound.errors import DeniedError
from skillkit.outbound.peer import HttpPeer
from skillkit.sandbox.egress.forwarder import Forwarder, Outgoing
from skillkit.sandbox.egress.messages import header
from skillkit.sandbox.egress.policy import NetworkPolicy, NetworkRequest, Secret
from skillkit.sandbox.egress.proxy import LogEntry, Proxy
from skillkit.sandbox.egress.substitution import SecretSubstitution

MAX_BODY_BYTES = 64 << 20
RETRY_AFTER_SECONDS = 10
# The route has its own credentials and its own connection, so a request loses nothing with these.
_REPLACED_HEADERS = (
    *("authorization", "x-api-key", "api-key"),
    *("connection", "expect", "transfer-encoding"),
)


@dataclass(frozen=True, kw_only=True)
class Route:
    path: str
    """This is the one path to which the container may post."""
    origin: Origin
    target: bytes = field(repr=False)
    """Requests go to this path and query at `origin`."""
    headers: Mapping[str, str] = field(repr=False)
    """These are added to each request, even over plain HTTP, since the user chose the address."""
    passed_headers: Collection[str]
    """Only the container's headers that match these patterns are passed on."""
    secrets: Collection[str] = field(repr=False)
    """These are taken out of each reply."""


@dataclass(frozen=True)
class Admission:
    """An admitted request: the body to send, and the callbacks that follow its redacted reply."""

    body: bytes
    on_status: Callable[[int], None]
    on_data: Callable[[bytes], None]


Guard = Callable[[bytes], AbstractAsyncContextManager[Admission]]
"""A guard is given a request's body, and raises `DeniedError` or lasts as long as the reply."""


class RouteProxy(Proxy):
    """A proxy that stands in for one route of one server, at a port of the container."""

    def __init__(
        self,
        route: Route,
        guard: Guard,
        *,
        report: Callable[[NetworkRequest], None],
        on_dropped: Callable[[Sequence[str]], None],
    ) -> None:
        """`on_dropped` is given the names of each request's headers that are not passed on."""
        address = f"{route.origin.host}:{route.origin.port}"
        super().__init__(NetworkPolicy([address]), report=report)
        self.placeholder = f"skillkit-placeholder-{token_hex(12)}"
        self._route = route
        self._guard = guard
        self._on_dropped = on_dropped
        self._origins = [route.origin]
        self._redaction = SecretSubstitution(
            [Secret("KEY", address, value) for value in route.secrets], {"KEY": self.placeholder}
        )

    async def _forward(
        self,
        client: HttpPeer,
        request: h11.Request,
        tunnel: Origin | None,
        forwarder: Forwarder,
        entry: LogEntry,
    ) -> None:
        route, entry.target = self._route, request.target
        if (request.method, request.target.partition(b"?")[0]) != (b"POST", route.path.encode()):
            raise DeniedError(f"only POST {route.path} is passed on to the model's endpoint")
        if not any(self.placeholder.encode() in value for _, value in request.headers):
            raise DeniedError("the request does not have the placeholder for the model's key")
        async with self._guard(await _whole_body(client)) as admitted:
            headers = self._headers(request, len(admitted.body))
            outgoing = Outgoing(route.origin, b"POST", route.target, headers, admitted.body)
            await forwarder.exchange(
                client,
                outgoing,
                self._redaction,
                admitted.on_status,
                admitted.on_data,
                _with_retry_after,
            )

    def _headers(self, request: h11.Request, length: int) -> Headers:
        route = self._route
        ours = {
            **{name.lower(): value for name, value in route.headers.items()},
            "host": route.origin.authority,
            "content-type": "application/json",
            "content-length": str(length),
            "accept-encoding": "identity",  # A compressed reply would hide a secret.
        }
        headers = {name.encode(): value.encode() for name, value in ours.items()}
        dropped = []
        for name, value in request.headers:
            if not any(fnmatchcase(name.decode(), each) for each in route.passed_headers):
                dropped.append(name.decode())
            elif name not in headers:
                headers[name] = value
            elif name.endswith(b"-beta"):  # The body needs the program's betas, beside the user's.
                headers[name] += b"," + value
        self._on_dropped([name for name in dropped if name not in (*ours, *_REPLACED_HEADERS)])
        return list(headers.items())


def _with_retry_after(head: h11.Response) -> h11.Response:
    """Give a rate limit a time to wait if it has none, since Codex would give up at once."""
    if head.status_code != HTTPStatus.TOO_MANY_REQUESTS or header(head, b"retry-after"):
        return head
    headers = [*head.headers, (b"retry-after", b"%d" % RETRY_AFTER_SECONDS)]
    return h11.Response(status_code=head.status_code, headers=headers, reason=head.reason)


async def _whole_body(client: HttpPeer) -> bytes:
    if client.http.they_are_waiting_for_100_continue:
        await client.send(h11.InformationalResponse(status_code=100, headers=[]))
    body = bytearray()
    async for chunk in client.body():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise DeniedError(f"the request is larger than {MAX_BODY_BYTES >> 20} MiB")
    return bytes(body)
