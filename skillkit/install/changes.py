"""What a new lock changes, for a person to look over before it is installed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from skillkit.bundle import Bundle
from skillkit.bundle.frontmatter.access import read_access
from skillkit.client.cache import Cache
from skillkit.client.fetcher import Fetcher
from skillkit.client.pinned import Pinned
from skillkit.client.sources import Fetched
from skillkit.errors import IntegrityError, SkillkitError
from skillkit.install.lock import Locked

if TYPE_CHECKING:
    from skillkit.bundle.diff.compare import Diff


@dataclass(frozen=True)
class Change:
    name: str
    old: Pinned | None
    new: Pinned | None
    diff: "Diff | None" = None
    """None unless both sides exist and the old files can still be had."""
    access: Sequence[str] = ()
    """The hosts and secrets that the new side asks for, and the old is not known to have."""
    needs_consent: bool = False

    @property
    def status(self) -> Literal["added", "updated", "removed"]:
        return "updated" if self.old and self.new else "added" if self.new else "removed"


def find_changes(
    before: Mapping[str, Locked],
    after: Mapping[str, Locked],
    skills: Sequence[Fetched],
    fetcher: Fetcher,
) -> list[Change]:
    fetched = {each.skill.name: each for each in skills}
    updating = any(name in before and before[name].pin != new.pin for name, new in after.items())
    changes = []
    for name in sorted({*before, *after}):
        old = before[name].pin if name in before else None
        if name not in after:
            changes.append(Change(name, old, None))
        elif (new := after[name]).pin != old:
            diff = _compare(old, new.pin, fetcher) if old else None
            access = _more_access(diff) if diff else _all_access(fetched[name])
            # Whoever adds a skill has chosen it. What an update brings along, nobody has.
            unasked = old is not None or (updating and new.wanted is None)
            changes.append(Change(name, old, new.pin, diff, access, unasked and bool(access)))
    return changes


def _compare(old: Pinned, new: Pinned, fetcher: Fetcher) -> "Diff | None":
    from skillkit.bundle.diff.compare import compare  # Only an update needs it.

    cache = Cache()
    if not cache.get(old.digest):
        with suppress(SkillkitError):  # It may be gone or quarantined: a reason to update.
            fetcher.fetch_pinned([old])
    before = cache.get(old.digest)
    return compare(before, _cached(cache, new)) if before else None


def _cached(cache: Cache, pin: Pinned) -> Bundle:
    if bundle := cache.get(pin.digest):
        return bundle
    raise IntegrityError(f"the cached copy of {pin.name} changed just now", hint="Try again.")


def _more_access(diff: "Diff") -> list[str]:
    added = (each for each in diff.access if each.status == "added" and each.kind != "requires")
    return [f"{each.kind}: {each.value}" for each in added]


def _all_access(fetched: Fetched) -> list[str]:
    access = read_access(fetched.skill.metadata)
    return [
        *(f"network: {host}" for host in access.network),
        *(f"secrets: {secret}" for secret in access.secrets),
    ]
