"""Hides the differences between SQLite's and PostgreSQL's full-text indexes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Select, column, table, text

from skillkit_registry.store.schema import skills

SkillQuery = Select[*tuple[Any, ...]]


@dataclass(frozen=True, kw_only=True)
class FullTextDialect:
    """One database's SQL for the index, which is derived data and so is not in `schema`."""

    create: tuple[str, ...]
    before_bulk_load: tuple[str, ...] = ()
    after_bulk_load: tuple[str, ...] = ()
    matching: Callable[[SkillQuery], SkillQuery]
    """Narrows a query to the skills that match the parameter `query`."""
    key: ColumnElement[int]
    """A matching skill's key, in the form that this database orders fastest."""
    reads_every_match: bool
    """Whether the database must read every match before it can give the newest."""
    both: str
    either: str
    but_not: str

    def all_of(self, *queries: str) -> str:
        return f"({self.both.join(queries)})"

    def any_of(self, *queries: str) -> str:
        return f"({self.either.join(queries)})"

    def without(self, query: str, *unwanted: str) -> str:
        return self.but_not.join([query, *unwanted])


# PostgreSQL's key takes the name that FTS5 gives its own.
entries = table("search_index", column("rowid", Integer), column("terms"))

_FTS5_MATCH = text("search_index MATCH :query")

# With `fastupdate`, every query would also read up to 4 MB of entries that wait to be merged.
_GIN = "CREATE INDEX ix_search_index_terms ON search_index USING gin (terms) WITH (fastupdate=off)"
# Not a join: the planner takes a rare word for a common one, and walks the whole table for it.
_GIN_MATCH = text(
    "skills.pk = ANY(ARRAY(SELECT rowid FROM search_index WHERE terms @@ CAST(:query AS tsquery)))"
)

_DIALECTS = {
    "sqlite": FullTextDialect(
        create=(
            "CREATE VIRTUAL TABLE search_index"
            " USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)",
        ),
        matching=lambda rows: rows.join(entries, entries.c.rowid == skills.c.pk).where(_FTS5_MATCH),
        key=entries.c.rowid,
        reads_every_match=False,
        both=" AND ",
        either=" OR ",
        but_not=" NOT ",
    ),
    "postgresql": FullTextDialect(
        create=(
            "CREATE TABLE search_index (rowid integer PRIMARY KEY, terms tsvector NOT NULL)",
            _GIN,
        ),
        before_bulk_load=("DROP INDEX ix_search_index_terms",),
        after_bulk_load=(_GIN,),
        matching=lambda rows: rows.where(_GIN_MATCH),
        key=skills.c.pk,
        reads_every_match=True,
        both=" & ",
        either=" | ",
        but_not=" & !",
    ),
}


def of(connection: Connection) -> FullTextDialect:
    return _DIALECTS[connection.dialect.name]
