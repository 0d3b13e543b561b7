"""Answers a repeated download from memory, for as long as the database has not changed at all.

Every request asks the database whether it has, so a revoked token or a quarantine holds at once.
No rule on access is repeated here: a reply goes only to the same request, with the same token.
"""

import re
import time
from collections import OrderedDict
from dataclasses import dataclass

from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillkit.bundle.limits import KB, MB
from skillkit_registry.access import Caller
from skillkit_registry.store.database import Database

MAX_BYTES = 32 * MB
_OVERHEAD = 4 * KB  # Of one entry, beside its body.

_DOWNLOAD = re.compile(r"/v1/(skills/.+/content|blobs/[^/]+)")
_HEADERS_THAT_MATTER = frozenset({b"authorization", b"x-api-key", b"if-none-match"})

_Request = tuple[str, tuple[tuple[bytes, bytes], ...]]


@dataclass(frozen=True)
class _Reply:
    stamp: object
    start: Message
    body: bytes
    route: BaseRoute
    caller: Caller

    def holds(self, stamp: object) -> bool:
        expires_at = self.caller.token and self.caller.token.expires_at
        return stamp == self.stamp and not (expires_at and expires_at <= time.time())


class RepeatedDownloads:
    """ASGI middleware. It runs only on the event loop, and so needs no lock."""

    def __init__(self, app: ASGIApp, database: Database) -> None:
        self._app = app
        self._database = database
        self._replies: OrderedDict[_Request, _Reply] = OrderedDict()
        self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = _repeatable(scope)
        # Taken first, so that a change while the reply is being made also outdates it.
        stamp = request and await self._database.stamp()
        if request is None or stamp is None:
            await self._app(scope, receive, send)
        elif (reply := self._replies.get(request)) and reply.holds(stamp):
            self._replies.move_to_end(request)
            scope["route"] = reply.route  # These two are for the log and the metrics.
            scope.setdefault("state", {})["caller"] = reply.caller
            await send(dict(reply.start))
            await send({"type": "http.response.body", "body": reply.body})
        else:
            await self._app(scope, receive, self._recording(request, stamp, scope, send))

    def _recording(self, request: _Request, stamp: object, scope: Scope, send: Send) -> Send:
        start: Message | None = None

        async def record(message: Message) -> None:
            nonlocal start
            if message["type"] == "http.response.start":
                start = dict(message) if message["status"] == 200 else None
            elif message.get("more_body"):  # Streamed, so too large to keep.
                start = None
            elif start:
                caller = scope["state"]["caller"]
                self._keep(request, _Reply(stamp, start, message["body"], scope["route"], caller))
            await send(message)

        return record

    def _keep(self, request: _Request, reply: _Reply) -> None:
        if outdated := self._replies.pop(request, None):
            self._bytes -= _size(request, outdated)
        self._replies[request] = reply
        self._bytes += _size(request, reply)
        while self._bytes > MAX_BYTES:
            self._bytes -= _size(*self._replies.popitem(last=False))


def _repeatable(scope: Scope) -> _Request | None:
    if scope.get("method") != "GET" or scope["query_string"]:
        return None
    if not _DOWNLOAD.fullmatch(scope["path"]):
        return None
    headers = tuple((key, value) for key, value in scope["headers"] if key in _HEADERS_THAT_MATTER)
    return scope["path"], headers


def _size(request: _Request, reply: _Reply) -> int:
    _, headers = request
    return _OVERHEAD + len(reply.body) + sum(len(key) + len(value) for key, value in headers)
