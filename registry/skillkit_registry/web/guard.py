"""What every page does: find the session, refuse forged forms, and show failures as pages."""

import hmac
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from sqlalchemy.exc import OperationalError

from skillkit.errors import AuthenticationError, ForbiddenError, LimitError, SkillkitError
from skillkit.server.requests import limit_body
from skillkit_registry.access import ANONYMOUS, Caller
from skillkit_registry.api import problems
from skillkit_registry.store import callers, sessions
from skillkit_registry.web.visit import Visit, redirect

logger = logging.getLogger(__name__)

MAX_FORM_BYTES = 16 * 1024

_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
_OPEN_FORMS = ("/ui/sign-in", "/ui/sign-out")
_TITLES = {403: "Not allowed", 404: "Not found", 503: "Try again soon"}


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=_PageRoute)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guard(request: Request) -> Response:
            visit = request.state.visit = Visit(request)
            try:
                response = await handle(await _admit(visit, is_open=self.path in _OPEN_FORMS))
            except AuthenticationError:
                response = redirect(visit.sign_in_url)
            except SkillkitError as error:
                status, _ = problems.describe(error)
                response = _failure(visit, status, error.message, error.hint)
                response.headers.update(problems.headers_for(error))
            except RequestValidationError as error:
                fault = error.errors()[0]
                response = _failure(visit, 400, f"{fault['loc'][-1]}: {fault['msg']}")
            except (OperationalError, OSError):
                logger.exception("The registry's storage failed")
                response = _failure(visit, 503, "the registry cannot read or write its storage")
            response.headers.update(_HEADERS)
            return response

        return guard


async def _admit(visit: Visit, *, is_open: bool) -> Request:
    request = visit.request
    if visit.cookie:
        visit.caller = await run_in_threadpool(_signed_in, visit)
        request.state.caller = visit.caller  # For the log.
    if request.method == "GET":
        return request
    if not is_open:
        visit.caller.require_user()
    return await _genuine(visit)


def _signed_in(visit: Visit) -> Caller:
    with visit.registry.database.read() as connection:
        token_pk = sessions.token_pk(connection, visit.cookie)
        caller = None if token_pk is None else callers.by_token_pk(connection, token_pk)
    return caller or ANONYMOUS


async def _genuine(visit: Visit) -> Request:
    """The request with its form read, if one of these pages sent it."""
    forged = ForbiddenError(
        "this form is out of date, or came from another site",
        hint="Nothing was changed. Reload the page, with cookies allowed, and try again.",
    )
    site = visit.request.headers.get("sec-fetch-site", "same-origin")
    if not visit.cookie or site != "same-origin":
        raise forged
    refusal = LimitError("the form is larger than 16 KB", hint="Shorten what you typed.")
    request = limit_body(visit.request, MAX_FORM_BYTES, refusal)
    form = await request.form(max_files=0)
    if not hmac.compare_digest(str(form.get("csrf")).encode(errors="replace"), visit.csrf.encode()):
        raise forged
    return request


def _failure(visit: Visit, status: int, message: str, hint: str | None = None) -> Response:
    title = _TITLES.get(status, "That did not work")
    return visit.page("error", status=status, title=title, message=message, hint=hint)
