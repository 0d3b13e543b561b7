"""Forward one client's allowed requests to their servers, and the replies back."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

import h11

from skillkit.outbound.dialer import Dialer, Headers, Origin, Upstream
from skillkit.outbound.errors import OutboundError
from skillkit.outbound.peer import PEER_ERRORS, HttpPeer
from skillkit.sandbox.egress.messages import decoded, incoming_head, outgoing_headers
from skillkit.sandbox.egress.substitution import SecretSubstitution

_WITHOUT_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)


class Outgoing(NamedTuple):
    origin: Origin
    method: bytes
    target: bytes
    headers: Headers
    body: bytes | None = None
    """Without this, the client's own body is passed on as it comes."""


class Forwarder:
    """A forwarder keeps the last server's connection open for the client's next request."""

    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._upstream: Upstream | None = None

    async def forward(
        self,
        client: HttpPeer,
        request: h11.Request,
        origin: Origin,
        target: bytes,
        secrets: SecretSubstitution,
        on_status: Callable[[int], None],
    ) -> None:
        """Forward one request. `OutboundError` is raised only before the reply has begun."""
        target = secrets.into_target(target) if origin.tls else target
        headers = outgoing_headers(request, origin, secrets)
        await self.exchange(
            client, Outgoing(origin, request.method, target, headers), secrets, on_status
        )

    async def exchange(
        self,
        client: HttpPeer,
        request: Outgoing,
        secrets: SecretSubstitution,
        on_status: Callable[[int], None],
        on_data: Callable[[bytes], None] = lambda _: None,
        edit_head: Callable[[h11.Response], h11.Response] = lambda head: head,
    ) -> None:
        """Send `request` as it is, and give `client` the reply with `secrets` redacted."""
        origin = request.origin
        upstream, reused = await self._upstream_for(origin)
        server = upstream.peer
        head = upstream.request(request.method, request.target, request.headers)
        if client.http.they_are_waiting_for_100_continue:
            await client.send(h11.InformationalResponse(status_code=100, headers=[]))
        # A server may answer before it has read the body.
        upload = asyncio.create_task(_upload(client, server, head, request.body))
        try:
            try:
                response = await server.response()
            except PEER_ERRORS:
                # Clients retry when a kept connection closes, but not after a 502.
                if reused or client.reader.at_eof():
                    raise
                raise OutboundError(f"{origin.authority} sent no valid reply") from None
            has_body = request.method != b"HEAD" and response.status_code not in _WITHOUT_BODY
            rewritten = bool(secrets) and has_body
            body = decoded(response, server.body()) if rewritten else server.body()
            redactor = secrets.redactor()
            on_status(response.status_code)
            await client.send(edit_head(incoming_head(response, redactor, rewritten=rewritten)))
            async for chunk in body:
                on_data(redacted := redactor.feed(chunk))
                await client.send_data(redacted)
            on_data(redacted := redactor.finish())
            await client.send_data(redacted)
            await client.send(h11.EndOfMessage())
        finally:
            upload.cancel()
            await asyncio.wait([upload])
        if not server.recycle():
            self.close()

    def close(self) -> None:
        if self._upstream:
            self._upstream.peer.abort()
            self._upstream = None

    async def _upstream_for(self, origin: Origin) -> tuple[Upstream, bool]:
        kept = self._upstream
        if kept and kept.origin == origin and not kept.peer.reader.at_eof():
            return kept, True
        self.close()
        self._upstream = await self._dialer.connect(origin)
        return self._upstream, False


async def _upload(
    client: HttpPeer, server: HttpPeer, head: h11.Request, body: bytes | None
) -> None:
    """Pass the request on, then hang up on the server if the client stops waiting.

    The whole request is read even if the server stops listening, since its reply will say why.
    """
    try:
        with suppress(*PEER_ERRORS):
            await server.send(head)
            await server.send_data(body or b"")
        if body is None:
            async for chunk in client.body():
                with suppress(*PEER_ERRORS):
                    await server.send_data(chunk)
        with suppress(*PEER_ERRORS):
            await server.send(h11.EndOfMessage())
        client_left = await client.wait_for_hangup()
    except PEER_ERRORS:
        client_left = True
    if client_left:
        server.abort()
