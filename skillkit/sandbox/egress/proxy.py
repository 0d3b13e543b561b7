"""The proxy: judges each request from a container, and reports it."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from secrets import token_hex

import h11

from skillkit.sandbox.channels import FixedPortHandler
from skillkit.sandbox.egress.addresses import LOOPBACK_HOSTS, Resolver, is_loopback, system_resolver
from skillkit.sandbox.egress.authority import Authority
from skillkit.sandbox.egress.dialer import Dialer
from skillkit.sandbox.egress.messages import Origin, check_request, destination, header
from skillkit.sandbox.egress.peer import BROKEN, Peer
from skillkit.sandbox.egress.policy import NetworkPolicy, NetworkRequest
from skillkit.sandbox.egress.refusals import DeniedError, ProxyError
from skillkit.sandbox.egress.relay import Relay
from skillkit.sandbox.egress.substitution import Substitution

_MAX_LOGGED_METHOD = 20
_MAX_LOGGED_PATH = 200
_DISCARD_SECONDS = 5


class Proxy:
    """Serves one container. It ends TLS itself, so it sees and judges every request."""

    def __init__(
        self,
        policy: NetworkPolicy,
        *,
        report: Callable[[NetworkRequest], None],
        resolver: Resolver = system_resolver,
    ) -> None:
        self.policy = policy
        self.placeholders: Mapping[str, str] = {
            secret.name: f"skillkit-placeholder-{token_hex(12)}" for secret in policy.secrets
        }
        self._report = report
        self._resolver = resolver
        self._authority = Authority()
        self._dialer = Dialer(policy, resolver)

    def ca_bundle(self) -> bytes:
        """The one certificate that the container needs to trust, as PEM."""
        return self._authority.certificate

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer one connection's requests, then close it."""
        client = Peer(h11.SERVER, reader, writer)
        with closing(writer), closing(Relay(self._dialer)) as relay, suppress(*BROKEN):
            while request := await self._next_request(client, None):
                if request.method == b"CONNECT":
                    await self._serve_tunnel(client, request, relay)
                    return
                await self._answer(client, request, None, relay)
                if not client.recycle():
                    return

    def share_loopback(self) -> None:
        """Allow all of the host's loopback, for commands that run on the host and so have it."""
        self.policy = _SharedLoopbackPolicy(self.policy.allowed, self.policy.secrets)
        self._dialer = Dialer(self.policy, self._resolver)

    def host_port_handler(self, port: int) -> FixedPortHandler:
        """Return a handler that stands in for an allowed port of the host's loopback."""
        tls = self._authority.server_context(*LOOPBACK_HOSTS)
        return FixedPortHandler(port, partial(self._serve_host_port, port), tls)

    async def _serve_host_port(
        self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Answer a client that takes the proxy for the server, under any loopback name."""
        tls = writer.get_extra_info("ssl_object") is not None
        allowed = [
            Origin(h, port, tls) for h in LOOPBACK_HOSTS if self.policy.allows_private(h, port)
        ]
        by_authority = {origin.authority.encode(): origin for origin in allowed}
        client = Peer(h11.SERVER, reader, writer)
        with closing(writer), closing(Relay(self._dialer)) as relay, suppress(*BROKEN):
            while request := await self._next_request(client, allowed[0]):
                origin = by_authority.get(header(request, b"host"), allowed[0])
                await self._answer(client, request, origin, relay)
                if not client.recycle():
                    return

    async def _serve_tunnel(self, client: Peer, connect: h11.Request, relay: Relay) -> None:
        entry = _Entry(self._report, connect.method)
        try:
            origin = entry.origin = Origin.parse(connect.target, tls=True)
        except DeniedError as denial:
            await _refuse(client, entry, denial)
            return
        try:
            async for _ in client.body():
                pass
            # Even a host that will be denied gets this far, since clients show the body of a
            # refused request but not of a refused tunnel. Nothing is resolved or sent yet.
            context = self._authority.server_context(origin.host)
            # No waiting between these two, or the handshake's start could be read as HTTP.
            client.write(h11.Response(status_code=200, headers=[], reason="OK"))
            await client.writer.start_tls(context)
        except BROKEN:
            reason = "the client must speak HTTPS and trust the certificate in $SSL_CERT_FILE"
            entry.close(None, self._denial(origin) or DeniedError(reason))
            return
        client = Peer(h11.SERVER, client.reader, client.writer)
        request = await self._next_request(client, origin)
        if request is None:
            entry.close(None, self._denial(origin))
        while request:
            await self._answer(client, request, origin, relay)
            request = await self._next_request(client, origin) if client.recycle() else None

    async def _next_request(self, client: Peer, tunnel: Origin | None) -> h11.Request | None:
        try:
            event = await client.receive()
        except h11.RemoteProtocolError:
            entry = _Entry(self._report, b"", tunnel)
            await _refuse(client, entry, DeniedError("the request is not valid HTTP/1.1"))
            return None
        except OSError:
            return None
        return event if isinstance(event, h11.Request) else None

    async def _answer(
        self, client: Peer, request: h11.Request, tunnel: Origin | None, relay: Relay
    ) -> None:
        entry = _Entry(self._report, request.method)
        try:
            origin, target = destination(request, tunnel)
            entry.origin, entry.target = origin, target
            if denial := self._denial(origin):
                raise denial
            check_request(request, origin, target)
            secrets = self.policy.secrets_for(origin.host, origin.port)
            substitution = Substitution(secrets, self.placeholders)
            await relay.forward(client, request, origin, target, substitution, entry.close)
        except ProxyError as error:
            await _refuse(client, entry, error)
        finally:
            entry.close(None, ProxyError("the connection ended before a reply"))

    def _denial(self, origin: Origin) -> DeniedError | None:
        if is_loopback(origin.host) and not self.policy.allows_private(origin.host, origin.port):
            # Advice to allow it would open a port of the host that nobody asked for.
            return DeniedError(
                f"{origin.authority} is in the container itself; "
                "connect to it without the proxy, as curl --noproxy '*' does"
            )
        if self.policy.allows(origin.host, origin.port):
            return None
        return DeniedError(
            f"{origin.authority} is not an allowed domain; "
            f"the user can allow it with --allow-domain {origin.authority}"
        )


class _SharedLoopbackPolicy(NetworkPolicy):
    def allows(self, host: str, port: int) -> bool:
        return host in LOOPBACK_HOSTS or super().allows(host, port)

    def allows_private(self, host: str, port: int) -> bool:
        return host in LOOPBACK_HOSTS or super().allows_private(host, port)


@dataclass
class _Entry:
    """A request's place in the log, written once: when its outcome is first known."""

    report: Callable[[NetworkRequest], None]
    method: bytes
    origin: Origin | None = None
    target: bytes = b""
    closed: bool = False

    def close(self, status: int | None, error: ProxyError | None = None) -> None:
        if self.closed:
            return
        self.closed = True
        # h11 admits only printable ASCII to a method and a target.
        path = self.target.partition(b"?")[0] if self.target.startswith(b"/") else b""
        self.report(
            NetworkRequest(
                method=self.method[:_MAX_LOGGED_METHOD].decode(),
                host=self.origin.host if self.origin else "",
                port=self.origin.port if self.origin else 0,
                path=path[:_MAX_LOGGED_PATH].decode(),
                allowed=not isinstance(error, DeniedError),
                reason=str(error or ""),
                status=status,
            )
        )


async def _refuse(client: Peer, entry: _Entry, error: ProxyError) -> None:
    entry.close(error.status.value, error)
    if (
        client.http.their_state is h11.SEND_BODY
        and not client.http.client_is_waiting_for_100_continue
    ):
        # A client that is cut off while it sends never reads the reason.
        with suppress(*BROKEN):
            async with asyncio.timeout(_DISCARD_SECONDS):
                async for _ in client.body():
                    pass
    message = f"skillkit proxy: {error}"
    body = f"{message}\n".encode()
    headers = [
        ("Content-Type", "text/plain; charset=utf-8"),
        ("Content-Length", str(len(body))),
        ("Connection", "close"),
    ]
    # Python's clients show the reason phrase in their errors; curl and git show the body.
    await client.send(h11.Response(status_code=error.status, headers=headers, reason=message))
    await client.send_data(b"" if entry.method == b"HEAD" else body)
    await client.send(h11.EndOfMessage())
