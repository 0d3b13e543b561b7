"""The full-text index of each database, behind one small interface: terms in, skills' keys out."""

from dataclasses import dataclass

from sqlalchemy import Connection, Integer, column, table


@dataclass(frozen=True)
class FullText:
    """How one database spells it. The index is not in `schema`, as it is derived from the rest."""

    create: tuple[str, ...]
    matches: str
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

_DIALECTS = {
    "sqlite": FullText(
        create=(
            "CREATE VIRTUAL TABLE search_index"
            " USING fts5(terms, tokenize=ascii, detail=none, columnsize=0)",
        ),
        matches="search_index MATCH :query",
        both=" AND ",
        either=" OR ",
        but_not=" NOT ",
    ),
    "postgresql": FullText(
        create=(
            "CREATE TABLE search_index (rowid integer PRIMARY KEY, terms tsvector NOT NULL)",
            "CREATE INDEX ix_search_index_terms ON search_index USING gin (terms)",
        ),
        matches="search_index.terms @@ CAST(:query AS tsquery)",
        both=" & ",
        either=" | ",
        but_not=" & !",
    ),
}


def of(connection: Connection) -> FullText:
    return _DIALECTS[connection.dialect.name]
