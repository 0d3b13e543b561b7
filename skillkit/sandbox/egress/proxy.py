"""Check each request from a container against its policy, forward it and report it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from secrets import token_bytes

import h11

from skillkit.outbound.addresses import LOOPBACK_HOSTS, Resolver, is_loopback, system_resolver
from skillkit.outbound.dialer import Dialer, Origin
from skillkit.outbound.errors import DeniedError, OutboundError
from skillkit.outbound.peer import PEER_ERRORS, HttpPeer
from skillkit.sandbox.egress.authority import CertificateAuthority, derive
from skillkit.sandbox.egress.forwarder import Forwarder
from skillkit.sandbox.egress.messages import check_request, destination, header
from skillkit.sandbox.egress.policy import NetworkPolicy, NetworkRequest
from skillkit.sandbox.egress.substitution import SecretSubstitution
from skillkit.sandbox.transport.channels import FixedPortHandler

_MAX_LOGGED_METHOD = 20
_MAX_LOGGED_PATH = 200
_DISCARD_SECONDS = 5


class Proxy:
    """A proxy serves one container. It terminates TLS, so that it can check every request."""

    def __init__(
        self,
        policy: NetworkPolicy,
        *,
        report: Callable[[NetworkRequest], None],
        resolver: Resolver = system_resolver,
        seed: bytes | None = None,
    ) -> None:
        """Proxies of one `seed` have the same CA and placeholders, so one can replace another."""
        seed = seed or token_bytes()
        self.policy = policy
        self.placeholders: Mapping[str, str] = {
            name: f"skillkit-placeholder-{derive(seed, f'placeholder {name}')[:12].hex()}"
            for name in (secret.name for secret in policy.secrets)
        }
        self._report = report
        self._resolver = resolver
        self._authority = CertificateAuthority(seed)
        self._dialer = Dialer(policy, resolver)
        self._origins: Sequence[Origin] = ()

    def ca_bundle(self) -> bytes:
        """Return the one certificate that the container needs to trust, as PEM."""
        return self._authority.certificate

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answer one connection's requests, then close it."""
        with closing(writer), suppress(*PEER_ERRORS):
            await self._serve_requests(HttpPeer(h11.SERVER, reader, writer), self._origins)

    def share_loopback(self) -> None:
        """Allow all of the host's loopback, which unsandboxed commands can reach in any case."""
        self.policy = _SharedLoopbackPolicy(self.policy.allowed, self.policy.secrets)
        self._dialer = Dialer(self.policy, self._resolver)

    def host_port_handler(self, port: int) -> FixedPortHandler:
        """Return a handler that stands in for an allowed port of the host's loopback."""
        tls = self._authority.server_context(*LOOPBACK_HOSTS)
        return FixedPortHandler(port, partial(self._serve_host_port, port), tls)

    async def _serve_host_port(
        self, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        """Serve a client that connected to a forwarded port as if it were the server itself."""
        tls = writer.get_extra_info("ssl_object") is not None
        hosts = [host for host in LOOPBACK_HOSTS if self.policy.allows_private(host, port)]
        client = HttpPeer(h11.SERVER, reader, writer)
        with closing(writer), suppress(*PEER_ERRORS):
            await self._serve_requests(client, [Origin(host, port, tls) for host in hosts])

    async def _serve_requests(self, client: HttpPeer, origins: Sequence[Origin]) -> bool:
        """Answer the requests on a connection, and return whether there were any.

        `origins` are the names of the one server that a tunnel or a forwarded port leads to.
        With none, each request names its own server, or opens a tunnel.
        """
        by_authority = {origin.authority.encode(): origin for origin in origins}
        default = next(iter(origins), None)
        request = first = await self._next_request(client, default)
        with closing(Forwarder(self._dialer)) as forwarder:
            while request and (origins or request.method != b"CONNECT"):
                origin = by_authority.get(header(request, b"host"), default)
                await self._answer(client, request, origin, forwarder)
                request = await self._next_request(client, default) if client.recycle() else None
        if request:
            await self._serve_tunnel(client, request)
        return first is not None

    async def _serve_tunnel(self, client: HttpPeer, connect: h11.Request) -> None:
        entry = LogEntry(self._report, connect.method)
        try:
            origin = entry.origin = Origin.parse(connect.target, tls=True)
        except DeniedError as denial:
            await _refuse(client, entry, denial)
            return
        try:
            await client.discard_body()
            # Even a host that will be denied gets this far, since clients show the body of a
            # refused request but not of a refused tunnel. Nothing is resolved or sent yet.
            context = self._authority.server_context(origin.host)
            # No waiting between these two, or the handshake's start could be read as HTTP.
            client.write(h11.Response(status_code=200, headers=[], reason="OK"))
            await client.writer.start_tls(context)
        except PEER_ERRORS:
            reason = "the client must speak HTTPS and trust the certificate in $SSL_CERT_FILE"
            entry.close(None, self._denial(origin) or DeniedError(reason))
            return
        client = HttpPeer(h11.SERVER, client.reader, client.writer)
        if not await self._serve_requests(client, [origin]):
            entry.close(None, self._denial(origin))

    async def _next_request(self, client: HttpPeer, tunnel: Origin | None) -> h11.Request | None:
        try:
            event = await client.receive()
        except h11.RemoteProtocolError:
            entry = LogEntry(self._report, b"", tunnel)
            await _refuse(client, entry, DeniedError("the request is not valid HTTP/1.1"))
            return None
        except OSError:
            return None
        return event if isinstance(event, h11.Request) else None

    async def _answer(
        self, client: HttpPeer, request: h11.Request, tunnel: Origin | None, forwarder: Forwarder
    ) -> None:
        entry = LogEntry(self._report, request.method)
        try:
            await self._forward(client, request, tunnel, forwarder, entry)
        except OutboundError as error:
            await _refuse(client, entry, error)
        finally:
            entry.close(None, OutboundError("the connection ended before a reply"))

    async def _forward(
        self,
        client: HttpPeer,
        request: h11.Request,
        tunnel: Origin | None,
        forwarder: Forwarder,
        entry: "LogEntry",
    ) -> None:
        origin, target = destination(request, tunnel)
        entry.origin, entry.target = origin, target
        if denial := self._denial(origin):
            raise denial
        check_request(request, origin, target)
        secrets = self.policy.secrets_for(origin.host, origin.port)
        substitution = SecretSubstitution(secrets, self.placeholders)
        await forwarder.forward(client, request, origin, target, substitution, entry.close)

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
class LogEntry:
    """An entry reports a request once, when its outcome is first known."""

    report: Callable[[NetworkRequest], None]
    method: bytes
    origin: Origin | None = None
    target: bytes = b""
    closed: bool = False

    def close(self, status: int | None, error: OutboundError | None = None) -> None:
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


async def _refuse(client: HttpPeer, entry: LogEntry, error: OutboundError) -> None:
    entry.close(error.status.value, error)
    http = client.http
    if http.their_state is h11.SEND_BODY and not http.client_is_waiting_for_100_continue:
        # A client that is cut off while it sends never reads the reason.
        with suppress(*PEER_ERRORS):
            async with asyncio.timeout(_DISCARD_SECONDS):
                await client.discard_body()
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
