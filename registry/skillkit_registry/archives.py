"""Reading a version's stored files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from skillkit import wire
from skillkit.bundle import Bundle, read_zip
from skillkit.errors import IntegrityError
from skillkit_registry.access import Caller
from skillkit_registry.blobs import Blob
from skillkit_registry.registry import Registry
from skillkit_registry.store import lifecycle


def open_blob(registry: Registry, version: wire.Version) -> Blob:
    blob = registry.blobs.get(version.digest)
    if blob is None:
        raise IntegrityError(
            f"the registry has lost the files of {version.name}@{version.version}",
            hint="Publish the same content again, or restore the registry's blobs from a backup.",
        )
    return blob


@contextmanager
def open_bundle(registry: Registry, caller: Caller, version: wire.Version) -> Iterator[Bundle]:
    """The files, to be looked at: a reviewer also gets those of a pending version."""
    lifecycle.require_inspectable(caller, version)
    with tempfile.TemporaryFile() as archive:
        archive.writelines(open_blob(registry, version).chunks)
        yield read_zip(archive)
