"""Reads and writes a workspace's files safely while untrusted commands are changing it.

Every path is walked one name at a time from an open folder, and no link is followed, so there is
no moment between a check and a use in which a command could swap one in.
"""

import base64
import errno
import hashlib
import os
import secrets
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from pydantic import Field

from skillkit.gateway.problems import ApiError
from skillkit.sandbox.workspace import SKIPPED
from skillkit.wire import Listed

DATA_FOLDER = "/mnt/data"
MAX_DEPTH = 32
MAX_PATH_BYTES = 1024

_ID_PREFIX = "cfile_"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_OBSTRUCTION_ERRORS = (errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.ENAMETOOLONG)


class ContainerFile(Listed):
    object: Literal["container.file"] = "container.file"
    container_id: str
    path: str
    bytes: int
    source: Literal["user", "assistant"]
    created_at: int
    changed_ns: int = Field(exclude=True)


class Workspace:
    """The workspace of the container that is kept in `folder`. Every method may block."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "workspace"
        self._folder = folder
        self._markers = folder / "uploaded"

    def make(self) -> None:
        self.path.mkdir(parents=True)
        self._markers.mkdir()

    def __iter__(self) -> Iterator[ContainerFile]:
        """Yield the regular files in any order, except version control and package caches."""
        with suppress(FileNotFoundError, PermissionError), self._open_folder(()) as top:
            yield from self._walk(top, ())

    def get(self, file_id: str) -> ContainerFile:
        with self._find(file_id) as (_, names, status):
            return self._describe(names, status)

    def open(self, file_id: str) -> tuple[ContainerFile, IO[bytes]]:
        with self._find(file_id) as (folder, names, _):
            # It may have become a FIFO since it was found, and that must not make us wait.
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            descriptor = os.open(names[-1], flags, dir_fd=folder)
            if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                os.close(descriptor)
                raise FileNotFoundError
            return self._describe(names, status), os.fdopen(descriptor, "rb")

    def delete(self, file_id: str) -> None:
        with self._find(file_id) as (folder, names, status):
            os.unlink(names[-1], dir_fd=folder)
            self._upload_marker(names, status).unlink(missing_ok=True)

    def add(self, filename: str, content: IO[bytes]) -> ContainerFile:
        """Add a file atomically, in place of any file or link of that name."""
        names = path_parts(filename)
        # `files.draft_of` renames by path, which would follow a link that a command has planted.
        draft = self._folder / f"draft-{secrets.token_hex(8)}"
        try:
            with draft.open("xb") as out:
                shutil.copyfileobj(content, out)
            status = draft.stat()
            self._upload_marker(names, status).touch()
            with self._open_folder(names[:-1], create=True) as folder:
                os.replace(draft, names[-1], dst_dir_fd=folder)
        except OSError as error:
            if error.errno not in _OBSTRUCTION_ERRORS:
                raise
            message = f"Cannot write {filename!r}: {error.strerror}. Choose another name."
            raise ApiError(400, message, code="invalid_filename", param="file") from error
        finally:
            draft.unlink(missing_ok=True)
        return self._describe(names, status)

    def _walk(self, folder: int, above: Sequence[str]) -> Iterator[ContainerFile]:
        with os.scandir(folder) as entries:
            for entry in entries:
                names = (*above, entry.name)
                if not _is_plain(names):
                    continue
                with suppress(OSError):  # A command has removed, replaced or locked it.
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode):
                        yield self._describe(names, status)
                    elif stat.S_ISDIR(status.st_mode) and entry.name not in SKIPPED:
                        inner = os.open(entry.name, _FOLDER, dir_fd=folder)
                        try:
                            yield from self._walk(inner, names)
                        finally:
                            os.close(inner)

    @contextmanager
    def _open_folder(self, names: Sequence[str], *, create: bool = False) -> Iterator[int]:
        folder = os.open(self.path, _FOLDER)
        try:
            for name in names:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                outer, folder = folder, os.open(name, _FOLDER, dir_fd=folder)
                os.close(outer)
            yield folder
        finally:
            os.close(folder)

    @contextmanager
    def _find(self, file_id: str) -> Iterator[tuple[int, Sequence[str], os.stat_result]]:
        """Yield a regular file's open folder, the parts of its path, and its status."""
        try:
            names = path_in(file_id).split("/")
            with self._open_folder(names[:-1]) as folder:
                status = os.stat(names[-1], dir_fd=folder, follow_symlinks=False)
                if not stat.S_ISREG(status.st_mode):
                    raise FileNotFoundError
                yield folder, names, status
        except (OSError, ValueError) as error:
            message = "The container has no readable file with that ID. List its files."
            raise ApiError(404, message, code="file_not_found", param="file_id") from error

    def _describe(self, names: Sequence[str], status: os.stat_result) -> ContainerFile:
        path = _joined(names)
        return ContainerFile(
            id=_id_of(path),
            container_id=self._folder.name,
            path=f"{DATA_FOLDER}/{path.decode(errors='replace')}",
            bytes=status.st_size,
            source="user" if self._upload_marker(names, status).exists() else "assistant",
            created_at=int(status.st_ctime),
            changed_ns=status.st_ctime_ns,
        )

    def _upload_marker(self, names: Sequence[str], status: os.stat_result) -> Path:
        """Return the path of a marker that exists if this file is an unchanged upload."""
        stamp = b"%d %d %b" % (status.st_mtime_ns, status.st_size, _joined(names))
        return self._markers / hashlib.sha256(stamp).hexdigest()


def path_parts(filename: str) -> list[str]:
    """Return the parts of the path in the workspace at which an upload of this name goes."""
    names = filename.removeprefix(f"{DATA_FOLDER}/").removeprefix("./").split("/")
    if not _is_plain(names):
        raise ApiError(
            400,
            f"Cannot use {filename[:100]!r} as a file name. Give one such as sales.csv or "
            f"2025/sales.csv, of at most {MAX_PATH_BYTES} bytes.",
            code="invalid_filename",
            param="file",
        )
    return names


def _is_plain(names: Sequence[str]) -> bool:
    path = _joined(names)
    within_limits = len(names) <= MAX_DEPTH and len(path) <= MAX_PATH_BYTES
    return within_limits and b"\0" not in path and {"", ".", ".."}.isdisjoint(names)


def _joined(names: Sequence[str]) -> bytes:
    return os.fsencode("/".join(names))


def _id_of(path: bytes) -> str:
    """Encode a path as an ID, so that the files that commands make need no index."""
    return _ID_PREFIX + base64.urlsafe_b64encode(path).decode().rstrip("=")


def path_in(file_id: str) -> str:
    path = base64.urlsafe_b64decode(file_id.removeprefix(_ID_PREFIX) + "==")
    if _id_of(path) != file_id or not _is_plain(os.fsdecode(path).split("/")):
        raise ValueError("not an ID that the gateway gives")
    return os.fsdecode(path)
