"""Keeps the full-text index of the served skills, and reads it for one caller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select, text

from skillkit.search.index import Document, Holders, Term, whole_name
from skillkit_registry.store import fulltext
from skillkit_registry.store.catalog import SERVED, SKILLS, AnyRow
from skillkit_registry.store.fulltext import LENGTHS, Lengths, documents
from skillkit_registry.store.schema import skills, versions

_REBUILD_BATCH = 500
# A migration runs this, so it names only columns that every schema has.
_INDEXED = SKILLS.where(SERVED).with_only_columns(
    *skills.c["pk", "namespace", "name"], *versions.c["description", "excerpt"]
)


def update(connection: Connection, skill_id: str) -> None:
    """Index a skill's default version, or remove the skill if that is not served."""
    pk = connection.scalar(select(skills.c.pk).where(skills.c.id == skill_id))
    for table, key in fulltext.of(connection).tables.items():
        connection.execute(text(f"DELETE FROM {table} WHERE {key} = :pk"), {"pk": pk})
    if found := connection.execute(_INDEXED.where(skills.c.pk == pk)).all():
        _insert(connection, found)


def rebuild(connection: Connection) -> None:
    """Make the index anew, whatever form it had."""
    dialect = fulltext.of(connection)
    drop = (f"DROP TABLE IF EXISTS {table}" for table in dialect.tables)
    for statement in (*drop, *dialect.create):
        connection.exec_driver_sql(statement)
    query, last = _INDEXED.order_by(skills.c.pk).limit(_REBUILD_BATCH), 0
    while batch := connection.execute(query.where(skills.c.pk > last)).all():
        _insert(connection, batch)
        last = batch[-1].pk
    for statement in dialect.after_load:
        connection.exec_driver_sql(statement)


def _insert(connection: Connection, found: Sequence[AnyRow]) -> None:
    rows = [
        Document.of(
            each.pk, each.name, each.description, f"{each.namespace} {each.excerpt}"
        )._asdict()
        | {"namespace": each.namespace}
        for each in found
    ]
    for statement in fulltext.of(connection).insert:
        connection.execute(text(statement), rows)


@dataclass(frozen=True)
class IndexView:
    """The ranker's `Index`, over the rows of `documents` that meet a condition."""

    connection: Connection
    condition: ColumnElement[bool]

    def newest(self, limit: int) -> Mapping[int, int]:
        return self._lengths(LENGTHS.order_by(documents.c.key.desc()), limit)

    def named(self, query: str) -> Sequence[int]:
        named = documents.c.whole_name == whole_name(query)
        namespace, _, name = query.strip().lower().partition("/")
        if name and namespace.isascii():
            in_full = documents.c.namespace == namespace
            named |= in_full & (documents.c.whole_name == whole_name(name))
        return self.connection.scalars(select(documents.c.key).where(self.condition, named)).all()

    def matches(self, term: Term, limit: int, beside: Sequence[str] = ()) -> Mapping[int, int]:
        return self._lengths(fulltext.of(self.connection).newest_matches(term, beside), limit)

    def matches_among(self, terms: Sequence[Term], keys: Sequence[int]) -> Holders:
        return fulltext.of(self.connection).matches_among(self.connection, terms, keys)

    def _lengths(self, query: Lengths, limit: int) -> dict[int, int]:
        return dict(self.connection.execute(query.where(self.condition).limit(limit)).all())
