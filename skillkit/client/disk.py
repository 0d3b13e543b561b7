"""Folders that other processes may be reading, writing or have damaged.

Paths inside a skill are text here: with `pathlib`, parsing them costs more than the disk does.
"""

# ruff: noqa: PTH101, PTH102, PTH103, PTH208

import io
import os
import stat
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.files.paths import lineage
from skillkit.errors import BundleError

FOLDER_MODE = 0o755
# Running a skill's scripts, or looking at its folder, leaves these behind. They are nobody's edit.
LITTER = frozenset({"__pycache__", ".DS_Store"})


def read_verified(
    folder: Path, digests: Collection[str], *, ignoring: Collection[str] = ()
) -> Bundle | None:
    """The folder's files, if they have one of the digests.

    Unlike `read_folder`, this passes over no junk and follows no link: a planted `.pyc` would
    run, and a `.env` is somebody's work.
    """
    try:
        bundle = _read(folder, ignoring)
        return bundle if bundle.digest in digests else None
    except (OSError, UnicodeEncodeError, BundleError):
        return None


def copy_verified(source: Path, target: Path, digest: str) -> bool:
    """Copy a skill's folder, and say whether the copy has the digest."""
    try:
        unpack_for_all(_read(source, LITTER), target)
    except BundleError:
        return False
    return read_verified(target, [digest]) is not None


def unpack_for_all(bundle: Bundle, into: Path) -> None:
    """Unpack so that a container's user can read the result, whatever our umask is.

    `into` must be absent or empty, and may be left half written, so it should be a draft.
    """
    os.makedirs(into, exist_ok=True)
    os.chmod(into, FOLDER_MODE)
    for folder in sorted({each for file in bundle.files for each in lineage(file.path)[:-1]}):
        os.mkdir(f"{into}/{folder}")
        os.chmod(f"{into}/{folder}", FOLDER_MODE)
    for file in bundle.files:
        with io.BufferedWriter(io.FileIO(f"{into}/{file.path}", "x")) as out:
            out.writelines(file.chunks())
            os.chmod(out.fileno(), file.mode)


def walk(
    place: str | Path, ignoring: Collection[str], name: str = "."
) -> Iterator[tuple[str, BundleFile | None]]:
    """The path of all but folders at or under `place`, each with its file if it is a plain one."""
    status = os.lstat(place)
    if stat.S_ISDIR(status.st_mode):
        prefix = "" if name == "." else f"{name}/"
        for child in os.listdir(place):
            if child not in ignoring:
                yield from walk(f"{place}/{child}", ignoring, prefix + child)
    elif stat.S_ISREG(status.st_mode):
        executable = bool(status.st_mode & stat.S_IXUSR)
        yield name, BundleFile(name, executable, status.st_size, partial(io.FileIO, place))
    else:
        yield name, None


def _read(folder: Path, ignoring: Collection[str]) -> Bundle:
    files = []
    for name, file in walk(folder, ignoring):
        if file is None or name == ".":
            raise BundleError(f"{folder} is not a folder of regular files")
        files.append(file)
    return Bundle(tuple(sorted(files, key=lambda file: file.path)))
