"""The routes behind their guard, and the parts that last as long as the gateway."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from skillkit.gateway import problems, registry_routes
from skillkit.gateway.containers import routes as container_routes
from skillkit.gateway.context import Parts
from skillkit.gateway.files import routes as file_routes
from skillkit.gateway.guard import HEALTH, Guard
from skillkit.gateway.responses import routes as response_routes
from skillkit.gateway.settings import GatewaySettings

_ROUTES = (container_routes, file_routes, response_routes, registry_routes)


def create_app(settings: GatewaySettings, parts: Parts) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.add_middleware(Guard, settings, parts)
    # These replace FastAPI's own error replies. The guard answers for every other exception.
    for kind in (RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _on_error)
    app.get(HEALTH)(_health)
    for module in _ROUTES:
        app.include_router(module.router)
    return app


async def _health() -> dict[str, str]:
    return {"status": "ok"}


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code in (404, 405):
        error = problems.Refusal(
            error.status_code,
            f"the gateway does not serve {request.method} {request.scope['path']}",
            code="unknown_route",
            hint="The base URL ends in /v1. docs/gateway.md lists the routes.",
        )
    return problems.reply_to(error)
