"""Transactions, with the same promises on SQLite and PostgreSQL."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sqlalchemy import Connection, Select

BUSY_SECONDS = 30

Lookup = Callable[[Mapping[str, object]], Sequence[Sequence[Any]]]


class Database(Protocol):
    location: str
    """Where it is, for messages. It holds no password."""
    local: bool
    """Whether it is reached without a network."""

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent view, which never waits for a writer."""

    def write(self) -> AbstractContextManager[Connection]:
        """The only writer among all replicas: what it has read stays true until it commits."""

    def prepare(self, query: Select[*tuple[Any, ...]]) -> Lookup:
        """`query` as a function of its parameters, at the least cost for each call.

        A `local` database never waits: it gives no rows if it cannot answer at once.
        """

    def close(self) -> None: ...
