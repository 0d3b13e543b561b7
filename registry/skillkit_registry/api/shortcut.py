"""Serves a permitted download ahead of FastAPI, whose routing and threads cost more than it does.

It keeps nothing between requests and never refuses: whatever it cannot serve goes on to the
route, which knows the reasons.
"""

import logging
import re
from typing import NamedTuple

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy.exc import OperationalError
from starlette.types import ASGIApp, Receive, Scope, Send

from skillkit_registry.api import problems
from skillkit_registry.api.download import zip_reply
from skillkit_registry.api.guard import request_token
from skillkit_registry.registry import Registry
from skillkit_registry.store.downloads import LookupKind, PermitFinder

logger = logging.getLogger(__name__)


class _Route(NamedTuple):
    by: LookupKind
    path: str
    """The route's name in the log and the metrics."""
    pattern: re.Pattern[str]


_SKILL = r"/v1/skills/(?P<skill_id>\w+)"
_ROUTES = (
    _Route(
        "number",
        "/v1/skills/{skill_id}/versions/{number}/content",
        re.compile(_SKILL + r"/versions/(?P<number>[0-9]{1,9})/content"),
    ),
    _Route("default", "/v1/skills/{skill_id}/content", re.compile(_SKILL + "/content")),
    _Route("digest", "/v1/blobs/{digest}", re.compile(r"/v1/blobs/(?P<digest>sha256:\w+)")),
)


class DownloadShortcut:
    """ASGI middleware that answers a download itself, or passes the request on."""

    def __init__(self, app: ASGIApp, registry: Registry) -> None:
        self._app = app
        self._blobs = registry.blobs
        self._permits = PermitFinder(registry.database)
        # Reading a row and a small file on this machine is quicker than a trip to a thread.
        self._on_the_loop = registry.database.local and registry.blobs.local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = await self._try(scope) if scope.get("method") == "GET" else None
        await (reply or self._app)(scope, receive, send)

    async def _try(self, scope: Scope) -> Response | None:
        for route in _ROUTES:
            if match := route.pattern.fullmatch(scope["path"]):
                break
        else:
            return None
        request, naming = Request(scope), match.groupdict()
        scope["route"] = route
        try:
            if self._on_the_loop:
                return self._reply(request, route.by, naming)
            return await run_in_threadpool(self._reply, request, route.by, naming)
        except (OperationalError, OSError) as error:  # The route would wait for it a second time.
            return await problems.on_storage_error(request, error)
        except Exception:  # FastAPI's handler of crashes does not cover this middleware.
            logger.exception("The shortcut for downloads failed")
            return None

    def _reply(self, request: Request, by: LookupKind, naming: dict[str, str]) -> Response | None:
        token = request_token(request)
        if not (token and (permit := self._permits.find(token, by, naming))):
            return None
        request.state.caller = permit.caller
        return zip_reply(request, self._blobs, permit.digest, f"{permit.name}-{permit.number}")
