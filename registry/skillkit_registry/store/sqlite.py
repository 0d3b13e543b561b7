"""Keeps a registry's database in one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Select, create_engine, event
from sqlalchemy.dialects import sqlite

from skillkit_registry.store.database import BUSY_SECONDS, Lookup


class SqliteDatabase:
    local = True

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": BUSY_SECONDS},
            hide_parameters=True,
            pool_size=16,
            max_overflow=-1,  # The server's threads are the bound, so nobody waits for one.
            pool_use_lifo=True,  # The connection used last has the warmest cache.
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite's own waiting is sleeping and retrying, which starves writers under load.
        self._writer = threading.Lock()
        # Two statements at once on one connection would share the older one's view.
        self._direct_lock = threading.Lock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._writer, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def prepare(self, query: Select[*tuple[Any, ...]]) -> Lookup:
        # Straight to the driver: the pool, a transaction and result objects cost ten times as much.
        compiled = query.compile(dialect=sqlite.dialect(paramstyle="named"))
        statement, constants = str(compiled), compiled.params

        def lookup(values: Mapping[str, object]) -> Sequence[Sequence[Any]]:
            try:
                with self._direct_lock:
                    return self._direct.execute(statement, {**constants, **values}).fetchall()
            except sqlite3.DatabaseError:
                return []

        return lookup

    def close(self) -> None:
        if "_direct" in vars(self):
            self._direct.close()
        self._engine.dispose()

    @cached_property
    def _direct(self) -> sqlite3.Connection:
        return sqlite3.connect(self.location, timeout=0, check_same_thread=False)


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # The driver would begin too late, at the first write.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
