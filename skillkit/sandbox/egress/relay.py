"""Carrying one client's allowed requests to their servers, and the replies back."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus

import h11

from skillkit.sandbox.egress.dialer import Dialer, Link
from skillkit.sandbox.egress.messages import Origin, decoded, incoming_head, outgoing_headers
from skillkit.sandbox.egress.peer import BROKEN, Peer
from skillkit.sandbox.egress.refusals import ProxyError
from skillkit.sandbox.egress.substitution import Substitution

_WITHOUT_BODY = (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED)


class Relay:
    """Keeps the last server's connection for the client's next request."""

    def __init__(self, dialer: Dialer) -> None:
        self._dialer = dialer
        self._link: Link | None = None

    async def forward(
        self,
        client: Peer,
        request: h11.Request,
        origin: Origin,
        target: bytes,
        secrets: Substitution,
        on_status: Callable[[int], None],
    ) -> None:
        """Raises ProxyError only while the client can still be told."""
        link, reused = await self._link_to(origin)
        server = link.peer
        target = secrets.into_target(target) if origin.tls else target
        head = link.request(request.method, target, outgoing_headers(request, origin, secrets))
        if client.http.they_are_waiting_for_100_continue:
            await client.send(h11.InformationalResponse(status_code=100, headers=[]))
        # A server may answer before it has read the body.
        upload = asyncio.create_task(_upload(client, server, head))
        try:
            try:
                response = await server.response()
            except BROKEN:
                # Clients retry when a kept connection closes, but not after a 502.
                if reused or client.reader.at_eof():
                    raise
                raise ProxyError(f"{origin.authority} sent no valid reply") from None
            has_body = request.method != b"HEAD" and response.status_code not in _WITHOUT_BODY
            rewritten = bool(secrets) and has_body
            body = decoded(response, server.body()) if rewritten else server.body()
            scrubber = secrets.scrubber()
            on_status(response.status_code)
            await client.send(incoming_head(response, scrubber, rewritten=rewritten))
            async for chunk in body:
                await client.send_data(scrubber.feed(chunk))
            await client.send_data(scrubber.finish())
            await client.send(h11.EndOfMessage())
        finally:
            upload.cancel()
            await asyncio.wait([upload])
        if not server.recycle():
            self.close()

    def close(self) -> None:
        if self._link:
            self._link.peer.abort()
            self._link = None

    async def _link_to(self, origin: Origin) -> tuple[Link, bool]:
        if self._link and self._link.origin == origin and not self._link.peer.reader.at_eof():
            return self._link, True
        self.close()
        self._link = await self._dialer.connect(origin)
        return self._link, False


async def _upload(client: Peer, server: Peer, head: h11.Request) -> None:
    """Pass the request on, then hang up on the server if the client stops waiting.

    The whole request is read even if the server stops listening, since its reply will say why.
    """
    try:
        with suppress(*BROKEN):
            await server.send(head)
        async for chunk in client.body():
            with suppress(*BROKEN):
                await server.send_data(chunk)
        with suppress(*BROKEN):
            await server.send(h11.EndOfMessage())
        client_left = await client.has_left()
    except BROKEN:
        client_left = True
    if client_left:
        server.abort()
