"""The routes behind their guard, and the parts that last as long as the gateway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

from skillkit.gateway import problems, registry_routes
from skillkit.gateway.compaction import routes as compaction_routes
from skillkit.gateway.containers import routes as container_routes
from skillkit.gateway.files import routes as file_routes
from skillkit.gateway.guard import HEALTH, Guard
from skillkit.gateway.responses import routes as response_routes
from skillkit.gateway.settings import GatewaySettings

_ROUTES = (container_routes, file_routes, compaction_routes, response_routes, registry_routes)


def create_app(settings: GatewaySettings, parts: dict[str, Any]) -> FastAPI:
    """`parts` become every request's `state`."""

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        yield {"settings": settings, **parts}

    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.add_middleware(Guard, settings)
    problems.install(app)
    for status in (404, 405):
        app.add_exception_handler(status, _no_such_route)
    app.get(HEALTH)(_health)
    for module in _ROUTES:
        app.include_router(module.router)
    return app


async def _health() -> dict[str, str]:
    return {"status": "ok"}


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    refusal = problems.Refusal(
        error.status_code,
        f"the gateway does not serve {request.method} {request.scope['path']}",
        code="unknown_route",
        hint="The base URL ends in /v1. docs/gateway.md lists the routes.",
    )
    return problems.reply_to(refusal)
