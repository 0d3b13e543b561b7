"""An index in memory, for skills that are not in a registry."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence

from skillkit.search import fts5
from skillkit.search.index import Document, Holders, Term, whole_name


class MemoryIndex:
    def __init__(self, documents: Iterable[Document]) -> None:
        self._documents = {document.key: document for document in documents}
        self._database = sqlite3.connect(":memory:")
        for statement in fts5.CREATE:
            self._database.execute(statement)
        # FTS5 writes out its buffer whenever a key is lower than the one before.
        rows = [document._asdict() for document in sorted(self._documents.values())]
        for statement in fts5.INSERT:
            self._database.executemany(statement, rows)

    def newest(self, limit: int) -> Mapping[int, int]:
        keys = sorted(self._documents, reverse=True)[:limit]
        return {key: self._documents[key].length for key in keys}

    def named(self, query: str) -> Sequence[int]:
        wanted = whole_name(query)
        return [key for key, each in self._documents.items() if each.whole_name == wanted]

    def matches(self, term: Term, limit: int, beside: Sequence[str] = ()) -> Mapping[int, int]:
        table = fts5.table_for(term)
        rows = self._database.execute(
            f"SELECT rowid FROM {table} WHERE {table} MATCH ? ORDER BY rowid DESC LIMIT ?",
            (fts5.query_for(term, beside), limit),
        )
        return {key: self._documents[key].length for (key,) in rows}

    def matches_among(self, terms: Sequence[Term], keys: Sequence[int]) -> Holders:
        return fts5.matches_among(self._database.execute, terms, keys)

    def close(self) -> None:
        self._database.close()
