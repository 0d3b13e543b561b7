"""Loads one saved thread, and saves each change to its history as it happens."""

import json
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillkit.agent.events import NetworkRequest
from skillkit.agent.history import History, HistoryEntry, RequestHead
from skillkit.agent.prompt import is_context
from skillkit.agent.threads import transcript
from skillkit.agent.threads.transcript import describe
from skillkit.database import Database
from skillkit.model import Usage

TITLE_LENGTH = 200

_SINCE_LAST_RESTART = """
    SELECT kind, items, head FROM thread_entries WHERE thread_id = ? AND id >= (
        SELECT coalesce(max(id), 0) FROM thread_entries WHERE thread_id = ? AND kind = 'restart'
    ) ORDER BY id
"""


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
        """The folder for files that last as long as the thread. Its first user creates it."""
        self._database = database
        [(details, usage)] = database.rows(
            "SELECT details, usage FROM threads WHERE id = ?", self.id
        )
        self.details = ThreadDetails(**json.loads(details))
        self.usage = Usage(**json.loads(usage))
        self.history = History(self._since_last_restart(), thread_id=self.id, record=self._record)

    @property
    def has_begun(self) -> bool:
        return not all(map(is_context, self.history.items))

    def update(self, details: ThreadDetails) -> None:
        self._database.write("UPDATE threads SET details = ? WHERE id = ?", _json(details), self.id)
        self.details = details

    def add_usage(self, usage: Usage) -> None:
        total = self.usage + usage
        self._database.write("UPDATE threads SET usage = ? WHERE id = ?", _json(total), self.id)
        self.usage = total

    def log_request(self, request: NetworkRequest) -> None:
        insert = "INSERT INTO thread_requests (thread_id, time, request) VALUES (?, ?, ?)"
        self._database.write(insert, self.id, time.time(), _json(request))

    def _since_last_restart(self) -> Iterator[HistoryEntry]:
        for kind, items, head in self._database.rows(_SINCE_LAST_RESTART, self.id, self.id):
            yield HistoryEntry(kind, json.loads(items), head and RequestHead(**json.loads(head)))

    def _record(self, entry: HistoryEntry) -> None:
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


def _index(sql: sqlite3.Connection, entry_id: int | None, entry: HistoryEntry) -> str | None:
    """Make what `entry` says searchable, and return the title that it suggests."""
    said = [(kind, text) for kind, text in map(describe, entry.items) if kind != "context"]
    if words := "\n".join(text for _, text in said if text):
        sql.execute(
            "INSERT INTO thread_text (rowid, text) VALUES (?, ?)",
            (entry_id, transcript.indexable(words)),
        )
    requests = (" ".join(text.split()) for kind, text in said if kind == "user")
    return next((transcript.storable(text[:TITLE_LENGTH]) for text in requests), None)


def _json(record: object) -> str:
    return json.dumps(vars(record))
