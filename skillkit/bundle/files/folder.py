"""Reads skills from folders on disk."""

# Paths are plain strings here: making a `Path` costs more than the system call that it serves.
# ruff: noqa: PTH100, PTH112, PTH113, PTH115, PTH116, PTH119

import os
import stat
from collections.abc import Collection
from functools import partial
from io import FileIO
from operator import attrgetter
from pathlib import Path

from skillkit.bundle.files import limits
from skillkit.bundle.files.assemble import assemble
from skillkit.bundle.files.bundle import Bundle, BundleFile, LeftOut
from skillkit.bundle.files.ignore import IGNORE_FILE, Omissions
from skillkit.bundle.files.paths import find_junk, is_skill_file, normalise, path_fault
from skillkit.bundle.files.unpacked import is_executable
from skillkit.bundle.findings import Finding
from skillkit.errors import BundleError
from skillkit.files import ON_WINDOWS

identify = attrgetter("st_dev", "st_ino")
"""Takes a `stat` result, and returns a value that is equal for all paths to the same file."""


def read_folder(path: Path, *, exclude: Collection[Path] = ()) -> Bundle:
    """Read the skill in a folder, without junk, ignored files and the files in `exclude`."""
    # Not `resolve`: a skill that is reached through a link goes by the link's name.
    root = os.path.abspath(path)
    walk = _FolderWalker(root, exclude)
    try:
        walk.add_folder(root, "", ancestors=(identify(os.stat(root)),))
    except OSError as failure:
        raise _cannot_list(path, failure) from failure
    return assemble(
        walk.files.values(),
        folder_name=normalise(os.path.basename(root)) or None,
        left_out=walk.left_out,
        findings=walk.findings,
    )


def find_skills(path: Path) -> list[Path]:
    """Return every skill folder at or under `path`, sorted. A zip or SKILL.md is returned as it is.

    The search enters neither a skill nor junk. It accepts a link to a skill, as agents do, but
    follows no other link.
    """
    if not path.is_dir():
        return [path]
    skills = []
    pending = [(path, True)]
    while pending:
        folder, descend = pending.pop()
        try:
            entries = _entries(folder)
        except OSError as failure:
            raise _cannot_list(folder, failure) from failure
        if any(is_skill_file(entry.name) for entry in entries):
            skills.append(folder)
        elif descend:
            pending += [
                (folder / entry.name, not entry.is_symlink())
                for entry in reversed(entries)
                if _is_folder(entry) and not find_junk(entry.name)
            ]
    return skills


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=attrgetter("name"))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # `is_dir` needs no system call, but raises on a loop of links.
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _file_at(place: str, path: str, status: os.stat_result) -> BundleFile:
    executable = is_executable(place, status)
    return BundleFile(path, executable, status.st_size, partial(FileIO, place), place)


def _cannot_list(folder: Path, failure: OSError) -> BundleError:
    return BundleError(
        f"cannot read the folder {folder}: {failure.strerror}",
        hint="Check the path and its permissions.",
    )


class _FolderWalker:
    """Sorts everything under a skill's folder into files, things left out, and findings."""

    def __init__(self, root: str, exclude: Collection[Path]) -> None:
        self.files: dict[str, BundleFile] = {}
        self.left_out: list[LeftOut] = []
        self.findings: list[Finding] = []
        self._root = root
        self._excluded = [identify(path.stat()) for path in exclude if path.exists()]
        self._seen: set[str] = set()
        self._omissions = Omissions(self._ignore_file())

    def _ignore_file(self) -> BundleFile | None:
        place = f"{self._root}/{IGNORE_FILE}"
        # The walk reports a bad link like any other.
        if os.path.isfile(place) and self._inside(place) is not None:
            return _file_at(place, IGNORE_FILE, os.stat(place))
        return None

    def add_folder(self, folder: str, prefix: str, ancestors: tuple[object, ...]) -> None:
        for entry in _entries(folder):
            path = prefix + normalise(entry.name)
            if self._admit(entry, path):
                try:
                    self._add(entry, path, ancestors)
                except OSError as failure:
                    self._report("unreadable", path, f"cannot be read: {failure.strerror}")

    def _admit(self, entry: os.DirEntry[str], path: str) -> bool:
        repeated = path in self._seen
        self._seen.add(path)
        limits.check_entry_count(len(self._seen))
        if omitted := self._omissions.find(path, is_folder=_is_folder(entry)):
            self.left_out.append(omitted)
        elif fault := path_fault(path):
            self._report("bad-path", path, fault)
        elif repeated:
            self._report("path-collision", path, "exists twice, with its accents stored two ways")
        else:
            return True
        return False

    def _add(self, entry: os.DirEntry[str], path: str, ancestors: tuple[object, ...]) -> None:
        place = entry.path
        # On Windows, a junction leads elsewhere too, but passes for a folder.
        may_be_link = entry.is_symlink() or (ON_WINDOWS and entry.is_dir())
        if may_be_link and (fault := self._link_fault(place)):
            self._report("bad-link", path, f"is a link to {os.readlink(place)}, which {fault}")
            return
        status = os.stat(place)  # On Windows, `entry.stat` gives every file the same identity.
        identity = identify(status)
        if identity in ancestors:
            self._report("bad-link", path, "is a link to a folder that contains it")
        elif identity in self._excluded:
            self.left_out.append(LeftOut(path, "the output file"))
        elif stat.S_ISDIR(status.st_mode):
            self.add_folder(place, f"{path}/", (*ancestors, identity))
        elif not stat.S_ISREG(status.st_mode):
            self.left_out.append(LeftOut(path, "not a regular file"))
        elif not os.access(place, os.R_OK):
            self._report("unreadable", path, "cannot be read: Permission denied")
        else:
            self.files[path] = _file_at(place, path, status)
            limits.check_file_count(len(self.files))

    def _link_fault(self, link: str) -> str | None:
        if not Path(link).exists():
            return "does not exist"
        if (path := self._inside(link)) is None:
            return "is outside the skill"
        if omitted := self._omissions.find(path, is_folder=os.path.isdir(link)):
            return f"is never packed ({omitted.reason})"
        return None

    def _inside(self, place: str) -> str | None:
        """Return the path in the skill that `place` resolves to, or None if it is outside."""
        root, target = Path(self._root).resolve(), Path(place).resolve()
        if not target.is_relative_to(root):
            return None
        return normalise(target.relative_to(root).as_posix())

    def _report(self, rule: str, path: str, fault: str) -> None:
        self.findings.append(Finding.of(rule, path, None, f"{path} {fault}", _REMEDIES[rule]))


_REMEDIES = {
    "bad-link": "Remove the link, or replace it with a copy of what the skill needs.",
    "bad-path": "Rename it.",
    "path-collision": "Rename one of them: they collide on macOS.",
    "unreadable": "Check its permissions, or remove it.",
}
