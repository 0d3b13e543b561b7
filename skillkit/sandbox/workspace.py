"""Check the folder that commands work in, and list what they changed there."""

import os
import time
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from skillkit import config
from skillkit.config.paths import config_file, credentials_file
from skillkit.errors import SandboxError

MAX_ENTRIES = 50_000
MAX_SECONDS = 1.0
SKIPPED = frozenset(
    {".git", ".hg", ".svn", "node_modules", "__pycache__", ".venv", ".tox", ".nox", ".cache"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})

Stamp = tuple[int, int, int]  # A file's size, modification time and mode.


def check_workspace(path: Path | None) -> Path:
    """Return the real workspace. The default is the current folder, unless that holds the home."""
    hint = "Choose a folder for the agent's files with --workspace."
    try:
        folder = Path.cwd() if path is None else config.user_path(path)
        os.scandir(folder).close()
    except OSError as error:
        missing = path is not None and isinstance(error, FileNotFoundError)
        raise SandboxError(
            f"cannot use {path or 'the current folder'} as the workspace: {error.strerror}",
            hint="Make the folder first, or choose another." if missing else hint,
        ) from error
    folder = folder.resolve()
    home = config.user_path("~").resolve()
    if path is None and (folder == folder.parent or home.is_relative_to(folder)):
        raise SandboxError(
            f"running in {folder} would let commands read and change your whole home folder",
            hint=f"{hint} If you do mean this one, pass --workspace {folder}.",
        )
    if folder in private_folders():
        raise SandboxError(
            f"cannot use {folder} as the workspace: skillkit keeps its own files there", hint=hint
        )
    return folder


def writable_folders(workspace: Path, paths: Iterable[Path]) -> list[Path]:
    """Return the real path of each `--writable` folder. A relative one starts at the workspace."""
    real = (Path(os.path.realpath(workspace / config.user_path(path))) for path in paths)
    return list(dict.fromkeys(real))


def private_folders() -> set[Path]:
    """Return the folders where skillkit keeps tokens, the local registry and verified skills."""
    folders = [config.config_dir(), config.cache_dir(), config.data_dir()]
    folders += map(Path, filter(None, [os.environ.get("SKILLKIT_SYSTEM_CACHE")]))
    return {path.resolve() for path in folders}


def is_private(path: Path) -> bool:
    """Return whether a real path is one of skillkit's own folders, or lies in one."""
    return any(map(path.is_relative_to, private_folders()))


def private_files() -> set[Path]:
    """Return the files that hold keys, which a dotfiles manager may keep in other folders."""
    return {path.resolve() for path in (config_file(), credentials_file())}


@dataclass(frozen=True)
class Snapshot:
    """A snapshot lists files and links by relative path. `unread` folders are "" or end in "/"."""

    files: Mapping[str, Stamp]
    unread: frozenset[str]

    def lacks(self, path: str) -> bool:
        """Return whether `path` was surely absent, rather than in a folder that was not read."""
        folders = (path[: end + 1] for end, letter in enumerate(path) if letter == "/")
        return path not in self.files and self.unread.isdisjoint(["", *folders])


@dataclass(frozen=True)
class Changes:
    """Each field holds sorted relative paths. Unless `complete`, there may be more changes."""

    added: tuple[str, ...]
    changed: tuple[str, ...]
    deleted: tuple[str, ...]
    complete: bool


def snapshot(workspace: Path, *, limit: int = MAX_ENTRIES) -> Snapshot:
    """List the workspace, shallow folders first, until `limit` entries or the time runs out."""
    root = workspace.resolve()
    private = private_folders()
    deadline = time.monotonic() + MAX_SECONDS
    files: dict[str, Stamp] = {}
    unread: set[str] = set()
    queue = deque([""])
    while queue and limit > 0 and time.monotonic() < deadline:
        folder = queue.popleft()
        if root / folder in private:
            continue
        try:
            listing = _list(root / folder, limit, deadline)
        except OSError:
            unread.add(folder)
            continue
        limit -= len(listing)
        if folder and not ENVIRONMENT_MARKERS.isdisjoint(listing):
            continue
        if limit <= 0 or time.monotonic() >= deadline:
            unread.add(folder)
        for name, stamp in listing.items():
            if stamp:
                files[folder + name] = stamp
            elif name not in SKIPPED:
                queue.append(f"{folder}{name}/")
    return Snapshot(files, frozenset(unread.union(queue)))


def changes(before: Snapshot, after: Snapshot) -> Changes:
    both = before.files.keys() & after.files.keys()
    return Changes(
        added=tuple(sorted(filter(before.lacks, after.files.keys() - both))),
        changed=tuple(sorted(path for path in both if before.files[path] != after.files[path])),
        deleted=tuple(sorted(filter(after.lacks, before.files.keys() - both))),
        complete=not (before.unread or after.unread),
    )


def _list(folder: Path, limit: int, deadline: float) -> dict[str, Stamp | None]:
    """Return a stamp for each file or link in `folder`, and None for each folder."""
    listing: dict[str, Stamp | None] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if len(listing) >= limit or time.monotonic() >= deadline:
                break
            if entry.is_dir(follow_symlinks=False):
                listing[entry.name] = None
            else:
                status = entry.stat(follow_symlinks=False)
                listing[entry.name] = status.st_size, status.st_mtime_ns, status.st_mode
    return listing
