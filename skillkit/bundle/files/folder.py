"""A folder on disk as a tree, and what its links may reach among the user's other files."""

# Paths are plain strings here: making a `Path` costs more than the system call that it serves.
# ruff: noqa: PTH100, PTH111, PTH115, PTH116, PTH119

import errno
import os
import stat
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TypeAlias

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.tree import (
    MAX_LINK_HOPS,
    OPENING_BYTES,
    DanglingLinkError,
    Kind,
    Tree,
    common_parent,
    is_within,
    parent,
)
from skillkit.bundle.files.unpacked import is_executable
from skillkit.bundle.files.walker import read_skill_files
from skillkit.bundle.files.worktree import EXECUTABLE_MODE, LINK_MODE, WorkTree
from skillkit.files import ON_WINDOWS

WorkTrees: TypeAlias = dict[str, WorkTree | None]
"""The checkout around each folder that has been looked at. Open trees may share it."""

_OUTSIDE = "is outside the source"


def read_folder(path: Path) -> Bundle:
    """Read the skill in a folder by itself: without junk, ignored files and links out of it."""
    tree = FolderTree(path)
    return read_skill_files(tree, tree.top, folder_name(path), confined=True)


def folder_name(path: Path) -> str:
    # Not `resolve`: a skill that is reached through a link goes by the link's name.
    return os.path.basename(os.path.abspath(path))


def place_on_disk(path: str | Path) -> str:
    return os.path.realpath(path).replace(os.sep, "/").removesuffix("/")


class FolderTree(Tree):
    """The disk, as seen from the folder that the user named. Its places are absolute paths.

    A link may bring in what is in that folder, less what git ignores there. A link that git tracks
    may also bring in whatever else its repository tracks, as it would from the repository's URL.
    The home folder is never such a folder or repository.
    """

    def __init__(self, path: Path, work_trees: WorkTrees | None = None) -> None:
        self.top = place_on_disk(path)
        self._work_trees = {} if work_trees is None else work_trees

    def entries(self, folder: str) -> dict[str, Kind]:
        with os.scandir(f"{folder}/") as listing:
            entries = {entry.name: _kind_of(entry) for entry in listing}
        work_tree = self.work_tree(folder if ".git" in entries else parent(folder))
        if work_tree and work_tree.writes_links_as_text:
            entries |= {
                name: Kind.LINK for name in entries if self.is_text_link(f"{folder}/{name}")
            }
        return entries

    def file(self, place: str, path: str) -> BundleFile:
        status = os.stat(place)
        if not os.access(place, os.R_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        executable = is_executable(place, status)
        return BundleFile(path, executable, status.st_size, partial(FileIO, place), place)

    def opening(self, place: str) -> bytes:
        with FileIO(place) as file:
            return file.read(OPENING_BYTES)

    def link_text(self, link: str) -> str:
        return super().link_text(link) if self.is_text_link(link) else os.readlink(link)

    def resolve(self, folder: str, path: str, *, floor: str = "") -> tuple[str, Kind]:
        place = f"{folder}/{path}"
        for _ in range(MAX_LINK_HOPS):
            try:
                mode = os.stat(place).st_mode
            except (OSError, ValueError):
                break
            if not self.is_text_link(place := place_on_disk(place)):
                kinds = {stat.S_IFDIR: Kind.FOLDER, stat.S_IFREG: Kind.FILE}
                return place, kinds.get(stat.S_IFMT(mode), Kind.OTHER)
            place = f"{parent(place)}/{self.link_text(place)}"
        raise DanglingLinkError

    def sharing_fault(self, link: str, target: str) -> str | None:
        if fault := super().sharing_fault(link, target):
            return fault
        is_named = is_within(target, self.top) and not _holds_home(self.top)
        work_tree = self.work_tree(parent(link))
        if not work_tree or work_tree.is_empty:
            return None if is_named else _OUTSIDE
        if not is_within(target, work_tree.top):
            return _OUTSIDE
        if not work_tree.includes(link):  # What lies in an ignored folder must stay in it.
            around = common_parent(link, target)
            is_apart = around != work_tree.top and not work_tree.includes(around)
            return None if is_named and is_apart else _OUTSIDE
        if not work_tree.includes(target):
            return "is ignored by git"
        if is_named or (work_tree.tracks(link) and work_tree.tracks(target)):
            return None
        return "is outside the skill, and git does not yet track both it and the link"

    def may_link_to_skill(self, link: str, skill: str) -> bool:
        # Users link skills from anywhere into an agent's folder. A clone's links are not theirs.
        work_tree = self.work_tree(parent(link))
        return not (work_tree and work_tree.tracks(link)) or super().may_link_to_skill(link, skill)

    def is_tracked_executable(self, file: BundleFile) -> bool:
        work_tree = self.work_tree(parent(place := file.place or ""))
        return work_tree is not None and work_tree.mode(place) == EXECUTABLE_MODE

    def work_tree(self, folder: str) -> WorkTree | None:
        """Return the nearest git checkout that holds `folder`."""
        if folder and folder not in self._work_trees:
            if os.path.lexists(f"{folder}/.git"):
                self._work_trees[folder] = None if _holds_home(folder) else WorkTree(folder)
            else:
                self._work_trees[folder] = self.work_tree(parent(folder))
        return self._work_trees.get(folder)

    def is_text_link(self, place: str) -> bool:
        work_tree = self.work_tree(parent(place))
        if not (work_tree and work_tree.writes_links_as_text):
            return False
        return work_tree.mode(place) == LINK_MODE and stat.S_ISREG(os.lstat(place).st_mode)


def _kind_of(entry: os.DirEntry[str]) -> Kind:
    if entry.is_symlink():
        return Kind.LINK
    if not entry.is_dir():
        return Kind.FILE if entry.is_file() else Kind.OTHER
    # On Windows, a junction leads elsewhere too, but passes for a folder.
    is_junction = ON_WINDOWS and os.path.realpath(entry) != os.path.abspath(entry)
    return Kind.LINK if is_junction else Kind.FOLDER


def _holds_home(folder: str) -> bool:
    return is_within(place_on_disk(os.path.expanduser("~")), folder)
