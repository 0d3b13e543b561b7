"""Hides the differences between SQLite's and PostgreSQL's full-text indexes.

The index is derived data, and its tables differ between the two, so they are not in `schema`.
"""

from collections.abc import Sequence
from typing import Protocol

from sqlalchemy import Connection, Integer, Select, Text, column, literal_column, table, text

from skillkit.search import fts5
from skillkit.search.index import FIELDS, SPELT_FIELDS, Field, Term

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

Matches = Select[int, int]


class FullTextDialect(Protocol):
    tables: dict[str, str]
    """The name of each table's key, by the table's name."""
    create: Sequence[str]
    insert: Sequence[str]
    """Statements whose parameters are a `Document`'s fields and its `namespace`."""
    after_load: Sequence[str]

    def matching(self, rows: Matches, term: Term, beside: Sequence[str]) -> Matches:
        """Narrow a query on `documents` as `Index.matches` does, highest key first."""


class _Sqlite(FullTextDialect):
    tables = {"search_index": "key"} | dict.fromkeys(fts5.TABLES, "rowid")
    create = (f"CREATE TABLE search_index ({_COLUMNS})", *fts5.CREATE)
    insert = (f"INSERT INTO search_index VALUES ({_VALUES})", *fts5.INSERT)
    after_load = (_NAME_INDEX,)

    def matching(self, rows: Matches, term: Term, beside: Sequence[str]) -> Matches:
        terms = table(fts5.table_for(term), column("rowid", Integer))
        return (
            rows.join_from(documents, terms, terms.c.rowid == documents.c.key)
            .where(literal_column(terms.name).match(fts5.query_for(term, beside)))
            .order_by(terms.c.rowid.desc())  # FTS5 then stops at the limit, and sorts nothing.
        )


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

    def matching(self, rows: Matches, term: Term, beside: Sequence[str]) -> Matches:
        language, mark = ("simple", ":*") if term.is_prefix else ("english", "")
        has_word = text(f"{term.field} @@ to_tsquery('{language}', :word)")
        rows = rows.where(has_word.bindparams(word=term.word + mark))
        if beside:
            has_other = text("summary @@ to_tsquery('english', :others)")
            rows = rows.where(has_other.bindparams(others=" | ".join(beside)))
        return rows.order_by(documents.c.key.desc())


_DIALECTS: dict[str, FullTextDialect] = {"sqlite": _Sqlite(), "postgresql": _Postgres()}


def of(connection: Connection) -> FullTextDialect:
    return _DIALECTS[connection.dialect.name]
