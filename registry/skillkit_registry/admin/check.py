"""Compares the blobs with what the database says of them."""

from dataclasses import dataclass, field
from typing import IO, Literal

from sqlalchemy import Connection, select

from skillkit_registry.admin import Track
from skillkit_registry.archives import fetched, holds, sha256_of
from skillkit_registry.registry import Registry
from skillkit_registry.store.schema import skills, versions


@dataclass(frozen=True)
class NeededBlob:
    digest: str
    archive_sha256: str
    versions: list[str] = field(default_factory=list)
    """Those that it serves, as `namespace/name@number`."""


@dataclass(frozen=True)
class Fault:
    digest: str
    problem: Literal["missing", "damaged"]
    versions: list[str]


@dataclass(frozen=True)
class Checked:
    blobs: int
    faults: list[Fault]


def check(registry: Registry, track: Track[NeededBlob] = iter) -> Checked:
    with registry.database.read() as connection:
        needed = needed_blobs(connection)
    faults = []
    for blob in track(needed):
        with fetched(registry.blobs, blob.digest) as file:
            if file is None:
                faults.append(Fault(blob.digest, "missing", blob.versions))
            elif not (is_intact(file, blob) and holds(file, blob.digest)):
                faults.append(Fault(blob.digest, "damaged", blob.versions))
    return Checked(len(needed), faults)


def needed_blobs(connection: Connection) -> list[NeededBlob]:
    """The blobs of all versions that are not deleted, whether or not they are served."""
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
    """Whether `file` has the bytes that were published. It is left at its start."""
    return sha256_of(file) == blob.archive_sha256
