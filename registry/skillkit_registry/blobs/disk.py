"""Blobs as files: `sha256/ab/abcdef….zip`."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from skillkit_registry.blobs import Blob

CHUNK_BYTES = 256 * 1024


class DiskBlobStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, digest: str, content: IO[bytes]) -> None:
        path = self._path(digest)
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
        # A name lasts only once its folder is synced, and each of these may hold a new one.
        for folder in (path.parent, path.parent.parent, self._root, self._root.parent):
            _sync_folder(folder)

    def get(self, digest: str) -> Blob | None:
        try:
            file = self._path(digest).open("rb")
        except FileNotFoundError:
            return None
        return Blob(size=os.fstat(file.fileno()).st_size, chunks=_chunks(file))

    def _path(self, digest: str) -> Path:
        if not re.fullmatch(r"sha256:[0-9a-f]{64}", digest):
            raise ValueError(f"not a digest: {digest!r}")
        algorithm, _, value = digest.partition(":")
        return self._root / algorithm / value[:2] / f"{value}.zip"


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
