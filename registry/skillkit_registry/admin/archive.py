"""The layout of a backup: a zip that does not depend on the kind of database or blob store."""

from typing import Final

from alembic.runtime.migration import MigrationContext
from pydantic import BaseModel
from sqlalchemy import Connection, Table

from skillkit_registry.admin.check import Fault
from skillkit_registry.store import schema

FORMAT: Final = 1
MANIFEST = "skillkit-backup.json"

# Parents come before children. Sign-ins and counts of attempts are not worth keeping.
TABLES = [
    table
    for table in schema.metadata.sorted_tables
    if table not in (schema.sessions, schema.attempts)
]


class Header(BaseModel):
    """What the manifest of every format begins with."""

    format: int
    revision: str
    """Of the database's schema."""


class Manifest(Header):
    created_at: int
    rows: dict[str, int]
    blobs: int
    faults: list[Fault]
    """Blobs that are left out, since the registry had already lost them."""


def table_entry(table: Table) -> str:
    return f"tables/{table.name}.jsonl"


def blob_entry(digest: str) -> str:
    return f"blobs/{digest.removeprefix('sha256:')}.zip"


def revision_of(connection: Connection) -> str:
    return MigrationContext.configure(connection).get_current_revision() or ""
