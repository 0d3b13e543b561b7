"""Opens a skill at a path, and writes to disk completely or not at all."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from skillkit.bundle.files.archive import read_zip
from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.folder import find_skills, identify, read_folder
from skillkit.bundle.files.paths import is_skill_file
from skillkit.errors import BundleError

_WHAT_TO_GIVE = "Give a skill's folder, its SKILL.md or a zip of it."


def skill_folder(path: Path) -> Path | None:
    """The folder that `path` stands for, if it is a folder or a SKILL.md."""
    if path.is_dir():
        return path
    return path.parent if is_skill_file(path.name) and os.path.lexists(path) else None


def distinct_skills(paths: Iterable[Path]) -> list[Path]:
    """Each skill at or under `paths` once, by however many paths and links it is reached."""
    skills: dict[object, Path] = {}
    for path in paths:
        # A folder with no skill under it is taken for one, so that it cannot pass in silence.
        for skill in find_skills(path) or [path]:
            skills.setdefault(_identity(skill), skill)
    return list(skills.values())


def _identity(skill: Path) -> object:
    try:
        status = skill.stat()
        if not stat.S_ISDIR(status.st_mode) and (folder := skill_folder(skill)):
            status = folder.stat()
    except OSError:
        return skill
    return identify(status)


@contextmanager
def open_bundle(path: Path, *, exclude: Collection[Path] = ()) -> Iterator[Bundle]:
    """The skill in a folder, around a SKILL.md, or in a zip. `exclude` applies to folders."""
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


def unpack(bundle: Bundle, into: Path) -> None:
    """Make the folder `into`, which must be absent or empty, with the bundle's files in it."""
    with _draft_of(into) as draft:
        draft.mkdir()
        for file in bundle.files:
            target = draft / file.path
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("xb") as out:
                out.writelines(file.chunks())
            target.chmod(file.mode)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A stream that becomes the file at `path`, keeping its mode, if the block ends well."""
    target = Path(os.path.realpath(path))  # Write through a link instead of replacing it.
    if target.exists() and not target.is_file():
        raise BundleError(f"cannot write {path}: it is not a file", hint="Name a file instead.")
    with _draft_of(target) as draft, draft.open("xb") as out:
        if target.exists():
            shutil.copymode(target, draft)
        yield out
        out.flush()
        os.fsync(out.fileno())


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """A path to build at, which is then renamed to `target` in one step."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".skillkit-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft")
            yield draft
            draft.replace(target)
    except OSError as failure:
        raise BundleError(
            f"cannot write {target}: {failure.strerror}",
            hint="Check that the place is free and writable, and that the disk has room.",
        ) from failure
