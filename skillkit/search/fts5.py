"""The SQL for an index in SQLite, which a registry keeps on disk and an agent in memory."""

from collections.abc import Sequence

from skillkit.search.index import FIELDS, SPELT_FIELDS, Term

TABLES = {
    "search_stems": ("porter ascii", FIELDS),
    "search_spellings": ("ascii", SPELT_FIELDS),
}
CREATE = tuple(
    f"CREATE VIRTUAL TABLE {table} USING fts5"
    f"({', '.join(fields)}, tokenize='{tokenizer}', detail=column, columnsize=0)"
    for table, (tokenizer, fields) in TABLES.items()
)
INSERT = tuple(
    f"INSERT INTO {table} (rowid, {', '.join(fields)}) VALUES (:key, :{', :'.join(fields)})"
    for table, (_, fields) in TABLES.items()
)


def table_for(term: Term) -> str:
    return "search_spellings" if term.is_prefix and term.field in SPELT_FIELDS else "search_stems"


def query_for(term: Term, beside: Sequence[str]) -> str:
    """Return the right side of `MATCH`."""
    query = f'{term.field}: "{term.word}"{"*" if term.is_prefix else ""}'
    others = " OR ".join(f'"{word}"' for word in beside)
    return f"{query} AND summary: ({others})" if beside else query
