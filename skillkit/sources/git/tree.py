"""Reads skills from git's objects. With no checkout, no setting or attribute can alter a byte."""

import io
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from subprocess import Popen
from typing import IO

from skillkit.bundle import Bundle, BundleFile, Finding, LeftOut, from_files
from skillkit.bundle.files import limits
from skillkit.bundle.files.ignore import IGNORE_FILE, Omissions
from skillkit.bundle.files.paths import find_junk, is_skill_file, lineage, normalise
from skillkit.errors import BundleError, LimitError
from skillkit.sources.git.process import started_git

_FOLDER, _EXECUTABLE, _LINK, _SUBMODULE = "040000", "100755", "120000", "160000"
_MAX_LINK_HOPS = 40
_MAX_LISTING_LINE = 8 * limits.KB
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LFS_POINTER_BYTES = range(100, 200)


@dataclass(frozen=True)
class _Entry:
    mode: str
    id: str
    size: int


@contextmanager
def open_tree(repository: Path, commit: str, folder: str) -> Iterator["Tree"]:
    """List all that is under a folder, which is nothing if the commit has no such folder."""
    # Folders are listed too, so that a tree of endlessly repeated empty ones meets the limit.
    with started_git(repository, "ls-tree", "-rtlz", f"{commit}:{folder}") as listing:
        assert listing.stdout
        lines = list(islice(_lines(listing.stdout), limits.MAX_ENTRIES + 1))
        if len(lines) > limits.MAX_ENTRIES:
            raise LimitError(
                f"there are more than the limit of {limits.MAX_ENTRIES:,} files and folders",
                hint="Name the skill's own folder: URL#FOLDER",
            )
        if listing.wait() and lines:
            raise BundleError("git cannot list the files", hint="Run git fsck in the repository.")
    entries = {}
    for line in lines:
        details, _, path = line.decode(errors="surrogateescape").partition("\t")
        mode, _, object_id, size = details.split()
        if path in entries:
            raise BundleError(f"{path!r} appears twice", hint="Run git fsck in the repository.")
        entries[path] = _Entry(mode, object_id, int(size) if size.isdigit() else 0)
    with started_git(repository, "cat-file", "--batch") as reader:
        yield Tree(entries, reader)


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := os.read(stream.fileno(), 64 * limits.KB):
        *lines, rest = (rest + chunk).split(b"\0")
        if max(map(len, [*lines, rest])) > _MAX_LISTING_LINE:
            raise limits.past_limit("a path is too long")
        yield from lines


class Tree:
    def __init__(self, entries: dict[str, _Entry], reader: "Popen[bytes]") -> None:
        self.entries = entries
        self.children: dict[str, list[str]] = defaultdict(list)
        for path in entries:
            self.children[posixpath.dirname(path)].append(path)
        self._reader = reader

    def skill_folders(self) -> list[str]:
        """Return the skills' folders, entering neither a skill nor junk. The top is `""`."""
        split = [posixpath.split(p) for p, entry in self.entries.items() if entry.mode != _FOLDER]
        folders = {folder for folder, name in split if is_skill_file(name)}
        if "" in folders:
            return [""]
        return sorted(
            f for f in folders if not find_junk(f) and folders.isdisjoint(lineage(f)[:-1])
        )

    def bundle(self, folder: str, *, name: str) -> Bundle:
        """Return the bundle that `read_folder` would make of a faithful checkout."""
        walk = _Walk(self, folder)
        walk.add_folder(folder, "", ancestors=(folder,))
        bundle = from_files(walk.files)
        return replace(
            bundle,
            folder_name=normalise(name),
            left_out=tuple(sorted({*bundle.left_out, *walk.left_out})),
            findings=(*bundle.findings, *walk.findings),
        )

    def file(self, place: str, path: str) -> BundleFile:
        entry = self.entries[place]
        return BundleFile(path, entry.mode == _EXECUTABLE, entry.size, partial(self._open, entry))

    def _open(self, entry: _Entry) -> IO[bytes]:
        requests, replies = self._reader.stdin, self._reader.stdout
        assert requests
        assert replies
        os.write(requests.fileno(), f"{entry.id}\n".encode())
        if replies.readline() != f"{entry.id} blob {entry.size}\n".encode():
            raise OSError("git does not have its content")
        content = replies.read(entry.size)
        replies.read(1)
        return io.BytesIO(content)


