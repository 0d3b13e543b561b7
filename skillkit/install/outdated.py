"""Which locked skills have fallen behind, or have been withdrawn or deprecated."""

from collections.abc import Mapping
from dataclasses import dataclass

from skillkit import wire
from skillkit.errors import AuthenticationError, NetworkError, NotFoundError, SkillkitError
from skillkit.install.registries import with_current_members
from skillkit.install.relock import Relock
from skillkit.project import Project
from skillkit.sources import Fetcher, Pin


@dataclass(frozen=True)
class Outdated:
    locked: Pin
    allowed: Pin | None
    """What `update` would lock, if that is something else."""
    latest: wire.Version | None
    """The registry's highest release, whatever the manifest allows, if that is a later one."""
    withdrawn: str | None
    deprecation: wire.Deprecation | None


@dataclass(frozen=True)
class OutdatedReport:
    skills: list[Outdated]
    joining: list[Pin]
    """The skills that `update` would add, since a collection or a new version brings them."""
    warnings: list[str]


def find_outdated(project: Project) -> OutdatedReport:
    """Return the skills that need a look. Only the cache is written."""
    project.require_current_lock()
    fetcher, warnings = project.fetcher(), []
    records = fetcher.registry_status(project.pins)
    withdrawn = {pin.name: _withdrawal(record) for pin, record in records.items()}
    latest = fetcher.latest(project.pins)
    allowed = {pin.name: pin for pin in project.pins}
    held: Mapping[str, SkillkitError] = {}
    try:
        allowed, held = _try_update(project, fetcher)
    except (AuthenticationError, NetworkError):
        raise
    except SkillkitError as failure:
        warnings.append(f"`skillkit update` would fail: {failure.message}")
    for name in project.manifest.wanted.keys() - allowed.keys():
        withdrawn[name] = withdrawn.get(name) or "no longer in its collection"
    for name, error in held.items():
        if isinstance(error, NotFoundError) and name in project.locked:
            gone = f"gone from its source; to drop it, run: skillkit remove {name}"
            withdrawn[name] = withdrawn.get(name) or gone
        elif not withdrawn.get(name):
            warnings.append(f"{name} cannot be updated: {error.message}")
    rows = []
    for pin in project.pins:
        update = allowed.get(pin.name)
        # A new commit that leaves the skill's folder alone is no news.
        update = update if update and update.digest != pin.digest else None
        deprecation = record.deprecation if (record := records.get(pin)) else None
        news = (update, latest.get(pin), withdrawn.get(pin.name), deprecation)
        if any(news):
            rows.append(Outdated(pin, *news))
    joining = [pin for name, pin in sorted(allowed.items()) if name not in project.locked]
    return OutdatedReport(rows, joining, warnings)


def _try_update(
    project: Project, fetcher: Fetcher
) -> tuple[dict[str, Pin], Mapping[str, SkillkitError]]:
    """Return what `update` would lock, and why it would hold any skill back."""
    manifest = project.manifest
    for collection in manifest.collections:
        manifest, _ = with_current_members(collection, manifest, project)
    relock = Relock(project, fetcher, manifest, unlock=project.locked)
    pins = {name: entry.pin for name, entry in relock.resolve().entries.items()}
    return pins, relock.held


def _withdrawal(version: wire.Version | None) -> str | None:
    if version is None:
        return "deleted, or hidden from this token"
    if version.quarantined is not None:
        return f"quarantined: {version.quarantined}"
    return None if version.yanked is None else f"yanked: {version.yanked}"
