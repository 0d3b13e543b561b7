"""Copy files into and out of a git folder, following no link on the way to either.

A command can change these folders at any time, so this works by `dir_fd`, and with git's own lock
files, instead of using `skillkit.files`.
"""

import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LOCK_SECONDS = 2.0

Stamp = tuple[int, int, int]


def stamp(path: Path) -> Stamp | None:
    """Return a regular file's inode, size and modification time, or None if it is not one."""
    try:
        status = path.lstat()
    except OSError:
        return None
    regular = stat.S_ISREG(status.st_mode)
    return (status.st_ino, status.st_size, status.st_mtime_ns) if regular else None


def copy(source: Path, destination: Path) -> None:
    """Copy a regular file atomically, keeping its modification time."""
    replace_together({destination: source})


def replace_together(
    sources: Mapping[Path, Path | None], check: Callable[[], None] = lambda: None
) -> None:
    """Replace each file with its source, or remove it if it has none, under git's own locks.

    `check` is called once every lock is held. If it raises, no file changes.
    """
    locked: list[Path] = []
    try:
        for path, source in sources.items():
            with _lock(path) as descriptor:
                locked.append(path)
                if source:
                    _fill(descriptor, source)
        check()
        for path, source in sources.items():
            with _parent(path) as folder:
                if source:
                    with suppress(OSError):  # Deleting the branch a/b leaves the folder a.
                        os.rmdir(path.name, dir_fd=folder)
                    os.rename(f"{path.name}.lock", path.name, src_dir_fd=folder, dst_dir_fd=folder)
                    locked.remove(path)
                else:
                    os.unlink(path.name, dir_fd=folder)
    finally:
        for path in locked:
            with suppress(OSError), _parent(path) as folder:
                os.unlink(f"{path.name}.lock", dir_fd=folder)


@contextmanager
def _lock(path: Path) -> Iterator[int]:
    """Create git's lock file for `path`, waiting briefly if another git, as an editor's, has it."""
    deadline = time.monotonic() + LOCK_SECONDS
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with _parent(path, make=True) as folder:
        while True:
            try:
                descriptor = os.open(f"{path.name}.lock", flags, 0o666, dir_fd=folder)
                break
            except FileExistsError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _fill(descriptor: int, source: Path) -> None:
    with ExitStack() as stack:
        folder = stack.enter_context(_parent(source))
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        reader = stack.enter_context(os.fdopen(os.open(source.name, flags, dir_fd=folder), "rb"))
        status = os.fstat(reader.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{source.name!r} is not a regular file")
        shutil.copyfileobj(reader, stack.enter_context(os.fdopen(descriptor, "wb", closefd=False)))
    # Git compares the index's time with each file's, to know which it must read again.
    os.utime(descriptor, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextmanager
def _parent(path: Path, *, make: bool = False) -> Iterator[int]:
    """Open the folder of an absolute path. A link anywhere on the way is an error."""
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", flags)
    try:
        for name in path.parts[1:-1]:
            if make and not os.access(name, os.F_OK, dir_fd=folder):
                os.mkdir(name, dir_fd=folder)
            above, folder = folder, os.open(name, flags, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)
