"""Compares the blobs with what the database says of them."""

from dataclasses import dataclass, field
from typing import IO, Literal

from sqlalchemy import Connection, select

from skillkit_registry.admin import ProgressTracker
from skillkit_registry.archives import matches_digest, open_blob, sha256_of
from skillkit_registry.registry import Registry
from skillkit_registry.store.schema import skills, versions


@dataclass(frozen=True)
class NeededBlob:
    digest: str
    archive_sha256: str
    versions: list[str] = field(default_factory=list)
    """The versions that have this content, as `namespace/name@number`."""


@dataclass(frozen=True)
class BlobFault:
    digest: str
    problem: Literal["missing", "damaged"]
    versions: list[str]


@dataclass(frozen=True)
class CheckReport:
    blobs: int
    faults: list[BlobFault]


def check(registry: Registry, track: ProgressTracker[NeededBlob] = iter) -> CheckReport:
    with registry.database.read() as connection:
        needed = needed_blobs(connection)
    faults = []
    for blob in track(needed):
        with open_blob(registry.blobs, blob.digest) as file:
            if file is None:
                faults.append(BlobFault(blob.digest, "missing", blob.versions))
            elif not (is_intact(file, blob) and matches_digest(file, blob.digest)):
                faults.append(BlobFault(blob.digest, "damaged", blob.versions))
    return CheckReport(len(needed), faults)


def needed_blobs(connection: Connection) -> list[NeededBlob]:
    """Return the blobs of all versions that are not deleted, whether or not they are served."""
    rows = connection.execute(
        select(
            versions.c.digest,
            versions.c.archive_sha256,
            skills.c.namespace,
            skills.c.name,
            versions.c.number,
        )
        .join_from(versions, skills)
        .where(versions.c.deleted_at.is_(None))
        .order_by(skills.c.pk, versions.c.number)
    )
    needed: dict[str, NeededBlob] = {}
    for digest, archive_sha256, namespace, name, number in rows:
        blob = needed.setdefault(digest, NeededBlob(digest, archive_sha256))
        blob.versions.append(f"{namespace}/{name}@{number}")
    return list(needed.values())


def is_intact(file: IO[bytes], blob: NeededBlob) -> bool:
    """Return whether `file` has the bytes that were published, and leave it at its start."""
    return sha256_of(file) == blob.archive_sha256
