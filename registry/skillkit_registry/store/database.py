"""The interface to a database, whose transactions behave alike on SQLite and PostgreSQL."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Connection, Select

BUSY_SECONDS = 30

Lookup = Callable[[Mapping[str, object]], Sequence[Sequence[Any]]]


class Database(Protocol):
    location: str
    """The database's path or URL, for messages. It holds no password."""
    local: bool
    """Whether the database is reached without a network."""

    def read(self) -> AbstractContextManager[Connection]:
        """Begin a transaction on a consistent snapshot. It never waits for a writer."""

    def write(self) -> AbstractContextManager[Connection]:
        """Begin the only write among all replicas, so what it reads holds until it commits."""

    def prepare(self, query: Select[*tuple[Any, ...]]) -> Lookup:
        """Return `query` as a function of its parameters, at the least cost for each call.

        A `local` database never waits: it gives no rows if it cannot answer at once.
        """

    def close(self) -> None: ...
