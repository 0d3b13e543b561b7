"""The zip that a discovery index points to: SKILL.md at its top, and a hash known beforehand.

It is made from the stored zip on request. It is not compressed, because zlib's output varies with
its build, and every replica must serve the very bytes whose hash is in the index.
"""

import hashlib
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

from skillkit.bundle import Bundle
from skillkit.bundle.files.bundle import CHUNK_BYTES

_MADE_ON_UNIX = 3


class FlatArchive:
    """A temporary file. Call one of `sha256` and `chunks`, which closes it."""

    def __init__(self, bundle: Bundle) -> None:
        with ExitStack() as on_failure:
            self._file = on_failure.enter_context(tempfile.TemporaryFile())
            _write(bundle, self._file)
            self.size = self._file.tell()
            self._file.seek(0)
            on_failure.pop_all()

    def sha256(self) -> str:
        with self._file:
            return hashlib.file_digest(self._file, "sha256").hexdigest()

    def chunks(self) -> Iterator[bytes]:
        with self._file:
            while chunk := self._file.read(CHUNK_BYTES):
                yield chunk


def _write(bundle: Bundle, out: IO[bytes]) -> None:
    """Hashes of this output are stored: a change needs a migration that clears `flat_sha256`."""
    with zipfile.ZipFile(out, "w") as archive:
        for file in bundle.files:
            entry = zipfile.ZipInfo(file.path)
            entry.create_system = _MADE_ON_UNIX
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            with archive.open(entry, "w") as member:
                member.writelines(file.chunks())
