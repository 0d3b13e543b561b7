"""Which locked skills have fallen behind, or have been withdrawn."""

from dataclasses import dataclass

from skillkit import wire
from skillkit.errors import AuthenticationError, NetworkError, SkillkitError
from skillkit.project import Project
from skillkit.sources import Pin, resolve


@dataclass(frozen=True)
class Outdated:
    locked: Pin
    allowed: Pin | None
    """What `update` would lock, if that is something else."""
    latest: wire.Version | None
    """The registry's highest release, whatever the manifest allows, if that is a later one."""
    withdrawn: str | None


def find_outdated(project: Project) -> tuple[list[Outdated], list[str]]:
    """Return the skills that need a look, and any warnings. Only the cache is written."""
    project.require_current_lock()
    fetcher = project.fetcher()
    withdrawn = {pin: _withdrawal(v) for pin, v in fetcher.registry_status(project.pins).items()}
    latest = fetcher.latest(project.pins)
    manifest, allowed, warnings = project.manifest, {}, []
    try:
        resolved = resolve(list(manifest.skills.values()), fetcher, manifest.registry_for)
        allowed = {each.pin.name: each.pin for each in resolved}
    except (AuthenticationError, NetworkError):
        raise
    except SkillkitError as failure:  # Such as an exact version in quarantine, which has its row.
        warnings.append(f"`skillkit update` would fail: {failure.message}")
    rows = []
    for pin in project.pins:
        update = allowed.get(pin.name)
        # A new commit that leaves the skill's folder alone is no news.
        update = update if update and update.digest != pin.digest else None
        if update or pin in latest or withdrawn.get(pin):
            rows.append(Outdated(pin, update, latest.get(pin), withdrawn.get(pin)))
    return rows, warnings


def _withdrawal(version: wire.Version | None) -> str | None:
    if version is None:
        return "deleted, or hidden from this token"
    if version.quarantined is not None:
        return f"quarantined: {version.quarantined}"
    return None if version.yanked is None else f"yanked: {version.yanked}"
