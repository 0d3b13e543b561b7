"""Unpacked skills: writing one into a folder, and reading back exactly what stands in a folder.

Unlike `read_folder`, the reading passes over no junk and follows no link, because a planted `.pyc`
would run and a `.env` is somebody's work.

A digest covers executable bits, which Windows lacks. There, the fraction of a second in a file's
modification time stands for its mode. Unlike a list of modes, that follows the file through renames
and copies, and adds nothing to a folder that a team commits. Any other file is executable if it has
a shebang.
"""

# Paths inside a skill are text here: with `pathlib`, parsing them costs more than the disk does.
# ruff: noqa: PTH101, PTH102, PTH116, PTH208

import hashlib
import io
import os
import re
import stat
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skillkit.bundle.files.bundle import Bundle, BundleFile, digest_of
from skillkit.bundle.files.paths import lineage, path_fault, windows_fault
from skillkit.errors import BundleError
from skillkit.files import ON_WINDOWS

FOLDER_MODE = 0o755
LITTER = frozenset({"__pycache__", ".DS_Store"})
"""Running a skill's scripts, or looking at its folder, leaves these. They are nobody's edit."""
SHEBANG = re.compile(rb"#![ \t]*/.*")  # Rust's "#![no_std]" is none.

_SECOND = 10**9
_EXECUTABLE_MARK, _PLAIN_MARK = 755_755_700, 644_644_600  # In nanoseconds. NTFS counts by 100.


def set_mode(place: str, mode: int) -> None:
    if not ON_WINDOWS:
        os.chmod(place, mode)
        return
    last_second = (int(time.time()) - 1) * _SECOND
    marked = last_second + (_EXECUTABLE_MARK if mode & stat.S_IXUSR else _PLAIN_MARK)
    os.utime(place, ns=(marked, marked))


def is_executable(place: str | Path, status: os.stat_result) -> bool:
    if not ON_WINDOWS:
        return bool(status.st_mode & stat.S_IXUSR)
    if (mark := status.st_mtime_ns % _SECOND) in (_EXECUTABLE_MARK, _PLAIN_MARK):
        return mark == _EXECUTABLE_MARK
    with io.FileIO(place) as file:
        return SHEBANG.match(file.read(80)) is not None


def require_writable_path(path: str) -> None:
    """Refuse a path that this system would take for another file, a stream or a device."""
    if ON_WINDOWS and (fault := windows_fault(path)):
        raise BundleError(
            f"Windows cannot hold the path {path!r}, which {fault}",
            hint="The skill's author can rename it. Until then, use the skill in WSL.",
        )


def unpack(bundle: Bundle, into: Path) -> str:
    """Make the folder `into` with the bundle's files, and return the digest of what was written.

    A container's user can read the result, whatever our umask is. A failure leaves it half
    written, so `into` should be a draft.
    """
    for file in bundle.files:
        require_writable_path(file.path)
    for folder in sorted({"", *(up for file in bundle.files for up in lineage(file.path)[:-1])}):
        os.mkdir(f"{into}/{folder}")
        os.chmod(f"{into}/{folder}", FOLDER_MODE)
    written = []
    for file in bundle.files:
        place, content = f"{into}/{file.path}", hashlib.sha256()
        with io.BufferedWriter(io.FileIO(place, "x")) as out:
            for chunk in file.chunks():
                content.update(chunk)
                out.write(chunk)
        set_mode(place, file.mode)
        written.append((is_executable(place, os.stat(place)), content.hexdigest(), file.path))
    return digest_of(written)


@dataclass(frozen=True)
class Contents:
    """What stands at a path. If that is not a folder, its one entry is called `.`."""

    bundle: Bundle
    oddities: tuple[str, ...]
    """The paths of what no skill can hold: links, devices, and files with impossible names."""

    @property
    def fingerprint(self) -> str | None:
        """A skill's digest if these are exactly its files, or None if there is nothing to lose."""
        if not (self.bundle.files or self.oddities):
            return None
        return " ".join([self.bundle.digest, *map(ascii, self.oddities)])


def read_contents(place: Path, *, ignoring: Collection[str] = LITTER) -> Contents:
    files, oddities = [], []
    for name, file in _walk(place, ignoring) if os.path.lexists(place) else ():
        if file and (name == "." or not path_fault(name)):
            files.append(file)
        else:
            oddities.append(name)
    files.sort(key=lambda file: file.path)
    return Contents(Bundle(tuple(files)), tuple(sorted(oddities)))


def read_verified(folder: Path, digest: str) -> Bundle | None:
    """Return the folder's files, if they can be read and have the digest."""
    try:
        found = read_contents(folder, ignoring=())
        return found.bundle if found.fingerprint == digest else None
    except (OSError, BundleError):
        return None


def _walk(
    place: str | Path, ignoring: Collection[str], name: str = "."
) -> Iterator[tuple[str, BundleFile | None]]:
    """Yield the path of everything but folders, each with its file if it is a regular one."""
    status = os.lstat(place)
    if stat.S_ISDIR(status.st_mode):
        prefix = "" if name == "." else f"{name}/"
        for child in os.listdir(place):
            if child not in ignoring:
                yield from _walk(f"{place}/{child}", ignoring, prefix + child)
    elif stat.S_ISREG(status.st_mode):
        executable = is_executable(place, status)
        yield name, BundleFile(name, executable, status.st_size, partial(io.FileIO, place))
    else:
        yield name, None
