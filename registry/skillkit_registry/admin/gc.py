"""Removes the blobs that no version needs."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, exists, or_, select

from skillkit.errors import ConfigError
from skillkit_registry.access import OPERATOR
from skillkit_registry.admin import ProgressTracker
from skillkit_registry.blobs import BlobInfo
from skillkit_registry.registry import Registry
from skillkit_registry.store import audit
from skillkit_registry.store.schema import versions

# An upload stores its blob before its row, and a backup reads its rows before their blobs.
GRACE_SECONDS = 3600


@dataclass(frozen=True)
class GcReport:
    digests: list[str]
    bytes: int


def collect(
    registry: Registry, *, dry_run: bool = False, track: ProgressTracker[BlobInfo] = iter
) -> GcReport:
    cutoff = time.time() - GRACE_SECONDS
    stored = list(registry.blobs.list())
    with registry.database.read() as connection:
        garbage = _garbage(connection, stored, cutoff)
    if not dry_run:
        garbage = [blob for blob in track(garbage) if _remove(registry, blob.digest, cutoff)]
    return GcReport([blob.digest for blob in garbage], sum(blob.size for blob in garbage))


def _garbage(connection: Connection, stored: list[BlobInfo], cutoff: float) -> list[BlobInfo]:
    in_use = or_(versions.c.deleted_at.is_(None), versions.c.deleted_at > int(cutoff))
    known, kept = set(), set()
    for digest, used in connection.execute(select(versions.c.digest, in_use)):
        known.add(digest)
        if used:
            kept.add(digest)
    garbage = [blob for blob in stored if blob.modified < cutoff and blob.digest not in kept]
    if garbage and known.isdisjoint(blob.digest for blob in stored):
        raise ConfigError(
            "the database knows none of these blobs, so they may be another registry's",
            hint="Nothing was removed. Give the same --data, --database and --blobs as to `serve`.",
        )
    return garbage


def _remove(registry: Registry, digest: str, cutoff: float) -> bool:
    """Check again under the write lock, as the content may have been uploaded since, and delete.

    An upload that stored the blob but has yet to write its row notices that it is gone.
    """
    live = exists().where(versions.c.digest == digest, versions.c.deleted_at.is_(None))
    with registry.database.write() as connection:
        blob = registry.blobs.info(digest)
        if blob is None or blob.modified >= cutoff or connection.scalar(select(live)):
            return False
        audit.record(connection, OPERATOR, "blob.delete", digest)
        registry.blobs.delete(digest)
    return True
