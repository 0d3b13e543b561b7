"""Lists the skills that agents will find in a project, whoever installed them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle import find_skills, validate_path
from skillkit.bundle.files.paths import is_skill_file, normalise
from skillkit.files import real_path
from skillkit.install.npx_lock import read_sources
from skillkit.install.targets import Targets, explaining
from skillkit.install.verify import verify
from skillkit.project import Project
from skillkit.project.targets import OTHER_FOLDERS
from skillkit.sources import Pin
from skillkit.sources.fetcher import grouped
from skillkit.transaction import LockedRoot


@dataclass(frozen=True)
class InstalledSkill:
    name: str
    status: str
    """`unmanaged`, or else the status that `verify` gives its worst copy."""
    folders: Sequence[str]
    label: str | None = None
    source: str | None = None
    """Its reference, or for an unmanaged skill what `npx skills` recorded, if anything."""
    pin: Pin | None = None


def list_installed(root: LockedRoot, project: Project) -> list[InstalledSkill]:
    """Return the locked skills and all others, by name. No registry or source is asked."""
    skills = []
    copies = verify(root, project, offline=True).copies
    for name, found in grouped(copies, lambda copy: copy.name).items():
        status = next((copy.status for copy in found if copy.status != "ok"), "ok")
        folders = [copy.folder for copy in found if holds_skill(root.path / copy.folder)]
        if entry := project.locked.get(name):
            pin, source = entry.pin, entry.wanted or entry.pin.ref.location.within
            skills.append(InstalledSkill(name, status, folders, pin.label, source, pin))
        else:
            skills.append(InstalledSkill(name, status, folders))
    sources = read_sources(project)
    for name, places in find_unmanaged(root, project).items():
        label = skill.version if (skill := validate_path(places[0]).skill) else None
        origin = str(sources[name][0]) if name in sources else None
        skills.append(InstalledSkill(name, "unmanaged", [*map(root.show, places)], label, origin))
    return sorted(skills, key=lambda skill: skill.name)


def find_unmanaged(root: LockedRoot, project: Project) -> dict[str, list[Path]]:
    """Return the folders that skillkit did not install, by their skill's name, links last."""
    targets = Targets(root, project.manifest.targets)
    others = [real_path(root.path / folder) for folder in OTHER_FOLDERS]
    places: list[Path] = []
    with explaining(root.path):
        for folder in dict.fromkeys([*targets.records, *filter(root.allows, others)]):
            locked = project.locked if targets.is_chosen.get(folder) else ()
            places += _skills_in(folder, but={*targets.records.get(folder, ()), *locked})
    return grouped(sorted(places, key=Path.is_symlink), _name)


def holds_skill(place: Path) -> bool:
    return place.is_dir() and any(is_skill_file(entry.name) for entry in place.iterdir())


def _skills_in(folder: Path, *, but: set[str]) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        if normalise(entry.name) in but or entry.name.startswith(".") or not entry.is_dir():
            continue
        if holds_skill(entry):
            yield entry
        elif not entry.is_symlink():  # Some agents look in groups of skills too.
            yield from find_skills(entry)


def _name(place: Path) -> str:
    skill = validate_path(place).skill
    return skill.name if skill else place.name
