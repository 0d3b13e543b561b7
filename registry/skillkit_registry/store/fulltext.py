"""The full-text index of each database, behind one small interface: terms in, skills out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Select, column, table, text

from skillkit_registry.store.schema import skills

Skills = Select[*tuple[Any, ...]]


@dataclass(frozen=True, kw_only=True)
class FullText:
    """How one database spells it. The index is not in `schema`, as it is derived from the rest."""

    create: tuple[str, ...]
    before_bulk_load: tuple[str, ...] = ()
    after_bulk_load: tuple[str, ...] = ()
    matching: Callable[[Skills], Skills]
    """Keeps the skills that match the parameter `query`."""
    key: ColumnElement[int]
    """A matching skill's key, in the form by which this database orders best."""
    reads_every_match: bool
    """Before it can give the newest."""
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
    "sqlite": FullText(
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
    "postgresql": FullText(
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


def of(connection: Connection) -> FullText:
    return _DIALECTS[connection.dialect.name]
