"""What git knows about a checkout on disk: which files belong to it, and as what."""

import os
import re
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from skillkit.bundle.files.paths import lineage, normalise
from skillkit.files import find_program

LINK_MODE, EXECUTABLE_MODE = "120000", "100755"
# A git hook that runs skillkit has these set, and they would lead to the user's own repository.
_OF_ANOTHER_REPOSITORY = re.compile(
    "GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|NAMESPACE|PREFIX|(GRAFT|SHALLOW)_FILE"
    "|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|QUARANTINE_PATH)"
)
_NO_SYMLINKS = re.compile(rb"(?im)^\s*symlinks\s*=\s*(false|no|off|0)\s*$")


def git_environment() -> dict[str, str]:
    """Return our environment, without what would point git at another repository."""
    return {k: v for k, v in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(k)}


class WorkTree:
    """The checkout whose top is the place `top`. git is run only when an answer needs it."""

    def __init__(self, top: str) -> None:
        self.top = top

    def tracks(self, place: str) -> bool:
        """Return whether `place` is a tracked file, or a folder with one under it."""
        return self._path(place) in self._index.paths

    def includes(self, place: str) -> bool:
        """Return whether `place` is tracked, or would be by `git add`."""
        return self.tracks(place) or self._path(place) in self._untracked

    def mode(self, place: str) -> str | None:
        """Return the mode that git records for a tracked file."""
        return self._index.modes.get(self._path(place))

    @property
    def is_empty(self) -> bool:
        """Whether git lists nothing, as when it is missing or takes this for no repository."""
        return not (self._index.modes or self._untracked)

    @cached_property
    def writes_links_as_text(self) -> bool:
        """Whether each link was checked out as a plain file that holds its target."""
        config = Path(f"{self.top}/.git/config")
        try:
            return config.is_file() and _NO_SYMLINKS.search(config.read_bytes()) is not None
        except OSError:
            return False

    def run(self, *arguments: str) -> bytes | None:
        """Run git in the checkout and return its output, or None if it is missing or fails."""
        import subprocess

        # The checkout may be anybody's, and its core.fsmonitor names a program to run.
        options = ["--no-optional-locks", "-C", f"{self.top}/", "-c", "core.fsmonitor="]
        try:
            return subprocess.run(
                [find_program("git"), *options, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                # A partial clone would fetch a missing object, with a program that it names.
                env=git_environment() | {"GIT_ALLOW_PROTOCOL": ""},
                check=True,
            ).stdout
        except (OSError, subprocess.CalledProcessError):
            return None

    def list_files(self, *options: str) -> list[str]:
        listing = self.run("ls-files", "-z", *options) or b""
        return [normalise(os.fsdecode(line)) for line in listing.split(b"\0") if line]

    def _path(self, place: str) -> str:
        return normalise(place.removeprefix(f"{self.top}/"))

    @cached_property
    def _index(self) -> "_Index":
        try:
            status = Path(f"{self.top}/.git/index").stat()
        except OSError:  # A submodule or a linked work tree keeps it elsewhere.
            return _Index.read(self)
        return _shared_index(self.top, (status.st_ino, status.st_mtime_ns, status.st_size))

    @cached_property
    def _untracked(self) -> set[str]:
        paths = self.list_files("--others", "--exclude-standard")
        return {part for path in paths for part in lineage(path)}


class _Index(NamedTuple):
    modes: dict[str, str]
    """The mode of each tracked file."""
    paths: set[str]
    """The tracked files and their folders."""

    @classmethod
    def read(cls, work_tree: WorkTree) -> "_Index":
        lines = work_tree.list_files("--stage", "--recurse-submodules")
        rows = (line.partition("\t") for line in lines)
        modes = {path: details.split()[0] for details, _, path in rows}
        return cls(modes, {part for path in modes for part in lineage(path)})


@lru_cache(maxsize=4)
def _shared_index(top: str, _version: tuple[int, ...]) -> _Index:
    """Read an index once, although a project may open each of its hundreds of skills apart."""
    return _Index.read(WorkTree(top))
