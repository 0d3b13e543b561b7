"""An index in memory, for skills that are not in a registry."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence

from skillkit.search import fts5
from skillkit.search.index import Document, Sample, Term, whole_name


class MemoryIndex:
    def __init__(self, documents: Iterable[Document]) -> None:
        self._documents = {document.key: document for document in documents}
        self._database = sqlite3.connect(":memory:")
        for statement in fts5.CREATE:
            self._database.execute(statement)
        rows = [document._asdict() for document in self._documents.values()]
        for statement in fts5.INSERT:
            self._database.executemany(statement, rows)

    def sample(self, size: int) -> Sample:
        keys = sorted(self._documents, reverse=True)[:size]
        return Sample(len(keys), min(keys, default=0))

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

    def close(self) -> None:
        self._database.close()
