"""One saved thread, which writes down each change to its history as it happens."""

import json
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillkit.agent.events import NetworkRequest
from skillkit.agent.history import Entry, Head, History
from skillkit.agent.threads import fulltext
from skillkit.agent.threads.transcript import describe
from skillkit.database import Database
from skillkit.model import Usage

TITLE_LENGTH = 200


@dataclass(frozen=True)
class ThreadDetails:
    """What a resumed run needs besides the history. All of it is JSON, and none of it secret."""

    workspace: str
    skills: list[dict[str, Any]] = field(default_factory=list)
    model: str = ""
    settings: dict[str, Any] = field(default_factory=dict)


class Thread:
    """A thread that this process holds. `Threads.create` and `Threads.open` give one."""

    def __init__(self, database: Database, thread_id: str, folder: Path) -> None:
        self.id = thread_id
        self.folder = folder
        """For files that last as long as the thread. Whoever first needs it creates it."""
        self._database = database
        [(details, usage)] = database.rows(
            "SELECT details, usage FROM threads WHERE id = ?", self.id
        )
        self.details = ThreadDetails(**json.loads(details))
        self.usage = Usage(**json.loads(usage))
        self.history = History(self._since_last_restart(), thread_id=self.id, record=self._record)

    def update(self, details: ThreadDetails) -> None:
        with self._database.transaction() as sql:
            sql.execute("UPDATE threads SET details = ? WHERE id = ?", (_json(details), self.id))
        self.details = details

    def add_usage(self, usage: Usage) -> None:
        total = self.usage + usage
        with self._database.transaction() as sql:
            sql.execute("UPDATE threads SET usage = ? WHERE id = ?", (_json(total), self.id))
        self.usage = total

    def log_request(self, request: NetworkRequest) -> None:
        with self._database.transaction() as sql:
            sql.execute(
                "INSERT INTO thread_requests (thread_id, time, request) VALUES (?, ?, ?)",
                (self.id, time.time(), _json(request)),
            )

    def _since_last_restart(self) -> Iterator[Entry]:
        rows = self._database.rows(
            """
            SELECT kind, items, head FROM thread_entries
            WHERE thread_id = ? AND id >= (
                SELECT coalesce(max(id), 0) FROM thread_entries
                WHERE thread_id = ? AND kind = 'restart'
            )
            ORDER BY id
            """,
            self.id,
            self.id,
        )
        for kind, items, head in rows:
            yield Entry(kind, json.loads(items), head and Head(**json.loads(head)))

    def _record(self, entry: Entry) -> None:
        now = time.time()
        head = entry.head and _json(entry.head)
        with self._database.transaction() as sql:
            added = sql.execute(
                "INSERT INTO thread_entries (thread_id, time, kind, head, items)"
                " VALUES (?, ?, ?, ?, ?)",
                (self.id, now, entry.kind, head, json.dumps(list(entry.items))),
            )
            # A restart holds only our own context and what was said before.
            title = None if entry.kind == "restart" else _index(sql, added.lastrowid, entry)
            sql.execute(
                "UPDATE threads SET updated = ?, title = coalesce(title, ?) WHERE id = ?",
                (now, title, self.id),
            )


def _index(sql: sqlite3.Connection, entry_id: int | None, entry: Entry) -> str | None:
    """Make what `entry` says searchable, and give the title that it suggests."""
    said = [(kind, text) for kind, text in map(describe, entry.items) if kind != "context"]
    if words := "\n".join(text for _, text in said if text):
        sql.execute(
            "INSERT INTO thread_text (rowid, text) VALUES (?, ?)",
            (entry_id, fulltext.indexable(words)),
        )
    requests = (" ".join(text.split()) for kind, text in said if kind == "user")
    return next((fulltext.storable(text[:TITLE_LENGTH]) for text in requests), None)


def _json(record: object) -> str:
    return json.dumps(vars(record))
