"""Finds, locks, lists, searches and deletes the user's threads."""

import heapq
import json
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from skillkit.agent.threads import transcript
from skillkit.agent.threads.thread import Thread, ThreadDetails
from skillkit.agent.threads.transcript import Passage, entry_passages, request_passage
from skillkit.database import Database
from skillkit.errors import SkillkitError
from skillkit.files import locked, remove_untrusted
from skillkit.model import Usage

LAST = "last"
_SNIPPET = """
    SELECT snippet(thread_text, 0, '', '', '…', 12) FROM thread_text
    WHERE thread_text MATCH ? AND rowid = ?
"""
_MATCHES = """
    FROM thread_text JOIN thread_entries ON thread_entries.id = thread_text.rowid
    WHERE thread_text MATCH ?
"""


@dataclass(frozen=True)
class ThreadSummary:
    id: str
    title: str
    """The start of the user's first message."""
    created: datetime
    updated: datetime
    details: ThreadDetails
    usage: Usage


class ThreadError(SkillkitError):
    """No single thread has that name, or it is in use."""


class Threads:
    """The saved threads. One is named by its ID, by the start of its ID, or as "last".

    A thread that is created or opened is held until `close`, so that nobody else can add to it
    or delete it. The system lets go of it if the process dies.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._database = Database(path)
        self._folders = self._database.path.with_name("threads")
        self._locks: dict[str, ExitStack] = {}
        self._held: dict[str, Thread] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()
        for lock in self._locks.values():
            lock.close()

    def create(self, details: ThreadDetails) -> Thread:
        thread_id, now = str(uuid.uuid4()), time.time()
        self._lock(thread_id)
        insert = "INSERT INTO threads (id, created, updated, details) VALUES (?, ?, ?, ?)"
        self._database.write(insert, thread_id, now, now, json.dumps(vars(details)))
        return self.open(thread_id)

    def open(self, name: str) -> Thread:
        thread_id = self.find(name)
        if thread_id not in self._held:
            self._lock(thread_id)
            self.find(thread_id)  # Its last holder may have deleted it just now.
            self._held[thread_id] = Thread(self._database, thread_id, self._folders / thread_id)
        return self._held[thread_id]

    def delete(self, *names: str) -> list[str]:
        """Delete the threads, or none if one is missing or in use. Return their IDs."""
        ids = list(dict.fromkeys(map(self.find, names)))
        for thread_id in ids:
            self._lock(thread_id)
        for thread_id in ids:
            remove_untrusted(self._folders / thread_id)
        self._erase(ids)
        for thread_id in ids:
            self._held.pop(thread_id, None)
            self._locks.pop(thread_id).close()
            (self._folders / f"{thread_id}.lock").unlink(missing_ok=True)
        return ids

    def find(self, name: str) -> str:
        """Return the ID of the thread that `name` stands for."""
        start = transcript.storable(name).strip().lower()
        if start == LAST:
            found = self._database.rows("SELECT id FROM threads ORDER BY updated DESC LIMIT 1")
        else:
            found = self._database.rows("SELECT id FROM threads WHERE instr(id, ?) = 1", start)
        if not (found and start):
            raise _missing(name)
        if len(found) > 1:
            raise ThreadError(
                f"{len(found)} threads have an ID that starts with {start}",
                hint="Give more of the ID. See them with: skillkit threads --json",
            )
        return str(found[0][0])

    def summary(self, name: str) -> ThreadSummary:
        if found := self._summaries(where="id = ?", where_args=[self.find(name)]):
            return found[0]
        raise _missing(name)

    def recent(self, limit: int | None = None) -> list[ThreadSummary]:
        """Return the threads, with the most recently used first."""
        return self._summaries(order_by="updated DESC", limit=limit)

    def search(self, query: str, limit: int | None = None) -> list[tuple[ThreadSummary, str]]:
        """Return the threads that have every word of `query`, best first, with excerpts."""
        if not (phrases := transcript.phrases(query)):
            return []
        rows, any_phrase = self._database.rows, " OR ".join(phrases)
        # The words may be in different messages of a thread.
        with_every_phrase = set.intersection(
            *(set(rows(f"SELECT DISTINCT thread_id {_MATCHES}", each)) for each in phrases)
        )
        ranked = rows(f"SELECT thread_id, id {_MATCHES} ORDER BY rank, id DESC", any_phrase)
        best_entries: dict[str, int] = {}
        for thread_id, entry_id in ranked:
            if (thread_id,) in with_every_phrase:
                best_entries.setdefault(thread_id, entry_id)
        return [
            (found, transcript.readable(snippet))
            for thread_id, entry_id in list(best_entries.items())[:limit]
            for found in self._summaries(where="id = ?", where_args=[thread_id])
            for (snippet,) in rows(_SNIPPET, any_phrase, entry_id)
        ]

    def transcript(self, name: str) -> list[Passage]:
        """Return all that happened in a thread, also before its compactions."""
        thread_id = self.find(name)
        with self._database.tables() as tables:
            entries, requests = (
                tables[table].rows_where("thread_id = ?", [thread_id], order_by="id")
                for table in ("thread_entries", "thread_requests")
            )
            passages = entry_passages(entries), map(request_passage, requests)
            return list(heapq.merge(*passages, key=lambda each: each.time))

    def _summaries(self, **query: Any) -> list[ThreadSummary]:
        with self._database.tables() as tables:
            return [_summary(row) for row in tables["threads"].rows_where(**query)]

    def _lock(self, thread_id: str) -> None:
        if thread_id in self._locks:
            return
        self._folders.mkdir(mode=0o700, exist_ok=True)
        lock = ExitStack()
        try:
            lock.enter_context(locked(self._folders / f"{thread_id}.lock", wait=False))
        except BlockingIOError:
            raise ThreadError(
                f"thread {thread_id} is in use by another run or chat",
                hint="Wait for that to finish, or stop it.",
            ) from None
        self._locks[thread_id] = lock

    def _erase(self, ids: list[str]) -> None:
        """Leave nothing of them in the files, since a thread may hold a pasted secret."""
        rows = [(thread_id,) for thread_id in ids]
        with self._database.transaction() as sql:
            indexed = sql.executemany(
                "DELETE FROM thread_text"
                " WHERE rowid IN (SELECT id FROM thread_entries WHERE thread_id = ?)",
                rows,
            ).rowcount
            sql.executemany("DELETE FROM threads WHERE id = ?", rows)
            if indexed:  # The index keeps deleted words until it is merged.
                sql.execute("INSERT INTO thread_text (thread_text) VALUES ('optimize')")
        if indexed:
            self._database.rows("PRAGMA wal_checkpoint(TRUNCATE)")


def _summary(row: Mapping[str, Any]) -> ThreadSummary:
    return ThreadSummary(
        id=row["id"],
        title=row["title"] or "",
        created=datetime.fromtimestamp(row["created"], UTC),
        updated=datetime.fromtimestamp(row["updated"], UTC),
        details=ThreadDetails(**json.loads(row["details"])),
        usage=Usage(**json.loads(row["usage"])),
    )


def _missing(name: str) -> ThreadError:
    return ThreadError(f"there is no thread {name!r}", hint="See them with: skillkit threads")
