"""Transactions, with the same promises on SQLite and PostgreSQL."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection

BUSY_SECONDS = 30


class Database(Protocol):
    location: str
    """Where it is, for messages. It holds no password."""

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view, which never waits for a writer."""

    def write(self) -> AbstractContextManager[Connection]:
        """The only writer among all replicas: what it has read stays true until it commits."""

    async def stamp(self) -> object | None:
        """A value that changes with every commit, by any process. None if that cannot be told."""

    def close(self) -> None: ...
