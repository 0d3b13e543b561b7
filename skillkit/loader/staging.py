"""Copies skills into a folder that may hold other people's files too."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from skillkit.bundle.files.unpacked import read_contents
from skillkit.errors import BundleError
from skillkit.files import read_record, remove
from skillkit.loader.skill import LoadedSkill
from skillkit.transaction import LockedRoot, file_step, locked_root, skill_step

RECORD_FILE = ".skillkit-staged.json"


class StagingRecord(BaseModel):
    """The digests of the folders that staging wrote, and so may replace."""

    format: Literal[1] = 1
    skills: dict[str, list[str]] = {}


def stage_skills(skills: Sequence[LoadedSkill], into: Path) -> None:
    try:
        into.mkdir(parents=True, exist_ok=True)
        with locked_root(into) as root:
            for abandoned in into.glob(".skillkit-staging-*"):  # Left by a killed skillkit 0.1.
                remove(abandoned)
            _stage(skills, root)
    except OSError as error:
        raise BundleError(
            f"cannot stage into {into}: {error.strerror or error}",
            hint="Choose a folder that you can write to.",
        ) from error


def _stage(skills: Sequence[LoadedSkill], root: LockedRoot) -> None:
    path, way_out = root.path / RECORD_FILE, "delete that file and the skills staged beside it"
    record = read_record(path, StagingRecord, way_out=way_out, error=BundleError) or StagingRecord()
    steps, obstacles = [], []
    for skill in skills:
        place = root.path / skill.name
        if (found := read_contents(place).fingerprint) == skill.digest:
            continue
        if found and skill.name not in record.skills:
            obstacles.append(f"{place} was not staged by skillkit")
        elif found and found not in record.skills[skill.name]:
            obstacles.append(f"{place} was changed after it was staged")
        steps.append(skill_step(place, found, skill.folder, skill.digest))
        record.skills[skill.name] = [skill.digest]
    if obstacles:
        raise BundleError(
            "\n".join(obstacles),
            hint="Nothing was staged. Move or delete what is in the way, or stage elsewhere.",
        )
    if steps:
        root.commit([*steps, file_step(path, f"{record.model_dump_json(indent=2)}\n".encode())])
