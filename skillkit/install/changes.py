"""What a new lock changes, for a person to look over before it is installed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from skillkit.bundle.frontmatter.access import read_access
from skillkit.errors import SkillkitError
from skillkit.project.lock import LockEntry
from skillkit.sources import FetchedSkill, Fetcher, Pin

if TYPE_CHECKING:
    from skillkit.bundle.diff.compare import Diff


@dataclass(frozen=True)
class Change:
    name: str
    old: Pin | None
    new: Pin | None
    diff: "Diff | None" = None
    """How the files differ, if both sides exist and the old files can still be had."""
    access: Sequence[str] = ()
    """The hosts and secrets that the new side asks for, and the old is not known to have."""
    needs_consent: bool = False

    @property
    def status(self) -> Literal["added", "updated", "removed"]:
        return "updated" if self.old and self.new else "added" if self.new else "removed"


def find_changes(
    before: Mapping[str, LockEntry],
    after: Mapping[str, LockEntry],
    skills: Sequence[FetchedSkill],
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


def _compare(old: Pin, new: Pin, fetcher: Fetcher) -> "Diff | None":
    from skillkit.bundle.diff.compare import compare  # Only an update needs it.

    try:
        before = fetcher.files(old)
    except SkillkitError:  # It may be gone or quarantined, which is a reason to update.
        return None
    return compare(before, fetcher.files(new))


def _more_access(diff: "Diff") -> list[str]:
    added = (each for each in diff.access if each.status == "added" and each.kind != "requires")
    return [f"{each.kind}: {each.value}" for each in added]


def _all_access(fetched: FetchedSkill) -> list[str]:
    access = read_access(fetched.skill.metadata)
    return [
        *(f"network: {host}" for host in access.network),
        *(f"secrets: {secret}" for secret in access.secrets),
    ]
