"""Collections, which are named lists of references to skills.

Whoever may read a namespace may read its collections, but sees only the members that they may
read too. Changes add and remove members by name, so they never drop one that is hidden.
"""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeAlias

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from skillkit import wire
from skillkit.bundle.reference import Default, Selector
from skillkit.errors import ConflictError, ForbiddenError, NotFoundError, RegistryError
from skillkit.server.paging import Paging
from skillkit_registry.access import Caller
from skillkit_registry.store import audit, catalog, namespaces
from skillkit_registry.store.catalog import AnyRow
from skillkit_registry.store.paging import read_page
from skillkit_registry.store.schema import collections, skills, versions

Members: TypeAlias = Mapping[str, Selector]
"""The choice of version for each skill, by its full name."""


def list_collections(
    connection: Connection,
    caller: Caller,
    paging: Paging,
    *,
    namespace: str | None = None,
    name: str | None = None,
) -> wire.Page[wire.Collection]:
    shown = caller.read_filter(collections.c.namespace)
    if namespace:
        shown &= collections.c.namespace == namespace
    if name:
        shown &= collections.c.name == name
    after_namespace, _, after_name = (paging.after or "").partition("/")
    return read_page(
        connection,
        select(collections).where(shown),
        paging,
        keys=[*collections.c["namespace", "name"]],
        cursor=shown & _named(after_namespace, after_name),
        item=partial(_as_collection, connection, caller),
    )


def newest(
    connection: Connection, caller: Caller, namespace: str | None, *, limit: int
) -> tuple[list[wire.Collection], int]:
    """Return the collections that were changed last, and how many `caller` may read in all."""
    query = select(collections, func.count().over().label("total"))
    query = query.where(caller.read_filter(collections.c.namespace))
    if namespace:
        query = query.where(collections.c.namespace == namespace)
    query = query.order_by(collections.c.updated_at.desc(), *collections.primary_key)
    rows = connection.execute(query.limit(limit)).all()
    readable = _readable(connection, caller, [member for row in rows for member in row.members])
    return [_with_readable(row, readable) for row in rows], rows[0].total if rows else 0


def find_collection(
    connection: Connection, caller: Caller, namespace: str, name: str
) -> wire.Collection | None:
    readable = caller.read_filter(collections.c.namespace)
    row = connection.execute(select(collections).where(_named(namespace, name), readable)).first()
    return _as_collection(connection, caller, row) if row else None


def get_collection(
    connection: Connection, caller: Caller, namespace: str, name: str
) -> wire.Collection:
    if collection := find_collection(connection, caller, namespace, name):
        return collection
    caller.require_user()  # With a token, it might be found.
    raise NotFoundError(
        f"the registry has no collection {f'{namespace}/{name}'!r}",
        hint="See what it has: skillkit collection list",
    )


def require_unused_name(connection: Connection, namespace: str, name: str) -> None:
    """Refuse the name of a collection. Only the namespace's publishers may be told so."""
    if connection.scalar(select(collections.c.name).where(_named(namespace, name))):
        raise ConflictError(
            f"{namespace}/{name} is the name of a collection",
            hint="Skills and collections share their names. Choose another, "
            f"or see it with: skillkit collection show {namespace}/{name}",
        )


def create(
    connection: Connection,
    caller: Caller,
    namespace: str,
    name: str,
    *,
    members: Members,
    description: str,
) -> wire.Collection:
    namespaces.ensure(connection, caller, namespace)
    require_unused_name(connection, namespace, name)
    if catalog.find_skill(connection, caller, namespace, name):
        raise ConflictError(
            f"{namespace}/{name} is the name of a skill",
            hint="Skills and collections share their names. Choose another.",
        )
    listed, now = _with(connection, caller, namespace, [], members), int(time.time())
    values = {"description": description, "members": listed, "created_at": now, "updated_at": now}
    connection.execute(insert(collections).values(namespace=namespace, name=name, **values))
    created = get_collection(connection, caller, namespace, name)
    _record(connection, caller, "collection.create", created, _differences(namespace, [], listed))
    return created


