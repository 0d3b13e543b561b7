"""Storing and reading a version's files."""

import hashlib
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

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
    if (blob := registry.blobs.get(version.digest)) is None:
        raise lost(version)
    with tempfile.TemporaryFile() as archive:
        archive.writelines(blob.chunks)
        yield read_zip(archive)


def store_bundle(blobs: BlobStore, bundle: Bundle, name: str) -> str:
    """Returns the hash of what is stored, which an earlier writer may have compressed otherwise."""
    with tempfile.TemporaryFile() as archive:
        write_zip(bundle, archive, folder=name)
        written = _put(blobs, bundle.digest, archive)
        stored = _stored_sha256(blobs, bundle.digest)
        if stored == written or _is_intact(blobs, bundle.digest):
            return stored
        # Recording the hash of a damaged blob would hide the damage from `admin check`.
        blobs.delete(bundle.digest)
        _put(blobs, bundle.digest, archive)
        return _stored_sha256(blobs, bundle.digest)


def _put(blobs: BlobStore, digest: str, archive: io.BufferedRandom) -> str:
    archive.seek(0)
    sha256 = hashlib.file_digest(archive, "sha256").hexdigest()
    archive.seek(0)
    blobs.put(digest, archive)
    return sha256


def _stored_sha256(blobs: BlobStore, digest: str) -> str:
    sha256 = hashlib.sha256()
    for chunk in _chunks(blobs, digest):
        sha256.update(chunk)
    return sha256.hexdigest()


def _is_intact(blobs: BlobStore, digest: str) -> bool:
    with tempfile.TemporaryFile() as copy:
        copy.writelines(_chunks(blobs, digest))
        try:
            return read_zip(copy).digest == digest
        except BundleError:
            return False


def _chunks(blobs: BlobStore, digest: str) -> Iterator[bytes]:
    if blob := blobs.get(digest):
        return blob.chunks
    raise OSError(f"the blob store did not keep {digest}")
