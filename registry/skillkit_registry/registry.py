"""All of a registry's state: a database and a blob store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from skillkit.errors import ConfigError
from skillkit_registry import migrations
from skillkit_registry.blobs import BlobStore
from skillkit_registry.blobs.disk import DiskBlobStore
from skillkit_registry.store.database import Database

DATABASE_FILE = "registry.db"


@dataclass(frozen=True)
class Registry:
    database: Database
    blobs: BlobStore


@contextmanager
def open_registry(folder: Path) -> Iterator[Registry]:
    """Open the registry kept in `folder`, creating or upgrading it as needed."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(Database(folder / DATABASE_FILE)) as database:
        try:
            with database.write() as connection:
                migrations.upgrade(connection)
        except DBAPIError as error:
            raise ConfigError(
                f"cannot use {folder / DATABASE_FILE}: {error.orig}",
                hint="Check its permissions, restore it, or choose another folder with --data.",
            ) from error
        yield Registry(database, DiskBlobStore(folder / "blobs"))