def change(
    connection: Connection,
    caller: Caller,
    collection: wire.Collection,
    *,
    add: Members,
    remove: Sequence[str],
    description: str | None,
) -> wire.Collection:
    """Remove members by full name, then add others. A repeated addition is not logged."""
    namespace, this = collection.namespace, _named(collection.namespace, collection.name)
    caller.require("publisher", namespace)
    if strangers := sorted(set(remove) - set(map(_full_name, collection.members))):
        raise NotFoundError(
            f"{collection.id} has no member {', '.join(strangers)}",
            hint=f"See its members: skillkit collection show {collection.id}",
        )
    before = connection.execute(select(collections.c.members).where(this)).scalar_one()
    kept = [member for member in before if _full_name(member) not in remove]
    after = _with(connection, caller, namespace, kept, add)
    changes = _differences(namespace, before, after)
    if description is None:
        description = collection.description
    elif description != collection.description:
        changes.append(f"description: {description}")
    if changes:
        values = {"members": after, "description": description, "updated_at": int(time.time())}
        connection.execute(update(collections).where(this).values(values))
        _record(connection, caller, "collection.update", collection, changes)
    return get_collection(connection, caller, namespace, collection.name)


def delete_collection(connection: Connection, caller: Caller, collection: wire.Collection) -> None:
    caller.require("publisher", collection.namespace)
    connection.execute(delete(collections).where(_named(collection.namespace, collection.name)))
    _record(connection, caller, "collection.delete", collection, [])


def _with(
    connection: Connection, caller: Caller, namespace: str, held: Sequence[str], added: Members
) -> list[str]:
    """Return the members that are `held` and `added`, or raise if they cannot be one list."""
    reviewed = namespaces.get_namespace(connection, caller, namespace).require_review
    by_name = {_bare_name(member): member for member in held}
    for full_name, selector in added.items():
        home, _, name = full_name.partition("/")
        # Whoever follows the collection would otherwise get a skill that nobody here reviewed.
        if reviewed and home != namespace and not caller.can("admin", namespace):
            raise ForbiddenError(
                f"{namespace} requires review, so only its admins may add {full_name}",
                hint=f"Ask one of them, or publish the skill to {namespace}.",
            )
        if _full_name(by_name.get(name, full_name)) != full_name:
            raise ConflictError(
                f"{full_name} has the name of another member, and they would share a folder",
                hint="Keep only one of them in the collection.",
            )
        by_name[name] = full_name if selector == Default() else f"{full_name}@{selector}"
    if len(by_name) > wire.MAX_COLLECTION_MEMBERS:
        raise RegistryError(
            f"a collection can have at most {wire.MAX_COLLECTION_MEMBERS} members",
            hint="Split it, or add a whole namespace with: skillkit add 'NAMESPACE/*'",
        )
    return sorted(by_name.values())


def _as_collection(connection: Connection, caller: Caller, row: AnyRow) -> wire.Collection:
    return _with_readable(row, _readable(connection, caller, row.members))


def _with_readable(row: AnyRow, readable: set[str]) -> wire.Collection:
    shown = [member for member in row.members if member in readable]
    fields = {"members": shown, "hidden": len(row.members) - len(shown)}
    return wire.Collection(id=f"{row.namespace}/{row.name}", **row._asdict() | fields)


def _readable(connection: Connection, caller: Caller, members: Sequence[str]) -> set[str]:
    """Return the members that `caller` may know of. A deleted skill stays, so it can be removed."""
    homes = {member.partition("/")[0] for member in members}
    readable = namespaces.readable_among(connection, caller, homes)
    unapproved = catalog.SKILLS.where(
        skills.c.namespace.in_([home for home in readable if not caller.can("publisher", home)]),
        skills.c.name.in_([_bare_name(member) for member in members]),
        versions.c.review != "approved",
    )
    unknown = {f"{row.namespace}/{row.name}" for row in connection.execute(unapproved)}
    return {
        member
        for member in members
        if member.partition("/")[0] in readable and _full_name(member) not in unknown
    }


def _differences(namespace: str, before: Sequence[str], after: Sequence[str]) -> list[str]:
    changes = {"adds": set(after) - set(before), "removes": set(before) - set(after)}
    return [
        f"{verb} {', '.join(audit.mention(each, within=namespace) for each in sorted(members))}"
        for verb, members in changes.items()
        if members
    ]


def _full_name(member: str) -> str:
    return member.partition("@")[0]


def _bare_name(member: str) -> str:
    return _full_name(member).partition("/")[2]


def _named(namespace: str, name: str) -> ColumnElement[bool]:
    return (collections.c.namespace == namespace) & (collections.c.name == name)


def _record(
    connection: Connection,
    caller: Caller,
    action: str,
    collection: wire.Collection,
    changes: Sequence[str],
) -> None:
    namespace, detail = collection.namespace, "; ".join(changes)
    audit.record(connection, caller, action, collection.id, namespace=namespace, detail=detail)
