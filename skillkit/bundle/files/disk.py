"""Opens a skill at a path, and writes to disk completely or not at all."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from skillkit.bundle.files.archive import read_zip
from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.folder import find_skills, identify, read_folder
from skillkit.bundle.files.paths import is_skill_file
from skillkit.errors import BundleError
from skillkit.files import atomic_file

_WHAT_TO_GIVE = "Give a skill's folder, its SKILL.md or a zip of it."


def skill_folder(path: Path) -> Path | None:
    """Return `path` if it is a folder, its parent if it is a SKILL.md, and otherwise None."""
    if path.is_dir():
        return path
    return path.parent if is_skill_file(path.name) and os.path.lexists(path) else None


def distinct_skills(paths: Iterable[Path]) -> list[Path]:
    """Return each skill at or under `paths` once, however many paths and links lead to it."""
    skills: dict[object, Path] = {}
    for path in paths:
        # A folder with no skill under it is taken for one, so that it cannot pass in silence.
        for skill in find_skills(path) or [path]:
            skills.setdefault(_identity(skill), skill)
    return list(skills.values())


def _identity(skill: Path) -> object:
    try:
        return identify((skill_folder(skill) or skill).stat())
    except OSError:
        return skill


@contextmanager
def open_bundle(path: Path, *, exclude: Collection[Path] = ()) -> Iterator[Bundle]:
    """Open the skill in a folder, beside a SKILL.md or in a zip. `exclude` applies to folders."""
    if folder := skill_folder(path):
        yield read_folder(folder, exclude=exclude)
        return
    if not path.is_file():
        fault = "is not a file or a folder" if path.exists() else "does not exist"
        raise BundleError(f"{path} {fault}", hint=_WHAT_TO_GIVE)
    try:
        file = path.open("rb")
    except OSError as failure:
        raise BundleError(
            f"cannot read {path}: {failure.strerror}", hint=_WHAT_TO_GIVE
        ) from failure
    with file:
        yield read_zip(file)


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
