"""Trading a token for a session, so that the browser never keeps the token."""

from typing import Annotated

from fastapi import Form, Query, Response

from skillkit.errors import AuthenticationError
from skillkit.server.requests import client_address
from skillkit_registry import auth
from skillkit_registry.store import sessions
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.visit import Text, ThisVisit, local_path, redirect

router = page_router("/ui")


@router.get("/sign-in")
def sign_in_page(visit: ThisVisit, back: Annotated[str, Query(alias="next")] = "/") -> Response:
    if visit.caller.user:
        return redirect(local_path(back))
    visit.cookie = visit.cookie or sessions.new_cookie()
    return visit.with_cookie(visit.page("sign_in", next=back, refusal=None), visit.cookie)


@router.post("/sign-in")
def sign_in(
    visit: ThisVisit,
    token: Text,
    back: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    try:
        caller = auth.identify(visit.registry, token, client=client_address(visit.request))
    except AuthenticationError as error:
        return visit.page("sign_in", status=401, next=back, refusal=error.message)
    assert caller.token
    with visit.registry.database.write() as connection:
        sessions.end(connection, visit.cookie)
        cookie = sessions.start(connection, caller.token.id)
    return visit.with_cookie(redirect(local_path(back)), cookie)


@router.post("/sign-out")
def sign_out(visit: ThisVisit) -> Response:
    if visit.caller.user:
        with visit.registry.database.write() as connection:
            sessions.end(connection, visit.cookie)
    return visit.with_cookie(redirect("/ui/sign-in"), None)
