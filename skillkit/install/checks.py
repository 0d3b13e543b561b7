"""What is checked about a set of skills before it is installed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from skillkit.bundle import Reference, open_bundle
from skillkit.client.demands import Demand, requirements
from skillkit.client.fetcher import Fetcher
from skillkit.client.pinned import Pinned
from skillkit.client.sources import Fetched
from skillkit.config import user_path
from skillkit.errors import BundleError, ConfigError, NetworkError
from skillkit.install.layout import TARGETS
from skillkit.install.lock import Locked
from skillkit.install.manifest import MANIFEST_FILE, Manifest
from skillkit.install.project import Project


def unmet_requirements(skills: Sequence[Fetched], project: Project) -> list[str]:
    """Git can merge two sound locks into one that is not."""
    return [
        f"{each.skill.name} requires {required}"
        for each in skills
        for required in requirements(each)
        if required.name and not _is_met(required, project)
    ]


def refresh_standing(fetcher: Fetcher, pins: Sequence[Pinned]) -> list[str]:
    """Hear of yanks and quarantines now, also for what the cache has. Gives warnings."""
    published = [pin for pin in pins if pin.kind == "registry"]
    try:
        versions = fetcher.standing(published)
    except NetworkError as failure:
        return [f"yanks and quarantines were not checked: {failure.message}"]
    gone = (pin for pin, version in zip(published, versions, strict=True) if version is None)
    return [f"{pin.name}: {pin.source} no longer lists version {pin.version}" for pin in gone]


def edited_sources(project: Project, pins: Sequence[Pinned]) -> Iterator[str]:
    """The cache can still give the locked files of a folder that has moved on; a clone cannot."""
    for pin in pins:
        if pin.kind != "path":
            continue
        digest = None
        with suppress(BundleError), open_bundle(project.folder / user_path(pin.source)) as bundle:
            digest = bundle.digest
        if digest != pin.digest:
            yield (
                f"{pin.name}: {pin.source} has changed since it was locked, so the cached copy "
                f"is installed. To take the change, run: skillkit update {pin.name}"
            )


def require_names_as_keys(manifest: Manifest, locked: Mapping[str, Locked]) -> None:
    for name, each in locked.items():
        if each.wanted and manifest.skills.get(name) != each.wanted:
            raise ConfigError(
                f"{each.wanted} holds {name}, but {MANIFEST_FILE} does not list it by that name",
                hint=f'Give each skill a line of its own: {name} = "..."',
            )
    if spare := manifest.skills.keys() - locked.keys():
        raise ConfigError(
            f"{MANIFEST_FILE} lists {', '.join(sorted(spare))}, but the source has no such skill",
            hint="List each skill once, by its own name.",
        )


def require_separate_sources(project: Project, pins: Sequence[Pinned]) -> None:
    """An install must not write to its own sources."""
    root, targets = os.path.realpath(project.root), target_folders(project)
    for pin in pins:
        if pin.kind != "path":
            continue
        source = os.path.realpath(project.folder / user_path(pin.source))
        if is_inside(source, targets):
            raise ConfigError(
                f"{pin.source} is where skills are installed, so `remove` would delete the source",
                hint=f"Move it to a folder such as ./skills/{pin.name}, and add that.",
            )
        if is_inside(root, [source]):
            raise ConfigError(
                f"{pin.source} holds the project, so each install would change the skill",
                hint="Add it from a project in another folder, or with --user.",
            )


def target_folders(project: Project) -> list[str]:
    return [os.path.realpath(project.root / folder) for folder in TARGETS.values()]


def is_inside(real_path: str, folders: Sequence[str]) -> bool:
    return any(os.path.commonpath([real_path, folder]) == folder for folder in folders)


def _is_met(required: Reference, project: Project) -> bool:
    if not (locked := project.locked.get(required.name or "")):
        return False
    pin = locked.pin  # Whether its registry is the right one is for `Project.drift` to say.
    return Demand(name=pin.name, reference=required, registry=pin.source).allows(pin)
