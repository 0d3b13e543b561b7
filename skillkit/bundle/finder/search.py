"""Walks a tree for every folder with a SKILL.md, and for the files that say what those are."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from skillkit.bundle.files import limits
from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.paths import INSTALL_RECORD, SKILLS_CLI_LOCK, find_junk, lineage
from skillkit.bundle.files.tree import (
    Kind,
    Tree,
    base_name,
    is_within,
    join,
    parent,
)
from skillkit.bundle.files.walker import read_skill_files, skill_file_name
from skillkit.errors import BundleError

PLUGIN_FOLDER = ".claude-plugin"
GITMODULES = ".gitmodules"
_MARKERS = (PLUGIN_FOLDER, GITMODULES, INSTALL_RECORD, SKILLS_CLI_LOCK)
_SCRATCH_PREFIX = ".skillkit-"
_TEXT_LINK = re.compile(rb"\.\./.*SKILL\.md", re.IGNORECASE)


@dataclass(frozen=True)
class SkillFolder:
    """A folder with a SKILL.md in it, which may not be a valid one."""

    tree: Tree = field(repr=False)
    place: str
    folder: str
    """Its path from the top of the source, which is `""` for the top itself."""
    folder_name: str
    skill_file: str | None = None
    """The place of its SKILL.md, after any link, or None if there is none to read."""
    is_linked: bool = False
    """Whether the folder or its SKILL.md is a link."""
    aliases: tuple[str, ...] = ()
    """The other folders that are links to it or copies of it."""

    def read(self, *, confined: bool = False) -> Bundle:
        """Return its files, as `read_skill_files` does."""
        return read_skill_files(self.tree, self.place, self.folder_name, confined=confined)


class Spot(NamedTuple):
    """A folder's place in the tree, and its path from the top of the source."""

    place: str
    folder: str


class Search:
    """What lies at or under `start`. Junk is not entered, and no folder is entered twice."""

    def __init__(self, tree: Tree, start: Spot, name: str, *, single: bool = False) -> None:
        """`start` goes by `name`. With `single`, a skill at `start` ends the search."""
        self.tree = tree
        self.start = start
        self.skills: list[SkillFolder] = []
        self.openings: dict[str, int] = {}
        """A hash of the first bytes of each folder's SKILL.md, which tells most skills apart."""
        self.marked: dict[str, list[Spot]] = {marker: [] for marker in _MARKERS}
        """The folders that hold each file or folder that describes skills."""
        self.unlisted: dict[str, str] = {}
        """Why each of these folders was not searched."""
        self.filled: set[str] = set()
        """The places of the folders that have something in them."""
        self._name = name
        self._entered: set[str] = set()
        self._skill_folders: set[str] = set()
        self._links: deque[Spot] = deque()
        self._count = 0
        entries = tree.entries(start.place)
        if single and (skill_file := skill_file_name(entries)):
            self._add_skill(start, skill_file, entries[skill_file], is_linked=False)
            return
        self._descend(start, is_linked=False)
        while self._links:  # Last, so that a skill is first met where it really is.
            self._follow(self._links.popleft())

    def _descend(self, top: Spot, *, is_linked: bool) -> None:
        pending = [top]
        while pending:
            spot = pending.pop()
            if spot.place in self._entered:
                continue
            self._entered.add(spot.place)
            entries = self._list(spot)
            if skill_file := skill_file_name(entries):
                self._add_skill(spot, skill_file, entries[skill_file], is_linked=is_linked)
            for name in self.marked.keys() & entries.keys():
                self.marked[name].append(spot)
            for name in sorted(name for name, kind in entries.items() if kind is not Kind.FILE):
                if find_junk(name):
                    continue
                child = Spot(f"{spot.place}/{name}", join(spot.folder, name))
                if entries[name] is Kind.LINK:
                    self._links.append(child)
                elif entries[name] is Kind.FOLDER and not name.startswith(_SCRATCH_PREFIX):
                    pending.append(child)

    def _list(self, spot: Spot) -> Mapping[str, Kind]:
        if len(spot.folder) > limits.MAX_PATH_BYTES:
            self.unlisted[spot.folder] = "its path is too long"
            return {}
        try:
            entries = self.tree.entries(spot.place)
        except OSError as failure:
            self.unlisted[spot.folder] = failure.strerror or str(failure)
            return {}
        if entries:
            self.filled.add(spot.place)
        self._count += len(entries)
        limits.check_source_entries(self._count)
        return entries

    def _follow(self, link: Spot) -> None:
        try:
            target, kind = self.tree.resolve(parent(link.place), base_name(link.place))
        except OSError:  # Whether it was meant for a skill, nobody can say.
            return
        if kind is not Kind.FOLDER or is_within(link.place, target):
            return
        spot = Spot(target, link.folder)
        try:
            entries = self.tree.entries(target)
        except OSError:
            entries = {}
        skill_file = skill_file_name(entries)
        if target in self._entered:
            if skill_file:
                self._add_skill(spot, skill_file, entries[skill_file], is_linked=True)
        elif not self._skill_folders.isdisjoint(["", *lineage(link.folder)]):
            return  # What a skill links to is a part of it, and no skill of its own.
        elif not (fault := self.tree.sharing_fault(link.place, target)):
            self._descend(spot, is_linked=True)
        elif skill_file and self.tree.may_link_to_skill(link.place, target):
            self._add_skill(spot, skill_file, entries[skill_file], is_linked=True)
        elif skill_file:
            self.unlisted[link.folder] = f"it is a link to a skill that {fault}"

    def _add_skill(self, spot: Spot, name: str, kind: Kind, *, is_linked: bool) -> None:
        skill_file = f"{spot.place}/{name}" if kind is Kind.FILE else None
        opening = self._opening(skill_file)
        # Where links are switched off, git leaves a file that holds only the link's target.
        if (text_link := _TEXT_LINK.fullmatch(opening)) or kind is Kind.LINK:
            found = self.tree.find(
                spot.place, opening.decode(errors="replace") if text_link else name
            )
            skill_file = found[0] if found and found[1] is Kind.FILE else None
            opening, is_linked = self._opening(skill_file), True
        self._skill_folders.add(spot.folder)
        name = self._name if spot == self.start else base_name(spot.folder)
        self.skills.append(SkillFolder(self.tree, *spot, name, skill_file, is_linked))
        self.openings[spot.folder] = hash(opening)

    def _opening(self, place: str | None) -> bytes:
        try:
            return self.tree.opening(place) if place else b""
        except (OSError, BundleError):  # Reading the skill reports it.
            return b""
