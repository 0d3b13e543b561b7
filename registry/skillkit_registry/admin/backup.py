"""Writes and restores backups, which are zips that any kind of database and blob store can take."""

import json
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Final
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from alembic.runtime.migration import MigrationContext
from pydantic import BaseModel
from sqlalchemy import Connection, Table, delete, func, insert, select
from sqlalchemy.exc import DataError, IntegrityError

from skillkit import errors
from skillkit.bundle import DEFAULT_NAMESPACE
from skillkit.files import atomic_file
from skillkit_registry.access import OPERATOR
from skillkit_registry.admin import ProgressTracker
from skillkit_registry.admin.check import BlobFault, NeededBlob, is_intact, needed_blobs
from skillkit_registry.archives import open_blob
from skillkit_registry.blobs import BlobStore
from skillkit_registry.migrations import history
from skillkit_registry.registry import Registry
from skillkit_registry.store import audit, embeddings, schema, search_index

FORMAT: Final = 1
MANIFEST = "skillkit-backup.json"

_BATCH_ROWS = 500
_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, DataError, IntegrityError)

# Parents come before children. Sign-ins, counts of attempts and vectors are not worth keeping.
_LEFT_OUT = (schema.sessions, schema.logins, schema.attempts, schema.embeddings)
TABLES = [
    table
    for table in schema.metadata.sorted_tables
    if table not in (*_LEFT_OUT, schema.change_stamp)  # A stamp must never come round again.
]

# The schemas whose backups can be restored. An older one's rows load as they are, because every
# column that has been added since is optional, and its manifest names the tables that it has.
_REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006")


class _Header(BaseModel):
    """The fields that the manifest has in every format."""

    format: int
    revision: str
    """The revision of the database's schema."""


class Manifest(_Header):
    created_at: int
    rows: dict[str, int]
    blobs: int
    faults: list[BlobFault]
    """The blobs that were left out because the registry had already lost them."""


def table_entry(table: Table) -> str:
    return f"tables/{table.name}.jsonl"


def blob_entry(digest: str) -> str:
    return f"blobs/{digest.removeprefix('sha256:')}.zip"


def _revision_of(connection: Connection) -> str:
    return MigrationContext.configure(connection).get_current_revision() or ""


def backup(registry: Registry, path: Path, track: ProgressTracker[NeededBlob] = iter) -> Manifest:
    """Save a snapshot of the registry. A lost blob is reported, and the rest is still saved."""
    if path.exists():
        raise errors.ConfigError(
            f"{path} already exists", hint="Choose a new name for each backup."
        )
    if not path.parent.is_dir():
        raise errors.ConfigError(f"there is no folder {path.parent}", hint="Create it first.")
    with atomic_file(path, private=True) as file, ZipFile(file, "w", ZIP_DEFLATED) as out:
        with registry.database.read() as connection:
            created_at, revision = int(time.time()), _revision_of(connection)
            rows = {table.name: _add_table(out, connection, table) for table in TABLES}
            needed = needed_blobs(connection)
        # Blobs never change, so the snapshot need not be held while they are copied.
        faults = [
            fault for blob in track(needed) if (fault := _add_blob(out, registry.blobs, blob))
        ]
        manifest = Manifest(
            format=FORMAT,
            revision=revision,
            created_at=created_at,
            rows=rows,
            blobs=len(needed) - len(faults),
            faults=faults,
        )
        out.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _add_table(out: ZipFile, connection: Connection, table: Table) -> int:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH_ROWS)
    count = 0
    with out.open(table_entry(table), "w", force_zip64=True) as entry:
        for row in connection.execute(query).mappings():
            entry.write(json.dumps(dict(row)).encode() + b"\n")
            count += 1
    return count


def _add_blob(out: ZipFile, store: BlobStore, blob: NeededBlob) -> BlobFault | None:
    with open_blob(store, blob.digest) as file:
        if file is None:
            return BlobFault(blob.digest, "missing", blob.versions)
        if not is_intact(file, blob):
            return BlobFault(blob.digest, "damaged", blob.versions)
        with out.open(ZipInfo(blob_entry(blob.digest)), "w") as entry:  # It is stored as it is.
            shutil.copyfileobj(file, entry)
    return None


