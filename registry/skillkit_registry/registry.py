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
from skillkit_registry.settings import DEFAULTS, Settings
from skillkit_registry.store.database import Database
from skillkit_registry.store.sqlite import SqliteDatabase

DATABASE_FILE = "registry.db"


@dataclass(frozen=True)
class Registry:
    database: Database
    blobs: BlobStore
    settings: Settings = DEFAULTS


@contextmanager
def open_registry(
    folder: Path,
    *,
    database: str | None = None,
    blobs: str | None = None,
    settings: Settings = DEFAULTS,
) -> Iterator[Registry]:
    """Open a registry, creating or upgrading it as needed.

    `database` and `blobs` are URLs. What has none is kept in `folder`.
    """
    if not (database and blobs):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    store = DiskBlobStore(folder / "blobs")
    with closing(SqliteDatabase(folder / DATABASE_FILE)) as opened:
        try:
            with opened.write() as connection:
                migrations.upgrade(connection)
        except DBAPIError as error:
            raise ConfigError(
                f"cannot use {opened.location}: {error.orig}",
                hint="Check its permissions, restore it, or choose another folder with --data.",
            ) from error
        yield Registry(opened, store, settings)
