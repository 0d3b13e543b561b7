"""Sends a response over HTTP, streamed or whole, and stops the work if the client goes away."""

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from skillkit.gateway.responses.output import EventPublisher

# A command can be silent for longer than a proxy or the SDK will wait.
KEEP_ALIVE_SECONDS = 15

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]


class CancellableResponse(Response):
    """Sends nothing before the first event, so until then `work` can raise an HTTP error."""

    def __init__(
        self, work: Callable[[EventPublisher], Awaitable[Mapping[str, Any]]], *, stream: bool
    ) -> None:
        super().__init__()
        self._work = work
        self._stream = stream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        events = _EventStream(send)
        work = asyncio.ensure_future(self._work(events.publish if self._stream else _drop))
        watcher = asyncio.create_task(_until_disconnect(receive))
        try:
            while not (work.done() or watcher.done()):
                ended, _ = await asyncio.wait(
                    (work, watcher), timeout=KEEP_ALIVE_SECONDS, return_when="FIRST_COMPLETED"
                )
                if not ended:
                    await events.keep_alive()
        finally:
            abandoned = work.cancel()
            watcher.cancel()
            await asyncio.gather(work, watcher, return_exceptions=True)
        if abandoned:
            return
        response = work.result()
        if self._stream:
            await send({"type": "http.response.body", "body": b""})
        else:
            whole = Response(json.dumps(response), media_type="application/json")
            await whole(scope, receive, send)


class _EventStream:
    def __init__(self, send: Send) -> None:
        self._send = send
        self._numbers = itertools.count()
        self._started = False
        self._turn = asyncio.Lock()  # Commands that run together report together.

    async def publish(self, kind: str, fields: dict[str, Any]) -> None:
        async with self._turn:
            if not self._started:
                start = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
                await self._send(start)
                self._started = True
            event = {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}
            await self._write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n")

    async def keep_alive(self) -> None:
        if self._started and not self._turn.locked():
            await self._write(": keep-alive\n\n")

    async def _write(self, text: str) -> None:
        await self._send({"type": "http.response.body", "body": text.encode(), "more_body": True})


async def _drop(kind: str, fields: dict[str, Any]) -> None:
    pass


async def _until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
