"""Which locked skills have fallen behind, or have been withdrawn."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from skillkit import wire
from skillkit.client.pinned import Pinned
from skillkit.client.registry import connect
from skillkit.client.resolver import Wanted, resolve
from skillkit.errors import AuthenticationError, NetworkError, SkillkitError
from skillkit.install.project import Project


@dataclass(frozen=True)
class Outdated:
    locked: Pinned
    allowed: Pinned | None
    """What `update` would lock, if that is something else."""
    latest: wire.Version | None
    """The registry's highest release, whatever the manifest allows, if that is a later one."""
    withdrawn: str | None


def find_outdated(project: Project) -> tuple[list[Outdated], list[str]]:
    """The skills that need a look, and warnings. It writes only to the cache."""
    project.require_current_lock()
    fetcher = project.fetcher()
    published = [pin for pin in project.lock if pin.kind == "registry"]
    withdrawn = dict(zip(published, map(_withdrawal, fetcher.standing(published)), strict=True))
    latest = _latest(published)
    allowed, warnings = {}, []
    try:
        resolved = resolve([Wanted(ref) for ref in project.manifest.skills.values()], fetcher)
        allowed = {each.pinned.name: each.pinned for each in resolved}
    except (AuthenticationError, NetworkError):
        raise
    except SkillkitError as failure:  # Such as an exact version in quarantine, which has its row.
        warnings.append(f"`skillkit update` would fail: {failure.message}")
    rows = []
    for pin in project.lock:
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


def _latest(pins: Sequence[Pinned]) -> dict[Pinned, wire.Version]:
    by_registry = defaultdict(list)
    for pin in pins:
        by_registry[pin.source].append(pin)
    found: dict[Pinned, wire.Version | None] = {}
    for url, group in by_registry.items():
        # The last upload may be a fix to an old release, so labels go by their order.
        refs = [f"{pin.within}@{f'>{pin.label}' if pin.label else 'latest'}" for pin in group]
        with connect(url) as client:
            found.update(zip(group, client.find(refs), strict=True))
    return {
        pin: version
        for pin, version in found.items()
        if version and version.served and version.digest != pin.digest
    }
