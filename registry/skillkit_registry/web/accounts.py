"""Users and their tokens."""

from typing import Annotated

from fastapi import Form, Response

from skillkit import wire
from skillkit_registry.store import accounts
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.namespaces import namespace_names
from skillkit_registry.web.urls import tokens_url
from skillkit_registry.web.visit import Checkbox, Text, ThisVisit, Visit, redirect

router = page_router("/ui")


@router.get("/tokens")
def token_list(visit: ThisVisit, user: str = "") -> Response:
    return _tokens_page(visit, user or visit.caller.name)


@router.post("/tokens")
def create_token(
    visit: ThisVisit,
    name: Text,
    role: Annotated[wire.Role, Form()],
    namespace: Text = "",
    days: Annotated[int | None, Form()] = None,
    user: Text = "",
) -> Response:
    with visit.registry.database.write() as connection:
        created = accounts.create_token(
            connection,
            visit.caller,
            name=name,
            role=role,
            namespace=namespace or None,
            expires_in=None if days is None else days * accounts.DAY,
            user=user or None,
        )
    # No redirect: the secret would have to be kept somewhere, or put in an address.
    return _tokens_page(visit, created.user, created)


@router.post("/tokens/{token_id}/revoke")
def revoke_token(visit: ThisVisit, token_id: str) -> Response:
    with visit.registry.database.write() as connection:
        token = accounts.revoke_token(connection, visit.caller, token_id)
    return redirect(tokens_url(token.user))


@router.get("/users")
def user_list(visit: ThisVisit) -> Response:
    with visit.registry.database.read() as connection:
        users = accounts.list_users(connection, visit.caller)
    return visit.page("users", users=users, permanent=accounts.ADMIN)


@router.post("/users")
def add_user(visit: ThisVisit, name: Text, admin: Checkbox = False) -> Response:
    with visit.registry.database.write() as connection:
        user = accounts.add_user(connection, visit.caller, name, admin=admin)
    return redirect(tokens_url(user.id))


@router.post("/users/{name}")
def update_user(
    visit: ThisVisit,
    name: str,
    admin: Annotated[bool | None, Form()] = None,
    disabled: Annotated[bool | None, Form()] = None,
) -> Response:
    with visit.registry.database.write() as connection:
        accounts.update_user(connection, visit.caller, name, admin=admin, disabled=disabled)
    return redirect("/ui/users")


def _tokens_page(visit: Visit, owner: str, created: wire.NewToken | None = None) -> Response:
    caller = visit.caller
    with visit.registry.database.read() as connection:
        tokens = accounts.list_tokens(connection, caller, owner)
        names = [name for name in namespace_names(connection, caller) if caller.role_in(name)]
    return visit.page("tokens", owner=owner, tokens=tokens, namespaces=names, created=created)
