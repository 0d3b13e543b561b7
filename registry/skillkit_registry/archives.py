"""Storing and reading a version's files."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from typing import IO, cast

from skillkit import wire
from skillkit.bundle import Bundle, read_zip, write_zip
from skillkit.errors import BundleError, IntegrityError
from skillkit_registry.access import Caller
from skillkit_registry.blobs import BlobStore
from skillkit_registry.registry import Registry
from skillkit_registry.store import lifecycle


def lost(version: wire.Version) -> IntegrityError:
    return IntegrityError(
        f"the registry has lost the files of {version.name}@{version.version}",
        hint="Publish the same content again, or restore the registry's blobs from a backup.",
    )


@contextmanager
def open_bundle(registry: Registry, caller: Caller, version: wire.Version) -> Iterator[Bundle]:
    """The files, to be looked at: a reviewer also gets those of a pending version."""
    lifecycle.require_inspectable(caller, version)
    with fetched(registry.blobs, version.digest) as file:
        if file is None:
            raise lost(version)
        yield read_zip(file)


@contextmanager
def fetched(blobs: BlobStore, digest: str) -> Iterator[IO[bytes] | None]:
    """A seekable copy of a blob, if there is one."""
    with tempfile.TemporaryFile() as file:
        if blob := blobs.get(digest):
            file.writelines(blob.chunks)
            file.seek(0)
        yield file if blob else None


def sha256_of(file: IO[bytes]) -> str:
    """Of the whole file, which is left at its start."""
    file.seek(0)
    sha256 = hashlib.file_digest(cast("BufferedIOBase", file), "sha256").hexdigest()
    file.seek(0)
    return sha256


def holds(file: IO[bytes], digest: str) -> bool:
    """Whether it is a zip of the files that `digest` stands for: the test that a client makes."""
    try:
        return read_zip(file).digest == digest
    except BundleError:
        return False


def store_bundle(blobs: BlobStore, bundle: Bundle, name: str) -> str:
    """Returns the hash of what is stored, which an earlier writer may have compressed otherwise."""
    with tempfile.TemporaryFile() as archive:
        write_zip(bundle, archive, folder=name)
        written = sha256_of(archive)
        blobs.put(bundle.digest, archive)
        stored = _stored_sha256(blobs, bundle.digest)
        if stored == written or _is_intact(blobs, bundle.digest):
            return stored
        # Recording the hash of a damaged blob would hide the damage from `admin check`.
        blobs.delete(bundle.digest)
        archive.seek(0)
        blobs.put(bundle.digest, archive)
        return _stored_sha256(blobs, bundle.digest)


def _stored_sha256(blobs: BlobStore, digest: str) -> str:
    if (blob := blobs.get(digest)) is None:
        raise OSError(f"the blob store did not keep {digest}")
    sha256 = hashlib.sha256()
    for chunk in blob.chunks:
        sha256.update(chunk)
    return sha256.hexdigest()


def _is_intact(blobs: BlobStore, digest: str) -> bool:
    with fetched(blobs, digest) as file:
        return file is not None and holds(file, digest)
