"""Copies skills into a folder that may hold other people's files too."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from skillkit.client.disk import LITTER, copy_verified, read_verified
from skillkit.errors import BundleError, IntegrityError
from skillkit.files import locked, write_atomically
from skillkit.loader.skill import LoadedSkill

RECORD_FILE = ".skillkit-staged.json"
_SCRATCH_PREFIX = ".skillkit-staging-"


class Record(BaseModel):
    """Which folders staging wrote, and so may replace."""

    model_config = ConfigDict(defer_build=True)

    format: Literal[1] = 1
    # Two digests stand here while a folder is being replaced, so that a run that is killed leaves
    # nothing that the next one would take for an edit.
    skills: dict[str, list[str]] = {}


def stage_skills(skills: Sequence[LoadedSkill], into: Path) -> None:
    try:
        into.mkdir(parents=True, exist_ok=True)
        with locked(into):
            # We hold the lock, so these are from runs that were killed.
            for abandoned in into.glob(f"{_SCRATCH_PREFIX}*"):
                shutil.rmtree(abandoned)
            _stage(skills, into)
    except OSError as error:
        raise BundleError(
            f"cannot stage into {into}: {error.strerror or error}",
            hint="Choose a folder that you can write to.",
        ) from error


def _stage(skills: Sequence[LoadedSkill], into: Path) -> None:
    owned = _read_record(into).skills
    due = [skill for skill in skills if not _holds(into / skill.name, [skill.digest])]
    present = [skill.name for skill in due if os.path.lexists(into / skill.name)]
    obstacles = [
        f"{into / name} "
        + ("was changed after it was staged" if name in owned else "was not staged by skillkit")
        for name in present
        if not _holds(into / name, owned.get(name, []))
    ]
    if obstacles:
        raise BundleError(
            "\n".join(obstacles),
            hint="Nothing was staged. Move or delete what is in the way, or stage elsewhere.",
        )
    if not due:
        return
    with tempfile.TemporaryDirectory(dir=into, prefix=_SCRATCH_PREFIX) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        old.mkdir()
        for skill in due:
            _copy(skill, new / skill.name)
        either = {skill.name: [*owned.get(skill.name, []), skill.digest] for skill in due}
        _write_record(into, Record(skills=owned | either))
        with ExitStack() as undo:
            for name in either:
                if name in present:
                    _move(into / name, old / name, undo)
                _move(new / name, into / name, undo)
            _write_record(into, Record(skills=owned | {s.name: [s.digest] for s in due}))
            undo.pop_all()


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    source.rename(target)
    undo.callback(target.rename, source)


def _holds(folder: Path, digests: Sequence[str]) -> bool:
    return read_verified(folder, digests, ignoring=LITTER) is not None


def _copy(skill: LoadedSkill, target: Path) -> None:
    if not copy_verified(skill.folder, target, skill.digest):
        raise IntegrityError(
            f"{skill.name} has changed in the cache since it was loaded",
            hint="Nothing was staged. Load it again, which mends the cache.",
        )


def _read_record(into: Path) -> Record:
    try:
        return Record.model_validate_json((into / RECORD_FILE).read_bytes())
    except FileNotFoundError:
        return Record()
    except ValidationError as error:
        raise BundleError(
            f"{into / RECORD_FILE} is damaged, or was written by a newer skillkit",
            hint="Upgrade skillkit, or delete that file and the skills staged beside it.",
        ) from error


def _write_record(into: Path, record: Record) -> None:
    write_atomically(into / RECORD_FILE, f"{record.model_dump_json(indent=2)}\n".encode())
