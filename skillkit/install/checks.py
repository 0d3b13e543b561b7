"""What is checked about a set of skills before it is installed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from skillkit.bundle import Reference, open_bundle
from skillkit.errors import BundleError, ConfigError, NetworkError
from skillkit.files import real_path
from skillkit.project import Project
from skillkit.project.location import MANIFEST_FILE, TARGETS
from skillkit.project.lock import LockEntry
from skillkit.project.manifest import Manifest
from skillkit.sources import FetchedSkill, Fetcher, Pin
from skillkit.sources.kinds import published_ref
from skillkit.sources.resolve.candidates import Requirement


def unmet_requirements(skills: Sequence[FetchedSkill], project: Project) -> list[str]:
    """Describe what the lock lacks, since git can merge two sound locks into one that is not."""
    return [
        f"{each.pin.name} requires {required}"
        for each in skills
        for required in each.requires
        if required.name and not _is_met(required, project)
    ]


def refresh_status(fetcher: Fetcher, pins: Sequence[Pin]) -> list[str]:
    """Learn of yanks and quarantines now, also of cached skills, and return any warnings."""
    try:
        gone = [pin for pin, record in fetcher.registry_status(pins).items() if record is None]
    except NetworkError as failure:
        return [f"yanks and quarantines were not checked: {failure.message}"]
    return [f"{pin.name}: {pin.ref.location.address} no longer lists {pin.ref}" for pin in gone]


def edited_sources(project: Project, pins: Sequence[Pin]) -> Iterator[str]:
    """Warn of each folder that differs from its pin, which only this machine's cache can give."""
    for pin, path in _local_paths(project, pins):
        digest = None
        with suppress(BundleError), open_bundle(path) as bundle:
            digest = bundle.digest
        if digest != pin.digest:
            yield (
                f"{pin.name}: {pin.ref} has changed since it was locked, so the cached copy "
                f"is installed. To take the change, run: skillkit update {pin.name}"
            )


def require_names_as_keys(manifest: Manifest, locked: Mapping[str, LockEntry]) -> None:
    for name, each in locked.items():
        if each.wanted and str(manifest.skills.get(name, "")) != each.wanted:
            raise ConfigError(
                f"{each.wanted} holds {name}, but {MANIFEST_FILE} does not list it by that name",
                hint=f'Give each skill a line of its own: {name} = "..."',
            )
    if spare := manifest.skills.keys() - locked.keys():
        raise ConfigError(
            f"{MANIFEST_FILE} lists {', '.join(sorted(spare))}, but the source has no such skill",
            hint="List each skill once, by its own name.",
        )


def require_separate_sources(project: Project, pins: Sequence[Pin]) -> None:
    """Refuse an install that would write to its own sources."""
    root, targets = real_path(project.root), target_folders(project)
    for pin, path in _local_paths(project, pins):
        source = real_path(path)
        if any(map(source.is_relative_to, targets)):
            raise ConfigError(
                f"{pin.ref} is where skills are installed, so `remove` would delete the source",
                hint=f"Move it to a folder such as ./skills/{pin.name}, and add that.",
            )
        if root.is_relative_to(source):
            raise ConfigError(
                f"{pin.ref} holds the project, so each install would change the skill",
                hint="Add it from a project in another folder, or with --user.",
            )


def target_folders(project: Project) -> list[Path]:
    return [real_path(project.root / folder) for folder in TARGETS.values()]


def _local_paths(project: Project, pins: Iterable[Pin]) -> list[tuple[Pin, Path]]:
    return [(pin, path) for pin in pins if (path := pin.ref.local_path(project.folder))]


def _is_met(required: Reference, project: Project) -> bool:
    if not (locked := project.locked.get(required.name or "")):
        return False
    pin = locked.pin  # Whether its registry is the right one is for `Project.drift` to say.
    return Requirement(pin.name, published_ref(required, pin.ref.location.address)).allows(pin)
