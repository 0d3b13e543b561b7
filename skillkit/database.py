"""Opens the user's local database, brings its format up to date, and writes to it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillkit.config import data_dir
from skillkit.errors import SkillkitError, needing_full_install
from skillkit.files import locked

if TYPE_CHECKING:
    import sqlite_utils

BUSY_SECONDS = 30

# A database's format is the number of these that it has had. Append only. They are plain SQL so
# that a first run does not wait for sqlite-utils to be imported.
MIGRATIONS = (
    """
    CREATE TABLE threads (
        id TEXT PRIMARY KEY,
        created REAL NOT NULL,
        updated REAL NOT NULL,
        title TEXT,
        details TEXT NOT NULL,
        usage TEXT NOT NULL DEFAULT '{}'
    );
    CREATE TABLE thread_entries (
        id INTEGER PRIMARY KEY,
        thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
        time REAL NOT NULL,
        kind TEXT NOT NULL,
        head TEXT,
        items TEXT NOT NULL
    );
    CREATE INDEX thread_entries_by_thread ON thread_entries (thread_id);
    CREATE TABLE thread_requests (
        id INTEGER PRIMARY KEY,
        thread_id TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
        time REAL NOT NULL,
        request TEXT NOT NULL
    );
    CREATE INDEX thread_requests_by_thread ON thread_requests (thread_id);
    -- Its rowid is an entry's id.
    CREATE VIRTUAL TABLE thread_text USING fts5(text, tokenize = 'porter unicode61');
    """,
    """
    CREATE TABLE eval_runs (
        id TEXT PRIMARY KEY,
        digest TEXT NOT NULL,
        setup TEXT NOT NULL,
        details TEXT NOT NULL
    );
    CREATE TABLE eval_trials (
        run_id TEXT NOT NULL REFERENCES eval_runs ON DELETE CASCADE,
        case_name TEXT NOT NULL,
        number INTEGER NOT NULL,
        arm TEXT NOT NULL,
        trial TEXT NOT NULL,
        PRIMARY KEY (run_id, case_name, number, arm)
    );
    """,
)


class DatabaseError(SkillkitError):
    """The local database cannot be read or written."""


class Database:
    """A connection to the local database. Any number of processes may have their own."""

    def __init__(self, path: Path | None = None, migrations: Sequence[str] = MIGRATIONS) -> None:
        self.path = path or data_dir() / "skillkit.db"
        with self._translating_errors():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Processes that switch a new file to WAL together fail instead of waiting.
            with locked(self.path.with_suffix(".lock")):
                if not self.path.exists():
                    self.path.touch(mode=0o600)  # SQLite gives its journal files the same mode.
                self._connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS)
                try:
                    self._prepare(migrations)
                except BaseException:
                    self.close()
                    raise

    def close(self) -> None:
        self._connection.close()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._translating_errors():
            return self._connection.execute(sql, parameters).fetchall()

    def write(self, sql: str, *parameters: object) -> None:
        with self.transaction() as connection:
            connection.execute(sql, parameters)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write all or nothing. Once it ends, killing the process cannot lose what was written."""
        with self._translating_errors(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    @contextmanager
    def tables(self) -> Iterator["sqlite_utils.Database"]:
        """Yield the database through sqlite-utils, which is too slow to import for a run."""
        with needing_full_install():
            import sqlite_utils

        with self._translating_errors():
            yield sqlite_utils.Database(self._connection, execute_plugins=False)

    def _prepare(self, migrations: Sequence[str]) -> None:
        [(version,)] = self.rows("PRAGMA user_version")
        if version > len(migrations):
            raise DatabaseError(
                f"{self.path} has format {version}, and this skillkit reads up to "
                f"{len(migrations)}",
                hint="Upgrade skillkit, or set SKILLKIT_HOME to another folder.",
            )
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
        )
        for number, script in enumerate(migrations[version:], start=version + 1):
            self._connection.executescript(
                f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;"
            )

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise DatabaseError(f"cannot use {self.path}: {error}", hint=_hint(error)) from error


def _hint(error: Exception) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return "It is damaged. Restore it from a backup, or move it away to start a new one."
    if name.startswith("SQLITE_BUSY"):
        return "Another program is writing to it. Close that program and try again."
    return "Check its permissions and that the disk has room, or set SKILLKIT_HOME elsewhere."
