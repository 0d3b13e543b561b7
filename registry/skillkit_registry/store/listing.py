"""Counts, sorts and describes the skills of the home page, in a fixed number of queries.

Counting and sorting read only `skills`, whose rows sum up their versions and their usage.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    exists,
    func,
    or_,
    select,
)

from skillkit import wire
from skillkit.bundle.frontmatter.access import Access, read_access
from skillkit_registry.access import Caller
from skillkit_registry.store import catalog, evaluations
from skillkit_registry.store.catalog import AnyRow
from skillkit_registry.store.schema import signatures, skills, versions

Order = Literal["recent", "use", "name"]

_KEYS: Mapping[Order, Sequence[ColumnElement[Any]]] = {
    "recent": (skills.c.updated_at.desc(), skills.c.pk.desc()),
    "use": (skills.c.recent_uses.desc(), skills.c.pk.desc()),
    "name": (skills.c.name, skills.c.namespace),
}
_CARDS = catalog.VERSIONS.where(versions.c.number == skills.c.default_number).add_columns(
    *skills.c["pk", "updated_at", "recent_uses"],
    *versions.c["findings", "metadata"],
    exists().where(signatures.c.version_id == versions.c.id).label("signed"),
)


@dataclass(frozen=True)
class SkillCard:
    """A skill's default version, with the evidence that a reader would judge it by."""

    version: wire.Version
    updated_at: int
    recent_uses: int
    signed: bool
    scan_warnings: int
    access: Access
    evaluation: wire.NewEvaluation | None


def count_by_namespace(connection: Connection, caller: Caller) -> dict[str, int]:
    """Return how many skills `caller` may see in each namespace that has any."""
    query = _visible(caller).with_only_columns(skills.c.namespace, func.count())
    return dict(connection.execute(query.group_by(skills.c.namespace)).all())


def in_order(
    connection: Connection,
    caller: Caller,
    order: Order,
    rows: slice,
    *,
    namespace: str | None = None,
    among: Sequence[int] | None = None,
) -> Sequence[int]:
    """Return the keys of some `rows` of the sorted skills, or of those `among` the given keys."""
    query = _visible(caller, namespace)
    if among is not None:
        query = query.where(skills.c.pk.in_(among))
    return connection.scalars(query.order_by(*_KEYS[order]).slice(rows.start, rows.stop)).all()


def named(
    connection: Connection, caller: Caller, text: str, *, namespace: str | None, limit: int
) -> Sequence[int]:
    """Return the keys of the skills called `NAME` or `NAMESPACE/NAME`, whether served or not."""
    home, _, name = "-".join(text.lower().split()).rpartition("/")
    query = _visible(caller, namespace).where(skills.c.name == name)
    if home:
        query = query.where(skills.c.namespace == home)
    return connection.scalars(query.order_by(skills.c.namespace).limit(limit)).all()


def cards(connection: Connection, caller: Caller, keys: Sequence[int]) -> list[SkillCard]:
    """Return the cards of the skills with these keys, in the same order."""
    query = _CARDS.where(skills.c.pk.in_(keys), catalog.unindexed(catalog.visible(caller)))
    rows = sorted(connection.execute(query), key=lambda row: keys.index(row.pk))
    listed = _versions(connection, caller, rows)
    results = evaluations.representative(connection, listed, caller)
    return [
        SkillCard(
            version=version,
            updated_at=row.updated_at,
            recent_uses=row.recent_uses,
            signed=row.signed,
            scan_warnings=sum(wire.Finding(**each).by_scan for each in row.findings),
            access=read_access(row.metadata),
            evaluation=results.get(version.id),
        )
        for row, version in zip(rows, listed, strict=True)
    ]


def _visible(caller: Caller, namespace: str | None = None) -> Select[int]:
    """Select the keys of the skills that `catalog.visible` shows, without reading `versions`."""
    uploader = caller.role_filter("uploader", skills.c.namespace)
    shown = caller.read_filter(skills.c.namespace) & or_(skills.c.approved, uploader)
    if namespace:
        shown &= skills.c.namespace == namespace
    return select(skills.c.pk).where(skills.c.deleted_at.is_(None), catalog.unindexed(shown))


def _versions(connection: Connection, caller: Caller, rows: Sequence[AnyRow]) -> list[wire.Version]:
    """Do as `catalog.as_version` does for many rows, with one look-up of all their successors."""
    listed = [wire.Version.model_validate(row._asdict()) for row in rows]
    marks = [each.deprecation for each in listed if each.deprecation]
    names = [mark.successor.partition("/")[2] for mark in marks if mark.successor]
    query = _visible(caller).with_only_columns(skills.c.namespace + "/" + skills.c.name)
    known = set(connection.scalars(query.where(skills.c.name.in_(names))))
    for index, version in enumerate(listed):
        if (mark := version.deprecation) and mark.successor not in known:
            mark = mark.model_copy(update={"successor": None})
            listed[index] = version.model_copy(update={"deprecation": mark})
    return listed
