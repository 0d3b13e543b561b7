"""Every failure, with a hint: as OpenAI's error object, or under /anthropic as Anthropic's."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from skillkit import errors, wire
from skillkit_registry.api.anthropic import objects as anthropic
from skillkit_registry.ratelimit import LoginLimitError

logger = logging.getLogger(__name__)

_SEE_DOCS = "The routes and their arguments are in docs/http-api.md, and at /openapi.json."
_SEE_LOG = "Try again; if it lasts, ask the registry's operator to read its log."

# The first class that matches decides.
_KINDS = (
    (errors.AuthenticationError, 401, "invalid_api_key"),
    (errors.ForbiddenError, 403, "forbidden"),
    (errors.BlockedError, 403, "blocked"),
    (errors.RateLimitError, 429, "rate_limit_exceeded"),
    (errors.NotFoundError, 404, "not_found"),
    (errors.ConflictError, 409, "conflict"),
    (errors.LimitError, 413, "too_large"),
    (errors.BundleError, 400, "invalid_skill"),
    (errors.BadReferenceError, 400, "bad_reference"),
    (errors.IntegrityError, 500, "missing_content"),
    (errors.SkillkitError, 400, "invalid_request"),
)
_HEADERS = {
    401: {"www-authenticate": "Bearer"},
    409: {"x-should-retry": "false"},  # The openai SDK retries a 409 unless told not to.
}


def describe(error: errors.SkillkitError) -> tuple[int, wire.Problem]:
    status, code = next((status, code) for kind, status, code in _KINDS if isinstance(error, kind))
    return status, _problem(status, code, error.message, error.hint or _SEE_DOCS)


def headers_for(error: errors.SkillkitError) -> Mapping[str, str]:
    if isinstance(error, errors.RateLimitError):
        challenge = _HEADERS[401] if isinstance(error, LoginLimitError) else {}
        return {"retry-after": str(error.retry_after), **challenge}
    return _HEADERS.get(describe(error)[0], {})


def install(app: FastAPI) -> None:
    app.exception_handler(errors.SkillkitError)(_refused)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(HTTPException)(_unroutable)
    app.exception_handler(ClientDisconnect)(_abandoned)
    app.exception_handler(OperationalError)(unavailable)
    app.exception_handler(OSError)(unavailable)
    app.exception_handler(Exception)(_crashed)


async def _refused(request: Request, error: errors.SkillkitError) -> Response:
    status, problem = describe(error)
    return _reply(request, status, problem, headers_for(error))


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    source, *path = fault["loc"]
    param = path[0] if path and isinstance(path[0], str) else None
    message = f"{param or source}: {fault['msg']}"
    return _reply(request, 400, _problem(400, "invalid_request", message, _SEE_DOCS, param))


async def _unroutable(request: Request, error: HTTPException) -> Response:
    status = error.status_code
    code = "unknown_route" if status == 404 else HTTPStatus(status).name.lower()
    message = f"{request.method} {request.scope['path']}: {error.detail}"
    hint = (
        f"An OpenAI SDK's base URL must end in /v1, an Anthropic SDK's in /anthropic. {_SEE_DOCS}"
    )
    return _reply(request, status, _problem(status, code, message, hint), error.headers)


async def _abandoned(_request: Request, _error: ClientDisconnect) -> Response:
    return Response(status_code=400)  # Nobody is left to read it.


async def unavailable(request: Request, error: OperationalError | OSError) -> Response:
    logger.error("The registry's storage failed", exc_info=error)
    message = "the registry cannot read or write its storage"
    return _reply(request, 503, _problem(503, "storage_unavailable", message, _SEE_LOG))


async def _crashed(request: Request, _error: Exception) -> Response:
    return _reply(request, 500, _problem(500, "internal_error", "the registry failed", _SEE_LOG))


def _problem(
    status: int, code: str, message: str, hint: str, param: str | None = None
) -> wire.Problem:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return wire.Problem(message=message, type=kind, param=param, code=code, hint=hint)


def _reply(
    request: Request, status: int, problem: wire.Problem, headers: Mapping[str, str] | None = None
) -> Response:
    reply: BaseModel = wire.ErrorReply(error=problem)
    if request.scope["path"].startswith(f"{anthropic.PREFIX}/"):
        reply = anthropic.ErrorReply.of(status, problem)
    # ASCII, because a message may quote input that cannot be encoded as UTF-8.
    body = json.dumps(reply.model_dump())
    return Response(body, status, headers, media_type="application/json")
