"""The one view of a source's files, whether they are on disk, in a git commit or in a zip.

A *place* is a path in a tree, with `/` between its names and no link among its parents.
"""

import errno
from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum, auto

from skillkit.bundle.files.bundle import BundleFile
from skillkit.bundle.files.limits import MAX_PATH_BYTES, check_sizes
from skillkit.bundle.files.paths import find_junk, lineage

MAX_LINK_HOPS = 40
OPENING_BYTES = 512


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()
    OTHER = auto()


class BadLinkError(OSError):
    """A link cannot be followed. Its text completes "a link to TARGET, which ..."."""


class DanglingLinkError(BadLinkError):
    def __init__(self) -> None:
        super().__init__("does not exist")


class OutwardLinkError(BadLinkError):
    def __init__(self, fault: str = "is outside the source") -> None:
        super().__init__(fault)


class MissingSubmoduleError(OSError):
    """A folder is a git submodule whose files cannot be had. Its text says why."""


class Tree(ABC):
    """Files and folders that can be listed and read. A failure to do so is an `OSError`.

    The methods that are not abstract suit a tree whose top is the place `""`.
    """

    is_packed_skill = False
    """Whether this is an archive of one skill, which is refused whole if it tries to escape."""
    entries_read = 0
    bytes_read = 0
    """What all skills that were read have held. A few links could otherwise make it endless."""

    @abstractmethod
    def entries(self, folder: str) -> Mapping[str, Kind]:
        """Return what a folder holds, by name."""

    @abstractmethod
    def file(self, place: str, path: str) -> BundleFile:
        """Return the file at `place`, to be called `path` in a bundle."""

    def opening(self, place: str) -> bytes:
        """Return the first `OPENING_BYTES` of a file."""
        file = self.file(place, base_name(place))
        check_sizes({file.path: file.size})
        return next(file.chunks(), b"")[:OPENING_BYTES]

    def is_submodule(self, folder: str) -> bool:
        """Return whether listing `folder` would fetch another repository."""
        return False

    def is_text_link(self, place: str) -> bool:
        """Return whether `place` is a link that git checked out as a plain file."""
        return False

    def link_text(self, link: str) -> str:
        """Return a link's target as it is written."""
        file = self.file(link, link)
        if file.size > MAX_PATH_BYTES:
            raise OSError(errno.ENAMETOOLONG, "its target is too long")
        return file.read().decode(errors="surrogateescape")

    def resolve(self, folder: str, path: str, *, floor: str = "") -> tuple[str, Kind]:
        """Return the place that `path` leads to from `folder`, without stepping out of `floor`."""
        here, kind, hops = folder, Kind.FOLDER, 0
        pending = path.split("/")[::-1]
        while pending:
            name = pending.pop()
            if name == "..":
                if here == floor:
                    raise OutwardLinkError
                here, kind = parent(here), Kind.FOLDER
            elif name not in ("", "."):
                found = self.entries(here).get(name) if kind is Kind.FOLDER else None
                if found is None or (hops := hops + (found is Kind.LINK)) > MAX_LINK_HOPS:
                    raise DanglingLinkError
                if found is not Kind.LINK:
                    here, kind = f"{here}/{name}", found
                elif (text := self.link_text(f"{here}/{name}")).startswith("/"):
                    raise OutwardLinkError
                else:
                    pending += text.split("/")[::-1]
        return here, kind

    def sharing_fault(self, link: str, target: str) -> str | None:
        """Return why `link` may not bring `target` into a skill from outside it, if it may not."""
        junk = find_junk(target.removeprefix(common_parent(link, target)))
        return f"is never packed ({junk[1]})" if junk else None

    def may_link_to_skill(self, link: str, skill: str) -> bool:
        """Return whether `link` may stand for the whole skill whose folder is `skill`."""
        return self.sharing_fault(link, skill) is None

    def find(self, folder: str, path: str) -> tuple[str, Kind] | None:
        """Return the place that `path` leads to from `folder`, if the source has and shares it."""
        try:
            place, kind = self.resolve(folder, path)
            if place == f"{folder}/{path}":
                return place, kind
            # The first step that does not lead where it says is the link that must be allowed.
            steps = (f"{folder}/{step}" for step in lineage(path))
            link = next(
                step for step in steps if self.resolve(parent(step), base_name(step))[0] != step
            )
        except OSError:
            return None
        return None if self.sharing_fault(link.removesuffix("/.."), place) else (place, kind)

    def read(self, folder: str, path: str) -> BundleFile | None:
        """Return the file that `find` finds, if it finds one."""
        match self.find(folder, path):
            case (place, Kind.FILE):
                return self.file(place, path)
        return None


def parent(place: str) -> str:
    return place.rpartition("/")[0]


def base_name(place: str) -> str:
    return place.rpartition("/")[2]


def join(folder: str, path: str) -> str:
    """Join two relative paths, either of which may be empty."""
    return f"{folder}/{path}" if folder and path else folder or path


def is_within(place: str, folder: str) -> bool:
    return place == folder or place.startswith(f"{folder}/")


def common_parent(first: str, second: str) -> str:
    while first and not is_within(second, first):
        first = parent(first)
    return first
