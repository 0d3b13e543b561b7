"""Inspect the host's paths safely, since a project's untrusted files name some of them."""

import os
from collections.abc import Iterable
from pathlib import Path

from skillkit import config
from skillkit.files import real_path
from skillkit.sandbox.layout import SYSTEM_FOLDERS

MAX_LINKS = 40  # As in Linux.


def is_system_path(path: Path) -> bool:
    """Return whether `path` lies in /etc or in a system folder, which every container has."""
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in (*SYSTEM_FOLDERS, "/etc")))


def is_shared_prefix(prefix: Path) -> bool:
    """Return whether the `bin` and `lib` folders in `prefix` hold more than one installation."""
    home = real_path(config.user_path("~"))
    return home.is_relative_to(real_path(prefix)) or real_path(prefix) == home / ".local"


def change_time(path: str | Path) -> int:
    """Return a number that changes when a file does, or when a folder's entries do."""
    try:
        return os.stat(path).st_ctime_ns  # noqa: PTH116 - Each start checks hundreds of strings.
    except OSError:
        return 0


def folders_above(paths: Iterable[str]) -> set[str]:
    """Return every folder but the root that holds one of `paths`."""
    folders: set[str] = set()
    for path in paths:
        folder = path
        while (folder := folder.rpartition("/")[0]) and folder not in folders:
            folders.add(folder)
    return folders


def link_chain(path: Path) -> list[Path]:
    """Return `path`, then each path that its links name in turn."""
    chain = [path]
    while len(chain) <= MAX_LINKS:
        try:
            target = chain[-1].readlink()
        except OSError:
            break
        folder = real_path(chain[-1].parent) if ".." in target.parts else chain[-1].parent
        chain.append(Path(os.path.normpath(folder / target)))
    return chain


def read_head(path: Path, limit: int = 1 << 16) -> bytes:
    """Return a regular file's first bytes, and nothing for a pipe, a device or a missing file."""
    try:
        if not path.is_file():
            return b""
        # If a pipe has taken the file's place since, opening it must not wait.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(limit) or b""
    except OSError:
        return b""