@contextmanager
def open_backup(path: Path) -> Iterator[ZipFile]:
    """Open a backup, and turn any damage found while it is read into an `IntegrityError`."""
    try:
        with ZipFile(path) as backup:
            if MANIFEST not in backup.namelist():
                raise BadZipFile(f"it has no {MANIFEST}")
            yield backup
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise errors.IntegrityError(
            f"{path} is damaged, or is not a backup: {cause}",
            hint="Nothing was restored. Use a file that `skillkit admin backup` wrote.",
        ) from error


def restore(
    registry: Registry, backup: ZipFile, track: ProgressTracker[NeededBlob] = iter
) -> Manifest:
    """Restore all or nothing, by storing the blobs and then every row in one transaction."""
    with registry.database.read() as connection:
        manifest = _read_manifest(backup, _revision_of(connection))
        _require_empty(connection)

    for blob in track(_blobs_in(backup, manifest)):
        with backup.open(blob_entry(blob.digest)) as content:
            _store(registry.blobs, blob, content)

    with registry.database.write() as connection:
        _require_empty(connection)  # A server may have taken an upload meanwhile.
        for table in reversed(schema.metadata.sorted_tables):
            connection.execute(delete(table))
        for table in TABLES:
            if table.name not in manifest.rows:
                continue
            if _load(connection, table, backup) != manifest.rows[table.name]:
                raise BadZipFile(f"the table {table.name} is not complete")
            _advance_sequence(connection, table)
        if manifest.revision < "0003":
            history.recover(connection)
        if manifest.revision < "0004":
            history.summarise_versions(connection)
        search_index.rebuild(connection)
        embeddings.add_missing(connection)
        detail = f"from a backup made at {manifest.created_at}"
        audit.record(connection, OPERATOR, "registry.restore", "registry", detail=detail)
    return manifest


def _read_manifest(backup: ZipFile, revision: str) -> Manifest:
    text = backup.read(MANIFEST)
    header = _Header.model_validate_json(text)
    if header.format != FORMAT or header.revision not in _REVISIONS:
        raise errors.ConfigError(
            f"the backup has format {header.format} and schema {header.revision}, "
            f"but this skillkit reads format {FORMAT} and schemas up to {revision}",
            hint="Restore it with the release that wrote it, or a newer one.",
        )
    return Manifest.model_validate_json(text)


def _require_empty(connection: Connection) -> None:
    """Refuse a registry that has been used. One that has only its first admin counts as empty."""
    signs_of_use = (
        select(schema.skills.c.pk),
        select(schema.mirrors.c.id),
        select(schema.collections.c.name),
        select(schema.users.c.pk).offset(1),
        select(schema.namespaces.c.name).where(schema.namespaces.c.name != DEFAULT_NAMESPACE),
    )
    if any(connection.execute(query.limit(1)).first() for query in signs_of_use):
        raise errors.ConflictError(
            "this registry already has skills, users or namespaces",
            hint="Nothing was changed. Restore into a new --data folder or an empty --database.",
        )


def _blobs_in(backup: ZipFile, manifest: Manifest) -> list[NeededBlob]:
    lost = {fault.digest for fault in manifest.faults}
    with backup.open(table_entry(schema.versions)) as lines:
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
    with open_blob(store, blob.digest) as present:
        if present and not is_intact(present, blob):
            store.delete(blob.digest)
    store.put(blob.digest, content)


def _load(connection: Connection, table: Table, backup: ZipFile) -> int:
    count = 0
    with backup.open(table_entry(table)) as lines:
        while batch := [json.loads(line) for line in islice(lines, _BATCH_ROWS)]:
            connection.execute(insert(table), batch)
            count += len(batch)
    return count


def _advance_sequence(connection: Connection, table: Table) -> None:
    """Advance PostgreSQL's sequence, which does not notice rows that bring their own keys."""
    key = table.autoincrement_column
    if key is not None and connection.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, key.name)
        following = func.coalesce(func.max(key), 0) + 1
        connection.execute(select(func.setval(sequence, following, False)))
