"""Opens a skill at a path, and writes to disk completely or not at all."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.folder import FolderTree, WorkTrees, folder_name
from skillkit.bundle.files.paths import is_skill_file, normalise, tidy_folder
from skillkit.bundle.files.tree import Kind, Tree, base_name
from skillkit.bundle.files.walker import read_skill_files
from skillkit.bundle.files.zip_tree import ZipTree
from skillkit.errors import BundleError, NotFoundError
from skillkit.files import atomic_file

_WHAT_TO_GIVE = "Give a skill's folder, its SKILL.md or a zip of it."


class MissingPathError(BundleError, NotFoundError):
    """There is nothing at a path that should be a skill or a source of skills."""


class LocalPath(NamedTuple):
    """A path as a user writes it: `SOURCE[#FOLDER][/SKILL.md]`."""

    source: Path
    """A folder or a zip."""
    folder: str = ""
    names_skill_file: bool = False

    @classmethod
    def parse(cls, path: Path) -> "LocalPath":
        """Split a path at a `#`, unless a file or folder has that very name."""
        if os.path.lexists(path):
            is_file = is_skill_file(path.name) and not path.is_dir()
            return cls(path.parent, "", True) if is_file else cls(path)
        text = path.as_posix()
        for at in reversed([at for at, character in enumerate(text) if character == "#"]):
            source, folder = Path(text[:at]), text[at + 1 :]
            if os.path.lexists(source):
                return cls(source, tidy_folder(folder), is_skill_file(base_name(folder)))
        return cls(path)


class OpenedPath(NamedTuple):
    """The tree of a local source, with the place and the name of its top folder."""

    tree: Tree
    top: str
    name: str

    def place_of(self, folder: str) -> str:
        """Return the place of a folder of the source. In a zip, it may start with the wrapper."""
        if not folder:
            return self.top
        found = self.tree.find(self.top, folder)
        if not found and isinstance(self.tree, ZipTree):
            found = self.tree.find(self.top, normalise(folder)) or self.tree.find("", folder)
        if not found or found[1] is not Kind.FOLDER:
            raise MissingPathError(
                f"there is no folder {folder} in it",
                hint="After #, give the folder's path from the top of the source.",
            )
        return found[0]


def skill_folder(path: Path) -> Path | None:
    """Return the folder on disk that `path` names: itself, or its parent if it is a SKILL.md."""
    source, folder, _ = LocalPath.parse(path)
    return source / folder if (source / folder).is_dir() else None


@contextmanager
def open_path(source: Path, work_trees: WorkTrees | None = None) -> Iterator[OpenedPath]:
    """Open a folder or a zip as a tree."""
    if source.is_dir():
        folder = FolderTree(source, work_trees)
        yield OpenedPath(folder, folder.top, folder_name(source))
        return
    if not source.exists():
        raise MissingPathError(f"{source} does not exist", hint=_WHAT_TO_GIVE)
    if not source.is_file():
        raise BundleError(f"{source} is not a file or a folder", hint=_WHAT_TO_GIVE)
    try:
        file = source.open("rb")
    except OSError as failure:
        raise BundleError(
            f"cannot read {source}: {failure.strerror}", hint=_WHAT_TO_GIVE
        ) from failure
    with file:
        archive = ZipTree(file)
        yield OpenedPath(archive, archive.top, base_name(archive.top))


@contextmanager
def open_bundle(path: Path, *, exclude: Collection[Path] = ()) -> Iterator[Bundle]:
    """Open the skill in a folder, beside a SKILL.md or in a zip. `exclude` applies to folders."""
    source, folder, _ = LocalPath.parse(path)
    outputs = [each for each in exclude if each.exists()] if source.is_dir() else []

    def is_output(place: str) -> bool:
        return any(each.samefile(place) for each in outputs)

    with open_path(source) as opened:
        place, name = opened.place_of(folder), base_name(folder) or opened.name
        bundle = read_skill_files(opened.tree, place, name, is_output=is_output)
        if isinstance(opened.tree, ZipTree):
            _ = bundle.digest  # Reads every byte, so that damage is found before any is used.
        yield bundle


@contextmanager
def open_named(path: Path) -> Iterator[Bundle]:
    """Open one skill among many, as `open_bundle` does, with errors that say which it is."""
    with naming(path), open_bundle(path) as bundle:
        yield bundle


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make each `BundleError` of the block say which path it is about."""
    try:
        yield
    except BundleError as error:
        if not error.message.startswith(f"{path} "):
            error.message = f"{path}: {error.message}"
        raise


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a stream that atomically replaces the user's file at `path`, keeping its mode."""
    target = Path(os.path.realpath(path))  # Write through a link instead of replacing it.
    if target.exists() and not target.is_file():
        raise BundleError(f"cannot write {path}: it is not a file", hint="Name a file instead.")
    try:
        with atomic_file(target) as out:
            yield out
    except OSError as failure:
        raise BundleError(
            f"cannot write {target}: {failure.strerror}",
            hint="Check that the place is free and writable, and that the disk has room.",
        ) from failure