def lfs_pointers(bundle: Bundle) -> list[str]:
    """Return the files whose real content is on a Git LFS server."""
    small = (file for file in bundle.files if file.size in _LFS_POINTER_BYTES)
    return [file.path for file in small if file.read().startswith(_LFS_POINTER)]


class _Walk:
    """Gathers one skill's files. A link inside the skill becomes a copy of what it leads to."""

    def __init__(self, tree: Tree, root: str) -> None:
        self.files: list[BundleFile] = []
        self.left_out: list[LeftOut] = []
        self.findings: list[Finding] = []
        self._tree = tree
        self._root = root
        self._seen = 0
        ignore_file = self._follow(posixpath.join(root, IGNORE_FILE))
        entry = tree.entries.get(ignore_file or "")
        is_file = entry and entry.mode not in (_FOLDER, _SUBMODULE)
        self._omissions = Omissions(tree.file(ignore_file or "", IGNORE_FILE) if is_file else None)

    def add_folder(self, folder: str, prefix: str, ancestors: tuple[str, ...]) -> None:
        if len(ancestors) > limits.MAX_PATH_DEPTH:
            raise limits.past_limit(f"a folder is more than {limits.MAX_PATH_DEPTH} levels deep")
        for place in self._tree.children[folder]:
            self._seen += 1
            limits.check_entry_count(self._seen)
            path = prefix + normalise(posixpath.basename(place))
            target = self._follow(place) if self._tree.entries[place].mode == _LINK else place
            entry = self._tree.entries.get(target or "")
            is_folder = entry is not None and entry.mode in (_FOLDER, _SUBMODULE)
            if omitted := self._omissions.find(path, is_folder=is_folder):
                self.left_out.append(omitted)
            elif target is None or entry is None or target in ancestors:
                self._bad_link(path, "that leads to nothing else inside the skill")
            elif target != place and self._is_omitted(target, is_folder=is_folder):
                self._bad_link(path, "to something that is never packed")
            elif entry.mode == _SUBMODULE:
                self.left_out.append(LeftOut(path, "a git submodule"))
            elif is_folder:
                self.add_folder(target, f"{path}/", (*ancestors, target))
            else:
                self.files.append(self._tree.file(target, path))

    def _is_omitted(self, place: str, *, is_folder: bool) -> bool:
        path = normalise(place.removeprefix(self._root).removeprefix("/"))
        return self._omissions.find(path, is_folder=is_folder) is not None

    def _follow(self, place: str) -> str | None:
        """Return where `place` leads through links, or None if that is outside the skill."""
        here, hops = self._root, 0
        pending = place.removeprefix(self._root).split("/")[::-1]
        while pending:
            name = pending.pop()
            if name == "..":
                if here == self._root:
                    return None
                here = posixpath.dirname(here)
            elif name not in ("", "."):
                step = posixpath.join(here, name)
                if not (entry := self._tree.entries.get(step)):
                    return None
                if entry.mode != _LINK:
                    here = step
                    continue
                hops += 1
                if hops > _MAX_LINK_HOPS or entry.size > limits.MAX_PATH_BYTES:
                    return None
                target = self._tree.file(step, step).read().decode(errors="surrogateescape")
                if target.startswith("/"):
                    return None
                pending += target.split("/")[::-1]
        return here

    def _bad_link(self, path: str, fault: str) -> None:
        remedy = "Remove the link, or replace it with a copy of what the skill needs."
        self.findings.append(
            Finding.of("bad-link", path, None, f"{path} is a link {fault}", remedy)
        )
