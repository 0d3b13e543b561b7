"""A commit as a tree. With no checkout, no setting or attribute can alter a byte."""

import errno
import io
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import IO, NamedTuple

from skillkit.bundle import BundleFile
from skillkit.bundle.files import limits
from skillkit.bundle.files.tree import (
    Kind,
    MissingSubmoduleError,
    Tree,
    base_name,
    is_within,
)
from skillkit.bundle.finder.manifests import read_gitmodules
from skillkit.errors import SkillkitError
from skillkit.sources.git.process import started_git
from skillkit.sources.git.ref import GitRef

MAX_SUBMODULES = 100

_SUBMODULE = 0o160000
_KINDS = {stat.S_IFDIR: Kind.FOLDER, _SUBMODULE: Kind.FOLDER, stat.S_IFLNK: Kind.LINK}
_MAX_LISTING_BYTES = 64 * limits.MB


class _Objects:
    """Reads the objects of one repository, through two git processes that stay open."""

    def __init__(self, repository: Path, stack: ExitStack) -> None:
        self._sizes = stack.enter_context(started_git(repository, "cat-file", "--batch-check"))
        self._contents = stack.enter_context(started_git(repository, "cat-file", "--batch"))

    def size(self, name: str, kind: str) -> int:
        return self._ask(self._sizes, name, kind)[0]

    def read(self, name: str, kind: str) -> bytes:
        size, replies = self._ask(self._contents, name, kind)
        return replies.read(size + 1)[:-1]

    @staticmethod
    def _ask(process: "Popen[bytes]", name: str, kind: str) -> tuple[int, IO[bytes]]:
        assert process.stdin
        assert process.stdout
        os.write(process.stdin.fileno(), f"{name}^{{{kind}}}\n".encode())
        match process.stdout.readline().split():
            case [_, _, size]:
                return int(size), process.stdout
        raise OSError(errno.EIO, "git does not have its content")


class _Repository(NamedTuple):
    """The repository itself or a submodule, whose top is at `place`."""

    url: str
    place: str
    objects: _Objects
    id_bytes: int


class _Entry(NamedTuple):
    mode: int
    id: str
    repository: _Repository


@contextmanager
def open_tree(url: str, commit: str, download: Callable[[GitRef], Path]) -> Iterator["GitTree"]:
    """Open a commit. `download` returns a bare repository that has the commit of a reference."""
    with ExitStack() as stack:
        yield GitTree(GitRef(url, commit), lambda ref: _Objects(download(ref), stack))


class GitTree(Tree):
    """Lists a folder, and fetches a submodule, only when it is first needed."""

    def __init__(self, ref: GitRef, objects_of: Callable[[GitRef], _Objects]) -> None:
        self._objects_of = objects_of
        self._entries = {"": self._top_of(ref, "")}
        self._listings: dict[str, Mapping[str, Kind]] = {}
        self._parsed: dict[_Entry, dict[str, _Entry]] = {}  # One object may be at many places.
        self._submodules: dict[str, _Entry | str] = {}

    def entries(self, folder: str) -> Mapping[str, Kind]:
        if folder not in self._listings:
            entry = self._entries[folder]
            entry = self._submodule(folder) if entry.mode == _SUBMODULE else entry
            if entry not in self._parsed:
                self._parsed[entry] = _list(entry)
            listed = self._parsed[entry]
            self._entries |= {f"{folder}/{name}": each for name, each in listed.items()}
            limits.check_source_entries(len(self._entries))
            self._listings[folder] = {
                name: _KINDS.get(stat.S_IFMT(each.mode), Kind.FILE) for name, each in listed.items()
            }
        return self._listings[folder]

    def file(self, place: str, path: str) -> BundleFile:
        mode, object_id, repository = self._entries[place]
        size = repository.objects.size(object_id, "blob")
        opener = partial(_open_blob, repository.objects, object_id)
        return BundleFile(path, bool(mode & stat.S_IXUSR), size, opener)

    def is_submodule(self, folder: str) -> bool:
        return self._entries[folder].mode == _SUBMODULE

    def sharing_fault(self, link: str, target: str) -> str | None:
        if not is_within(target, self._entries[link].repository.place):
            return "is outside its submodule"
        return super().sharing_fault(link, target)

    def _top_of(self, ref: GitRef, place: str) -> _Entry:
        commit = ref.location.version
        repository = _Repository(ref.url, place, self._objects_of(ref), len(commit) // 2)
        return _Entry(stat.S_IFDIR, commit, repository)

    def _submodule(self, place: str) -> _Entry:
        """Return the top of a submodule. One that cannot be fetched is tried only once."""
        if place not in self._submodules:
            try:
                self._submodules[place] = self._top_of(self._submodule_ref(place), place)
            except SkillkitError as error:
                self._submodules[place] = error.message
        if isinstance(top := self._submodules[place], str):
            raise MissingSubmoduleError(top)
        return top

    def _submodule_ref(self, place: str) -> GitRef:
        if len(self._submodules) >= MAX_SUBMODULES:
            raise SkillkitError(f"there are more than the limit of {MAX_SUBMODULES} submodules")
        _, commit, owner = self._entries[place]
        urls = read_gitmodules(self, owner.place)
        if not (url := urls.get(place.removeprefix(f"{owner.place}/"))):
            raise SkillkitError(f".gitmodules has no URL for the submodule {base_name(place)}")
        return GitRef(owner.url).submodule(url, commit)


def _list(folder: _Entry) -> dict[str, _Entry]:
    """Parse a tree object, in which each entry is a mode, a space, a name, a NUL and a raw ID."""
    objects, id_bytes = folder.repository.objects, folder.repository.id_bytes
    if objects.size(folder.id, "tree") > _MAX_LISTING_BYTES:
        raise limits.past_source_limit("a folder has too many files")
    data = objects.read(folder.id, "tree")
    rows = re.findall(rb"([0-7]{1,6}) ([^\0]*)\0(.{%d})" % id_bytes, data, re.DOTALL)
    entries = {
        name.decode(errors="surrogateescape"): _Entry(int(mode, 8), raw.hex(), folder.repository)
        for mode, name, raw in rows
    }
    if len(entries) < len(rows) or any(name in ("", ".", "..") or "/" in name for name in entries):
        raise OSError(errno.EINVAL, "it has a repeated or impossible name; run git fsck")
    return entries


def _open_blob(objects: _Objects, object_id: str) -> IO[bytes]:
    return io.BytesIO(objects.read(object_id, "blob"))
