"""Hides the differences between SQLite's and PostgreSQL's full-text indexes.

The index is derived data, and its tables differ between the two, so they are not in `schema`.
"""

from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Select,
    Text,
    column,
    func,
    literal,
    literal_column,
    select,
    table,
    text,
)

from skillkit.search import fts5
from skillkit.search.index import FIELDS, SPELT_FIELDS, Field, Holders, Term

documents = table(
    "search_index",
    column("key", Integer),  # The skill's `pk`.
    column("namespace", Text),
    column("whole_name", Text),
    column("length", Integer),
)

_COLUMNS = (
    "key integer PRIMARY KEY, namespace text NOT NULL, whole_name text NOT NULL,"
    " length integer NOT NULL"
)
_VALUES = ":key, :namespace, :whole_name, :length"
_NAME_INDEX = "CREATE INDEX ix_search_index_whole_name ON search_index (whole_name)"

LENGTHS = select(documents.c.key, documents.c.length)

Lengths = Select[int, int]


class FullTextDialect(Protocol):
    tables: dict[str, str]
    """The name of each table's key, by the table's name."""
    create: Sequence[str]
    insert: Sequence[str]
    """Statements whose parameters are a `Document`'s fields and its `namespace`."""
    after_load: Sequence[str]

    def newest_matches(self, term: Term, beside: Sequence[str]) -> Lengths:
        """Return a query on `documents` for `Index.matches`, to which conditions can be added."""

    def matches_among(
        self, connection: Connection, terms: Sequence[Term], keys: Sequence[int]
    ) -> Holders:
        """Do the work of `Index.matches_among`."""


class _Sqlite(FullTextDialect):
    tables = {"search_index": "key"} | dict.fromkeys(fts5.TABLES, "rowid")
    create = (f"CREATE TABLE search_index ({_COLUMNS})", *fts5.CREATE)
    insert = (f"INSERT INTO search_index VALUES ({_VALUES})", *fts5.INSERT)
    after_load = (_NAME_INDEX,)

    def newest_matches(self, term: Term, beside: Sequence[str]) -> Lengths:
        terms = table(fts5.table_for(term), column("rowid", Integer))
        return (
            LENGTHS.join_from(documents, terms, terms.c.rowid == documents.c.key)
            .where(literal_column(terms.name).match(fts5.query_for(term, beside)))
            .order_by(terms.c.rowid.desc())  # FTS5 then stops at the limit, and sorts nothing.
        )

    def matches_among(
        self, connection: Connection, terms: Sequence[Term], keys: Sequence[int]
    ) -> Holders:
        return fts5.matches_among(connection.exec_driver_sql, terms, keys)


def _tsvector(field: Field) -> str:
    spellings = f" || to_tsvector('simple', :{field})" if field in SPELT_FIELDS else ""
    return f"strip(to_tsvector('english', :{field}){spellings})"


class _Postgres(FullTextDialect):
    # Each field has a column and not a weight, as GIN cannot tell weights without reading the row.
    tables = dict.fromkeys(["search_index"], "key")
    create = (f"CREATE TABLE search_index ({_COLUMNS}, {' tsvector, '.join(FIELDS)} tsvector)",)
    insert = (f"INSERT INTO search_index VALUES ({_VALUES}, {', '.join(map(_tsvector, FIELDS))})",)
    # With `fastupdate`, every query would also read up to 4 MB of entries that wait to be merged.
    after_load = (
        _NAME_INDEX,
        *(
            f"CREATE INDEX ON search_index USING gin ({field}) WITH (fastupdate=off)"
            for field in FIELDS
        ),
        "ANALYZE search_index",
    )

    def newest_matches(self, term: Term, beside: Sequence[str]) -> Lengths:
        rows = LENGTHS.where(_has(term))
        if beside:
            rows = rows.where(_matches(term.field, "english", " | ".join(beside)))
        # The sum keeps the planner from walking the keys, not knowing that bodies are slow to read.
        key = documents.c.key if term.field in SPELT_FIELDS else documents.c.key + 0
        return rows.order_by(key.desc())

    def matches_among(
        self, connection: Connection, terms: Sequence[Term], keys: Sequence[int]
    ) -> Holders:
        lists = (func.array_agg(column("key", Integer)).filter(_has(term)) for term in terms)
        # `strip` unpacks a field once, where each term would otherwise do so again.
        fields = ", ".join(f"strip({field}) AS {field}" for field in FIELDS)
        rows = text(
            f"(SELECT key, {fields} FROM search_index"
            " WHERE key = ANY(CAST(:keys AS integer[])) OFFSET 0) AS unpacked"
        ).bindparams(keys=f"{{{','.join(map(str, keys))}}}")
        found = connection.execute(select(*lists).select_from(rows)).one()
        return [(term, holders or ()) for term, holders in zip(terms, found, strict=True)]


def _has(term: Term) -> ColumnElement[bool]:
    if term.is_prefix:
        return _matches(term.field, "simple", f"{term.word}:*")
    return _matches(term.field, "english", term.word)


def _matches(field: Field, language: str, query: str) -> ColumnElement[bool]:
    # A prepared plan would treat common and rare words alike, and parse the word for each row.
    values = (literal(each, literal_execute=True) for each in (language, query))
    return column(field).bool_op("@@")(func.to_tsquery(*values))


_DIALECTS: dict[str, FullTextDialect] = {"sqlite": _Sqlite(), "postgresql": _Postgres()}


def of(connection: Connection) -> FullTextDialect:
    return _DIALECTS[connection.dialect.name]
