"""Folders that other processes may be reading, writing or have damaged."""

import fcntl
import os
import secrets
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from skillkit.bundle import Bundle, BundleFile, unpack
from skillkit.errors import BundleError

FOLDER_MODE = 0o755
# Running a skill's scripts, or looking at its folder, leaves these behind. They are nobody's edit.
LITTER = frozenset({"__pycache__", ".DS_Store"})


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for the folder's lock, which needs no file and cannot outlive its holder."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def read_verified(
    folder: Path, digests: Collection[str], *, ignoring: Collection[str] = ()
) -> Bundle | None:
    """The folder's files, if they have one of the digests.

    Unlike `read_folder`, this passes over no junk and follows no link: a planted `.pyc` would
    run, and a `.env` is somebody's work.
    """
    try:
        if folder.is_symlink():
            return None
        files = sorted(_files(folder, "", ignoring), key=lambda file: file.path)
        bundle = Bundle(tuple(files))
        return bundle if bundle.digest in digests else None
    except (OSError, UnicodeEncodeError, BundleError):
        return None


def unpack_for_all(bundle: Bundle, into: Path) -> None:
    """Unpack so that a container's user can read the result, whatever our umask is."""
    unpack(bundle, into)
    for folder, _, _ in os.walk(into):
        Path(folder).chmod(FOLDER_MODE)


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".skillkit-{secrets.token_hex(8)}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _files(folder: Path, prefix: str, ignoring: Collection[str]) -> Iterator[BundleFile]:
    for path in folder.iterdir():
        if path.name in ignoring:
            continue
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            yield from _files(path, f"{prefix}{path.name}/", ignoring)
        elif stat.S_ISREG(status.st_mode):
            executable = bool(status.st_mode & stat.S_IXUSR)
            opener = partial(_open_binary, path)
            yield BundleFile(prefix + path.name, executable, status.st_size, opener)
        else:
            raise BundleError(f"{path} is not a regular file")


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")
