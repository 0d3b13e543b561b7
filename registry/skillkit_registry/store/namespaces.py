"""Namespaces and their rules."""

import time
from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from skillkit import wire
from skillkit.bundle.names import is_valid_name
from skillkit.errors import ConflictError, NotFoundError, RegistryError
from skillkit_registry.access import Caller
from skillkit_registry.store import accounts, audit
from skillkit_registry.store.schema import namespaces

NAMESPACES = select(
    namespaces.c.name.label("id"),
    *namespaces.c["public", "require_review", "require_eval", "report_use", "created_at"],
    *(namespaces.c[name] for name in wire.EvalGate.model_fields),
)


def list_namespaces(connection: Connection, caller: Caller) -> list[wire.Namespace]:
    query = NAMESPACES.where(caller.read_filter(namespaces.c.name)).order_by(namespaces.c.name)
    return [_as_namespace(caller, row) for row in connection.execute(query)]


def readable_among(connection: Connection, caller: Caller, names: Collection[str]) -> set[str]:
    name = namespaces.c.name
    return set(connection.scalars(select(name).where(name.in_(names), caller.read_filter(name))))


def find_namespace(connection: Connection, caller: Caller, name: str) -> wire.Namespace | None:
    """Return a namespace, or None if it does not exist or `caller` may not read it."""
    query = NAMESPACES.where(namespaces.c.name == name, caller.read_filter(namespaces.c.name))
    row = connection.execute(query).first() if is_valid_name(name) else None
    return _as_namespace(caller, row) if row else None


def get_namespace(connection: Connection, caller: Caller, name: str) -> wire.Namespace:
    if namespace := find_namespace(connection, caller, name):
        return namespace
    caller.require_user()
    raise NotFoundError(
        f"there is no namespace {name!r}",
        hint="See `skillkit namespace list`. An admin of the registry can create one.",
    )


def require_listable(connection: Connection, caller: Caller, name: str | None) -> None:
    """Let an anonymous caller list only a public namespace, and only by naming it."""
    if caller.user is None and name:
        get_namespace(connection, caller, name)
    else:
        caller.require_user()  # An empty list would hide that the token was forgotten.


def ensure(connection: Connection, caller: Caller, name: str) -> wire.Namespace:
    """Return the namespace to publish to. For a registry admin, a missing one is created."""
    caller.require("uploader", name)
    if not caller.is_admin:
        return get_namespace(connection, caller, name)
    return find_namespace(connection, caller, name) or create_namespace(connection, caller, name)


def create_namespace(
    connection: Connection,
    caller: Caller,
    name: str,
    *,
    public: bool = False,
    require_review: bool = False,
    require_eval: bool = False,
    report_use: bool = False,
    **gate: Any,
) -> wire.Namespace:
    caller.require_admin()  # Anyone else would learn from a conflict which names are taken.
    if not is_valid_name(name):
        raise RegistryError(
            f"{name!r} cannot be a namespace's name",
            hint="Use up to 64 of a-z, 0-9 and single hyphens between them.",
        )
    if find_namespace(connection, caller, name):
        raise ConflictError(
            f"the namespace {name} exists already", hint="Change it with `skillkit namespace set`."
        )
    rules: dict[str, Any] = {
        "public": public,
        "require_review": require_review,
        "require_eval": require_eval,
        "report_use": report_use,
        **accounts.changed(wire.EvalGate(), **gate),
    }
    now = int(time.time())
    connection.execute(insert(namespaces).values(name=name, created_at=now, **rules))
    detail = accounts.describe(rules)
    audit.record(connection, caller, "namespace.create", name, namespace=name, detail=detail)
    return wire.Namespace(id=name, created_at=now, role=caller.role_in(name), **rules)


def update_namespace(
    connection: Connection, caller: Caller, name: str, **rules: object
) -> wire.Namespace:
    """Change a namespace's rules. One that is None, or not given, stays as it is."""
    namespace = get_with_role(connection, caller, name, "admin")
    if changes := accounts.changed(namespace, **rules):
        connection.execute(update(namespaces).where(namespaces.c.name == name).values(changes))
        detail = accounts.describe(changes)
        audit.record(connection, caller, "namespace.update", name, namespace=name, detail=detail)
    return namespace.model_copy(update=changes)


def _as_namespace(caller: Caller, row: Row[*tuple[Any, ...]]) -> wire.Namespace:
    return wire.Namespace(**row._mapping, role=caller.role_in(row.id))


def get_with_role(
    connection: Connection, caller: Caller, name: str, role: wire.Role
) -> wire.Namespace:
    namespace = get_namespace(connection, caller, name)
    caller.require(role, name)
    return namespace
