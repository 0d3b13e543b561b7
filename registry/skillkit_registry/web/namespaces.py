"""Namespaces, their rules and their members."""

from typing import Annotated

from fastapi import Form, Response
from sqlalchemy import Connection

from skillkit import wire
from skillkit_registry.access import Caller
from skillkit_registry.store import namespaces
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.visit import Checkbox, Text, ThisVisit, redirect

router = page_router("/ui/namespaces")


def namespace_names(connection: Connection, caller: Caller) -> list[str]:
    return [namespace.id for namespace in namespaces.list_namespaces(connection, caller)]


@router.get("")
def namespace_list(visit: ThisVisit) -> Response:
    visit.caller.require_user()
    with visit.registry.database.read() as connection:
        found = namespaces.list_namespaces(connection, visit.caller)
    return visit.page("namespaces", namespaces=found)


@router.post("")
def create_namespace(
    visit: ThisVisit,
    name: Text,
    public: Checkbox = False,
    require_review: Checkbox = False,
    require_eval: Checkbox = False,
) -> Response:
    with visit.registry.database.write() as connection:
        created = namespaces.create_namespace(
            connection,
            visit.caller,
            name,
            public=public,
            require_review=require_review,
            require_eval=require_eval,
        )
    return redirect(f"/ui/namespaces/{created.id}")


@router.get("/{name}")
def namespace_page(visit: ThisVisit, name: str) -> Response:
    with visit.registry.database.read() as connection:
        namespace = namespaces.get_namespace(connection, visit.caller, name)
        is_member = visit.caller.can("reader", name)
        members = namespaces.list_members(connection, visit.caller, name) if is_member else None
    return visit.page("namespace", namespace=namespace, members=members)


@router.post("/{name}")
def update_namespace(
    visit: ThisVisit,
    name: str,
    public: Checkbox = False,
    require_review: Checkbox = False,
    require_eval: Checkbox = False,
) -> Response:
    with visit.registry.database.write() as connection:
        namespaces.update_namespace(
            connection,
            visit.caller,
            name,
            public=public,
            require_review=require_review,
            require_eval=require_eval,
        )
    return redirect(f"/ui/namespaces/{name}")


@router.post("/{name}/members")
def set_member(
    visit: ThisVisit, name: str, user: Text, role: Annotated[wire.Role, Form()]
) -> Response:
    with visit.registry.database.write() as connection:
        namespaces.set_member(connection, visit.caller, name, user, role)
    return redirect(f"/ui/namespaces/{name}")


@router.post("/{name}/members/remove")
def remove_member(visit: ThisVisit, name: str, user: Text) -> Response:
    with visit.registry.database.write() as connection:
        namespaces.remove_member(connection, visit.caller, name, user)
    has_left = user == visit.caller.name
    return redirect("/ui/namespaces" if has_left else f"/ui/namespaces/{name}")
