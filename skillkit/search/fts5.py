"""The SQL for an index in SQLite, which a registry keeps on disk and an agent in memory."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from skillkit.search.index import FIELDS, SPELT_FIELDS, Holders, Term

Execute = Callable[[str, tuple[Any, ...]], Iterable[Any]]

# Each field has a table and not a column, or a look at names would read the matches in bodies too.
TABLES = {f"search_{field}": (field, "porter ascii") for field in FIELDS} | {
    f"search_{field}_spellings": (field, "ascii") for field in SPELT_FIELDS
}
CREATE = tuple(
    f"CREATE VIRTUAL TABLE {table}"
    f" USING fts5(words, tokenize='{tokenizer}', detail=none, columnsize=0)"
    for table, (_, tokenizer) in TABLES.items()
)
INSERT = tuple(
    f"INSERT INTO {table} (rowid, words) VALUES (:key, :{field})"
    for table, (field, _) in TABLES.items()
)


def table_for(term: Term) -> str:
    is_spelt = term.is_prefix and term.field in SPELT_FIELDS
    return f"search_{term.field}{'_spellings' if is_spelt else ''}"


def query_for(term: Term, beside: Sequence[str] = ()) -> str:
    """Return the right side of `MATCH`."""
    query = f'"{term.word}"{"*" if term.is_prefix else ""}'
    others = " OR ".join(f'"{word}"' for word in beside)
    return f"{query} AND ({others})" if beside else query


def matches_among(execute: Execute, terms: Sequence[Term], keys: Sequence[int]) -> Holders:
    for table in set(map(table_for, terms)):
        wanted = [term for term in terms if table_for(term) == table]
        queries = json.dumps([query_for(term) for term in wanted])
        # Without the `+`, FTS5 would start each query anew for each key.
        rows = execute(
            f"""
            SELECT query.key, json_group_array({table}.rowid)
            FROM json_each(?) AS query CROSS JOIN {table}
            WHERE {table} MATCH query.value AND {table}.rowid BETWEEN ? AND ?
                AND +{table}.rowid IN (SELECT value FROM json_each(?))
            GROUP BY query.key
            """,
            (queries, min(keys), max(keys), json.dumps(keys)),
        )
        yield from ((wanted[position], json.loads(found)) for position, found in rows)
