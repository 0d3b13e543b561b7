"""What is checked about a set of skills before it is installed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from skillkit.bundle import Reference
from skillkit.bundle.agents import DEFAULT_TARGETS
from skillkit.bundle.files.disk import skill_folder
from skillkit.errors import ConfigError, NetworkError, NotFoundError, SkillkitError
from skillkit.files import real_path
from skillkit.project import Project
from skillkit.project.location import MANIFEST_FILE
from skillkit.project.lock import LockEntry
from skillkit.project.manifest import Manifest
from skillkit.project.targets import target_folders
from skillkit.sources import Fetcher, Pin, Ref
from skillkit.sources.kinds import published_ref
from skillkit.sources.resolve.candidates import Requirement


def unmet_requirements(requires: Mapping[str, Sequence[Reference]], project: Project) -> list[str]:
    """Describe what the lock lacks, since git can merge two sound locks into one that is not."""
    return [
        f"{name} requires {required.namespace}/{str(required).rpartition('/')[2]}"
        for name, references in requires.items()
        for required in references
        if required.name and not _is_met(required, project)
    ]


def allows(ref: Ref, pin: Pin) -> bool:
    """Return whether the user's own reference can mean `pin`."""
    return Requirement(pin.name, ref, ref).allows(pin)


def refresh_status(fetcher: Fetcher, pins: Sequence[Pin]) -> list[str]:
    """Learn of yanks and quarantines now, also of cached skills, and return any warnings."""
    try:
        gone = [pin for pin, record in fetcher.registry_status(pins).items() if record is None]
    except NetworkError as failure:
        return [status_unchecked(failure)]
    return [f"{pin.name}: {pin.ref.location.address} no longer lists {pin.ref}" for pin in gone]


def status_unchecked(failure: SkillkitError) -> str:
    return f"yanks and quarantines were not checked: {failure.message}"


def forbidden_pin_hint(project: Project, entry: LockEntry, error: SkillkitError) -> str:
    """Return the hint of a policy's refusal, with the way to get the skill out of a lock."""
    names = " ".join([entry.pin.name] if entry.wanted else entry.required_by)
    names = f"--user {names}" if project.user else names
    way_out = f"Run `skillkit update {names}` for another version, or `skillkit remove {names}`."
    return "\n  ".join(filter(None, [way_out, error.hint]))


def moved_without_content(
    project: Project, entries: Mapping[str, LockEntry], unlock: Collection[str]
) -> Iterator[str]:
    """Warn of each skill that changed only because its new registry lacks the locked content."""
    for name in sorted(project.locked.keys() & entries.keys() - {*unlock}):
        old, new = project.locked[name].pin, entries[name].pin
        was, now = old.ref.location, new.ref.location
        moved = was.within == now.within and was.address != now.address
        if moved and new.ref.published and old.digest != new.digest:
            yield f"{now.address} does not have {old} as it was locked, so {new} takes its place"


def suggest_repository(ref: Ref, error: SkillkitError) -> None:
    """Add a hint for someone who wrote `owner/repository`, as other installers take it."""
    is_short_form = ref.published and "/" in str(ref) and "@" not in str(ref)
    if is_short_form and isinstance(error, NetworkError | NotFoundError):
        hint = f"If you mean a repository, give its address, as in https://github.com/{ref}"
        error.hint = "\n  ".join(filter(None, [error.hint, hint]))


def edited_sources(fetcher: Fetcher, pins: Sequence[Pin]) -> Iterator[str]:
    """Warn of each folder that differs from its pin, which only this machine's cache can give."""
    for pin in pins:
        if not fetcher.source_matches(pin):
            yield (
                f"{pin.name}: {pin.ref} has changed since it was locked, so the cached copy "
                f"is installed. To take the change, run: skillkit update {pin.name}"
            )


def require_names_as_keys(manifest: Manifest, locked: Mapping[str, LockEntry]) -> None:
    for name, each in locked.items():
        if each.wanted and str(manifest.wanted.get(name, "")) != each.wanted:
            raise ConfigError(
                f"{each.wanted} holds {name}, but {MANIFEST_FILE} does not list it by that name",
                hint=f'Give each skill a line of its own: {name} = "..."',
            )
    if spare := manifest.wanted.keys() - locked.keys():
        raise ConfigError(
            f"{MANIFEST_FILE} lists {', '.join(sorted(spare))}, but the source has no such skill",
            hint="List each skill once, by its own name.",
        )


def require_separate_sources(project: Project, targets: Sequence[str], pins: Sequence[Pin]) -> None:
    """Refuse an install that would write to its own sources."""
    root, folders = real_path(project.root), _target_folders(project, targets)
    for pin, path in _local_paths(project, pins):
        source = real_path(skill_folder(path) or path)
        if any(map(source.is_relative_to, folders)):
            raise ConfigError(
                f"{pin.ref} is where skills are installed, so `remove` would delete the source",
                hint=f"Run `skillkit adopt {pin.name}`, which keeps a copy as its source.",
            )
        if root.is_relative_to(source):
            raise ConfigError(
                f"{pin.ref} holds the project, so each install would change the skill",
                hint="Add it from a project in another folder, or with --user.",
            )


def outside_targets(project: Project, pins: Sequence[Pin]) -> list[Pin]:
    """Return the pins whose source is not a folder into which skills are installed."""
    folders = _target_folders(project, project.manifest.targets)
    inside = {
        pin
        for pin, path in _local_paths(project, pins)
        if any(map(real_path(path).is_relative_to, folders))
    }
    return [pin for pin in pins if pin not in inside]


def _target_folders(project: Project, targets: Sequence[str]) -> list[Path]:
    folders = target_folders(project.root, {*DEFAULT_TARGETS, *targets})
    return list(map(real_path, folders.values()))


def _local_paths(project: Project, pins: Iterable[Pin]) -> list[tuple[Pin, Path]]:
    return [(pin, path) for pin in pins if (path := pin.ref.local_path(project.folder))]


def _is_met(required: Reference, project: Project) -> bool:
    if not (locked := project.locked.get(required.name or "")):
        return False
    pin = locked.pin  # Whether its registry is the right one is for `Project.drift` to say.
    return Requirement(pin.name, published_ref(required, pin.ref.location.address)).allows(pin)
