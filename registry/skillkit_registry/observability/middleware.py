"""Gives each request an ID, counts it and logs it."""

import logging
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillkit_registry.observability import logs
from skillkit_registry.observability.metrics import Metrics

logger = logging.getLogger(__name__)

_PROBES = frozenset({"/healthz", "/readyz", "/metrics"})
_ABANDONED = 499  # This is nginx's status for a request that ended with no reply.


def instrument(app: ASGIApp, metrics: Metrics) -> ASGIApp:
    """Wrap the whole app. Among its own middleware, this would miss the reply to a crash."""

    async def observe(scope: Scope, receive: Receive, send: Send) -> None:
        started, status, identifier = time.perf_counter(), _ABANDONED, secrets.token_hex(8)

        async def tag_and_send(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                tag = (b"x-request-id", identifier.encode())
                message["headers"] = [*message.get("headers", ()), tag]
            await send(message)

        logs.request_id.set(identifier)  # Each request runs in a task of its own.
        metrics.in_flight.inc()
        try:
            await app(scope, receive, tag_and_send)
        finally:
            seconds, route = time.perf_counter() - started, _route(scope)
            metrics.in_flight.dec()
            metrics.count(scope["method"], route, status, seconds)
            if route not in _PROBES:
                _log(scope, route, status, seconds)

    return observe


def _route(scope: Scope) -> str:
    """Return the pattern that matched, such as `/v1/skills/{skill_id}`."""
    route = scope.get("route")
    return route.path_format if route else "other"


def _log(scope: Scope, route: str, status: int, seconds: float) -> None:
    failed = status >= 500
    if not logger.isEnabledFor(logging.ERROR if failed else logging.INFO):
        return
    caller = scope.get("state", {}).get("caller")
    fields = {
        "method": scope["method"],
        "route": route,
        # A path that was served names real things. Any other may hold a misplaced token.
        "path": scope["path"] if status < 300 or status == 304 else None,
        "status": status,
        "ms": round(seconds * 1000, 1),
        "client": scope["client"][0] if scope.get("client") else None,
        "user": caller.user.name if caller and caller.user else None,
        "token_id": caller.token.id if caller and caller.token else None,
    }
    logs.write("error" if failed else "info", "request", fields)
