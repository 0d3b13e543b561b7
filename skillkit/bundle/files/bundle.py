"""A skill's files, wherever they are kept. Content is read only on demand, a piece at a time."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO

from skillkit.bundle.files.limits import KB
from skillkit.bundle.files.paths import is_skill_file, normalise
from skillkit.bundle.findings import Finding, InvalidSkillError
from skillkit.bundle.frontmatter.document import Document, read_document
from skillkit.errors import BundleError

CHUNK_BYTES = 256 * KB
# What `open` and `zipfile` raise on missing or damaged data.
READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class BundleFile:
    """A file of a skill. `opener` returns a new stream of its bytes, which the caller closes."""

    path: str
    executable: bool
    size: int
    opener: Callable[[], IO[bytes]] = field(repr=False, compare=False)
    place: str | None = field(default=None, compare=False)  # On disk, if read from a folder.

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", normalise(self.path))

    @classmethod
    def from_bytes(cls, path: str, data: bytes, *, executable: bool = False) -> "BundleFile":
        return cls(path, executable, len(data), lambda: io.BytesIO(data))

    def open(self) -> IO[bytes]:
        return self.opener()

    def chunks(self) -> Iterator[bytes]:
        """Yield the content in pieces. Raise `BundleError` unless it is exactly `size` bytes."""
        left = self.size
        try:
            with self.open() as stream:
                while chunk := stream.read(min(CHUNK_BYTES, left + 1)):
                    left -= len(chunk)
                    if left < 0:
                        break
                    yield chunk
        except READ_ERRORS as failure:
            raise self._unreadable(str(failure) or "its data ends early") from failure
        if left:
            raise self._unreadable(f"it is not the {self.size:,} bytes that it was said to be")

    def read(self) -> bytes:
        return b"".join(self.chunks())

    @cached_property
    def sha256(self) -> str:
        """Return the hash of the content, in hexadecimal."""
        content = hashlib.sha256()
        for chunk in self.chunks():
            content.update(chunk)
        return content.hexdigest()

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644

    def _unreadable(self, cause: str) -> BundleError:
        return BundleError(
            f"cannot read {self.path}: {cause}",
            hint="The file is damaged, or changed while it was read. Pack or fetch it again.",
        )


@dataclass(frozen=True, order=True)
class LeftOut:
    """A file or folder that was found with the skill but is no part of it."""

    path: str
    reason: str


@dataclass(frozen=True)
class Bundle:
    """A skill's files, sorted by path. `read_folder`, `read_zip` and `from_files` make one."""

    files: tuple[BundleFile, ...]
    folder_name: str | None = None
    left_out: tuple[LeftOut, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def skill_file(self) -> BundleFile | None:
        """Return the top-level SKILL.md, in any letter case."""
        return next((file for file in self.files if is_skill_file(file.path)), None)

    def document(self) -> Document | None:
        """Parse the SKILL.md. A missing or malformed one gives None, and validation says why."""
        file = self.skill_file
        try:
            return read_document(file.path, file.read()) if file else None
        except InvalidSkillError:
            return None

    def without(self, paths: Collection[str]) -> "Bundle":
        unwanted = set(map(normalise, paths))
        return replace(self, files=tuple(file for file in self.files if file.path not in unwanted))

    @cached_property
    def digest(self) -> str:
        """Return the hash of the paths, executable bits and bytes, as docs/formats.md defines."""
        return digest_of((file.executable, file.sha256, file.path) for file in self.files)


def digest_of(files: Iterable[tuple[bool, str, str]]) -> str:
    """Return the digest of files, each given as its executable bit, its hash and its path."""
    listing = "".join(f"{755 if x else 644} {sha256} {path}\n" for x, sha256, path in files)
    return f"sha256:{hashlib.sha256(listing.encode()).hexdigest()}"
