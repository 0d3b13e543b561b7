"""Reads a backup into an empty registry."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from sqlalchemy import Connection, Table, delete, func, insert, select
from sqlalchemy.exc import DataError, IntegrityError

from skillkit import errors
from skillkit.bundle import DEFAULT_NAMESPACE
from skillkit_registry.access import OPERATOR
from skillkit_registry.admin import Track, archive
from skillkit_registry.admin.check import NeededBlob, is_intact
from skillkit_registry.archives import fetched
from skillkit_registry.blobs import BlobStore
from skillkit_registry.registry import Registry
from skillkit_registry.store import audit, schema, search

_BATCH_ROWS = 500
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, DataError, IntegrityError)


@contextmanager
def open_backup(path: Path) -> Iterator[ZipFile]:
    """Also explains whatever damage is found while the backup is read."""
    try:
        with ZipFile(path) as backup:
            if archive.MANIFEST not in backup.namelist():
                raise BadZipFile(f"it has no {archive.MANIFEST}")
            yield backup
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise errors.IntegrityError(
            f"{path} is damaged, or is not a backup: {cause}",
            hint="Nothing was restored. Use a file that `skillkit admin backup` wrote.",
        ) from error


def restore(
    registry: Registry, backup: ZipFile, track: Track[NeededBlob] = iter
) -> archive.Manifest:
    """All or nothing: the blobs go first, and then every row in one transaction."""
    with registry.database.read() as connection:
        manifest = _read_manifest(backup, archive.revision_of(connection))
        _require_empty(connection)

    for blob in track(_blobs_in(backup, manifest)):
        with backup.open(archive.blob_entry(blob.digest)) as content:
            _store(registry.blobs, blob, content)

    with registry.database.write() as connection:
        _require_empty(connection)  # A server may have taken an upload meanwhile.
        for table in reversed(schema.metadata.sorted_tables):
            connection.execute(delete(table))
        for table in archive.TABLES:
            if _load(connection, table, backup) != manifest.rows[table.name]:
                raise BadZipFile(f"the table {table.name} is not complete")
            _continue_numbering(connection, table)
        search.rebuild(connection)
        detail = f"from a backup made at {manifest.created_at}"
        audit.record(connection, OPERATOR, "registry.restore", "registry", detail=detail)
    return manifest


def _read_manifest(backup: ZipFile, revision: str) -> archive.Manifest:
    text = backup.read(archive.MANIFEST)
    header = archive.Header.model_validate_json(text)
    if (header.format, header.revision) != (archive.FORMAT, revision):
        raise errors.ConfigError(
            f"the backup has format {header.format} and schema {header.revision}, "
            f"but this skillkit reads format {archive.FORMAT} and schema {revision}",
            hint="Restore it with the release that wrote it. A newer one then upgrades the data.",
        )
    return archive.Manifest.model_validate_json(text)


def _require_empty(connection: Connection) -> None:
    """A registry that has only been started is empty, though it has its first admin."""
    signs_of_use = (
        select(schema.skills.c.pk),
        select(schema.users.c.pk).offset(1),
        select(schema.namespaces.c.name).where(schema.namespaces.c.name != DEFAULT_NAMESPACE),
    )
    if any(connection.execute(query.limit(1)).first() for query in signs_of_use):
        raise errors.ConflictError(
            "this registry already has skills, users or namespaces",
            hint="Nothing was changed. Restore into a new --data folder or an empty --database.",
        )


def _blobs_in(backup: ZipFile, manifest: archive.Manifest) -> list[NeededBlob]:
    lost = {fault.digest for fault in manifest.faults}
    with backup.open(archive.table_entry(schema.versions)) as lines:
        blobs = {
            row["digest"]: NeededBlob(row["digest"], row["archive_sha256"])
            for row in map(json.loads, lines)
            if row["deleted_at"] is None and row["digest"] not in lost
        }
    return list(blobs.values())


def _store(store: BlobStore, blob: NeededBlob, content: IO[bytes]) -> None:
    if not is_intact(content, blob):
        raise BadZipFile(f"the blob {blob.digest} has changed")
    # The store may have outlived its database, and `put` keeps the bytes that it finds.
    with fetched(store, blob.digest) as present:
        if present and not is_intact(present, blob):
            store.delete(blob.digest)
    store.put(blob.digest, content)


def _load(connection: Connection, table: Table, backup: ZipFile) -> int:
    count = 0
    with backup.open(archive.table_entry(table)) as lines:
        while batch := [json.loads(line) for line in islice(lines, _BATCH_ROWS)]:
            connection.execute(insert(table), batch)
            count += len(batch)
    return count


def _continue_numbering(connection: Connection, table: Table) -> None:
    """PostgreSQL's sequences do not notice rows that bring their own keys."""
    key = table.autoincrement_column
    if key is not None and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, key.name)
        following = func.coalesce(func.max(key), 0) + 1
        connection.execute(select(func.setval(sequence, following, False)))
