"""All of the user's threads: finding one, holding it, and deleting it."""

import json
import os
import shutil
import time
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from skillkit.agent.threads import fulltext, reading
from skillkit.agent.threads.reading import ThreadSummary
from skillkit.agent.threads.thread import Thread, ThreadDetails
from skillkit.agent.threads.transcript import Passage
from skillkit.database import Database
from skillkit.errors import SkillkitError
from skillkit.files import locked

LAST = "last"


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
        with self._database.transaction() as sql:
            sql.execute(
                "INSERT INTO threads (id, created, updated, details) VALUES (?, ?, ?, ?)",
                (thread_id, now, now, json.dumps(vars(details))),
            )
        return self.open(thread_id)

    def open(self, name: str) -> Thread:
        thread_id = self.find(name)
        if thread_id not in self._held:
            self._lock(thread_id)
            self.find(thread_id)  # Its last holder may have deleted it just now.
            self._held[thread_id] = Thread(self._database, thread_id, self._folders / thread_id)
        return self._held[thread_id]

    def delete(self, *names: str) -> list[str]:
        """Delete every thread named, or none if one is missing or in use. Gives their IDs."""
        ids = list(dict.fromkeys(map(self.find, names)))
        for thread_id in ids:
            self._lock(thread_id)
        for thread_id in ids:
            _remove_folder(self._folders / thread_id)
        self._erase(ids)
        for thread_id in ids:
            self._held.pop(thread_id, None)
            self._locks.pop(thread_id).close()
            (self._folders / f"{thread_id}.lock").unlink(missing_ok=True)
        return ids

    def find(self, name: str) -> str:
        """The ID of the thread that `name` stands for."""
        start = fulltext.storable(name).strip().lower()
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
        if found := reading.summary(self._database, self.find(name)):
            return found
        raise _missing(name)

    def recent(self, limit: int | None = None) -> list[ThreadSummary]:
        """The most recently used first."""
        return reading.recent(self._database, limit)

    def search(self, query: str, limit: int | None = None) -> list[tuple[ThreadSummary, str]]:
        """The threads that have every word of `query`, best first, each with an excerpt."""
        return reading.search(self._database, query, limit)

    def transcript(self, name: str) -> list[Passage]:
        """All that happened in a thread, also before its compactions."""
        return reading.transcript(self._database, self.find(name))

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


def _missing(name: str) -> ThreadError:
    return ThreadError(f"there is no thread {name!r}", hint="See them with: skillkit threads")


def _remove_folder(folder: Path) -> None:
    if not folder.exists():
        return
    # A container could write here, so there may be read-only folders, and links to anywhere.
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder)
