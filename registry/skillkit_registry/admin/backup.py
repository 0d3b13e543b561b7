"""Writes a backup."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from sqlalchemy import Connection, Table, select

from skillkit.errors import ConfigError
from skillkit_registry.admin import Track, archive
from skillkit_registry.admin.check import Fault, NeededBlob, is_intact, needed_blobs
from skillkit_registry.archives import fetched
from skillkit_registry.blobs import BlobStore
from skillkit_registry.registry import Registry

_BATCH_ROWS = 1000


def backup(registry: Registry, path: Path, track: Track[NeededBlob] = iter) -> archive.Manifest:
    """Save the registry as it is at one moment. A lost blob is reported, and costs no other."""
    with _whole_or_absent(path) as file, ZipFile(file, "w", ZIP_DEFLATED) as out:
        with registry.database.read() as connection:
            created_at, revision = int(time.time()), archive.revision_of(connection)
            rows = {table.name: _add_table(out, connection, table) for table in archive.TABLES}
            needed = needed_blobs(connection)
        # Blobs never change, so the snapshot need not be held while they are copied.
        faults = [
            fault for blob in track(needed) if (fault := _add_blob(out, registry.blobs, blob))
        ]
        manifest = archive.Manifest(
            format=archive.FORMAT,
            revision=revision,
            created_at=created_at,
            rows=rows,
            blobs=len(needed) - len(faults),
            faults=faults,
        )
        out.writestr(archive.MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _add_table(out: ZipFile, connection: Connection, table: Table) -> int:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH_ROWS)
    count = 0
    with out.open(archive.table_entry(table), "w", force_zip64=True) as entry:
        for row in connection.execute(query).mappings():
            entry.write(json.dumps(dict(row)).encode() + b"\n")
            count += 1
    return count


def _add_blob(out: ZipFile, store: BlobStore, blob: NeededBlob) -> Fault | None:
    with fetched(store, blob.digest) as file:
        if file is None:
            return Fault(blob.digest, "missing", blob.versions)
        if not is_intact(file, blob):
            return Fault(blob.digest, "damaged", blob.versions)
        with out.open(ZipInfo(archive.blob_entry(blob.digest)), "w") as entry:  # Not deflated.
            shutil.copyfileobj(file, entry)
    return None


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[IO[bytes]]:
    """A new file that only its owner can read, and that gets its name once it is complete."""
    if path.exists():
        raise ConfigError(f"{path} already exists", hint="Choose a new name for each backup.")
    if not path.parent.is_dir():
        raise ConfigError(f"there is no folder {path.parent}", hint="Create it first.")
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".part")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
