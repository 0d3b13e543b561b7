"""Turns skillkit's errors into HTTP statuses and OpenAI's error object."""

import json
from collections.abc import Mapping

from fastapi import Response
from pydantic import BaseModel

from skillkit import errors, wire

StatusTable = Mapping[type, tuple[int, str]]
"""Gives each class of error its HTTP status and its `code`. The nearest base class decides."""

COMMON_STATUSES: StatusTable = {
    errors.SkillkitError: (400, "invalid_request"),
    errors.BundleError: (400, "invalid_skill"),
    errors.AuthenticationError: (401, "invalid_api_key"),
    errors.ForbiddenError: (403, "forbidden"),
    errors.BlockedError: (403, "blocked"),
    errors.NotFoundError: (404, "not_found"),
    errors.LimitError: (413, "too_large"),
    errors.RateLimitError: (429, "rate_limit_exceeded"),
}
CHALLENGE = {"www-authenticate": "Bearer"}
NO_RETRY = {"x-should-retry": "false"}
# The openai SDK retries a 409 unless it is told not to.
STATUS_HEADERS: Mapping[int, Mapping[str, str]] = {401: CHALLENGE, 409: NO_RETRY}


def status_and_code(error: errors.SkillkitError, statuses: StatusTable) -> tuple[int, str]:
    return next(statuses[kind] for kind in type(error).__mro__ if kind in statuses)


def make_problem(
    status: int, code: str, message: str, hint: str | None, param: str | None = None
) -> wire.Problem:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return wire.Problem(message=message, type=kind, param=param, code=code, hint=hint)


def error_response(status: int, body: BaseModel, headers: Mapping[str, str] | None) -> Response:
    # The JSON is escaped to ASCII, because a message may quote input that UTF-8 cannot encode.
    return Response(json.dumps(body.model_dump()), status, headers, "application/json")
