"""Trades a token for a session, so that the browser never keeps the token."""

from typing import Annotated

from fastapi import Form, Query, Response

from skillkit.errors import AuthenticationError
from skillkit.server.requests import client_address
from skillkit_registry import auth
from skillkit_registry.store import sessions
from skillkit_registry.web.context import Text, ThisContext, local_path, redirect
from skillkit_registry.web.guard import page_router

router = page_router("/ui")


@router.get("/sign-in")
def sign_in_page(context: ThisContext, back: Annotated[str, Query(alias="next")] = "/") -> Response:
    if context.caller.user:
        return redirect(local_path(back))
    context.cookie = context.cookie or sessions.new_cookie()
    return context.with_cookie(context.page("sign_in", next=back, refusal=None), context.cookie)


@router.post("/sign-in")
def sign_in(
    context: ThisContext,
    token: Text,
    back: Annotated[str, Form(alias="next")] = "/",
) -> Response:
    try:
        caller = auth.identify(context.registry, token, client=client_address(context.request))
    except AuthenticationError as error:
        return context.page("sign_in", status=401, next=back, refusal=error.message)
    assert caller.token
    with context.registry.database.write() as connection:
        sessions.end(connection, context.cookie)
        cookie = sessions.start(connection, caller.token.id)
    return context.with_cookie(redirect(local_path(back)), cookie)


@router.post("/sign-out")
def sign_out(context: ThisContext) -> Response:
    if context.caller.user:
        with context.registry.database.write() as connection:
            sessions.end(connection, context.cookie)
    return context.with_cookie(redirect("/ui/sign-in"), None)
