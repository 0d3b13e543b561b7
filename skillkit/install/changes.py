"""What a new lock changes, for a person to look over before it is installed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from skillkit.bundle import Bundle
from skillkit.bundle.requested import requested_access
from skillkit.errors import SkillkitError
from skillkit.project.lock import LockEntry
from skillkit.sources import Fetcher, Pin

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
    """The access that the new side asks for, and the old is not known to have."""
    needs_consent: bool = False

    @property
    def status(self) -> Literal["added", "updated", "removed"]:
        return "updated" if self.old and self.new else "added" if self.new else "removed"


def find_changes(
    before: Mapping[str, LockEntry],
    after: Mapping[str, LockEntry],
    bundles: Mapping[Pin, Bundle],
    fetcher: Fetcher,
    chosen: Collection[str],
) -> list[Change]:
    """Compare two locks. `chosen` has the skills that the user has just picked."""
    changed = [name for name in after if name not in before or before[name].pin != after[name].pin]
    # Whoever adds a skill has chosen it. What an update or a collection brings, nobody has.
    unasked = {n for n in changed if n in before or (after[n].wanted and n not in chosen)}
    changes = [Change(name, before[name].pin, None) for name in before.keys() - after.keys()]
    for name in changed:
        old, new = before[name].pin if name in before else None, after[name].pin
        diff = _compare(old, bundles[new], fetcher) if old else None
        added = [each for each in diff.access if each.status == "added"] if diff else None
        items = requested_access(bundles[new]) if added is None else added
        access = [f"{each.kind}: {each.value}" for each in items if each.kind != "requires"]
        is_unasked = name in unasked or bool(unasked and not after[name].wanted)
        changes.append(Change(name, old, new, diff, access, is_unasked and bool(access)))
    return sorted(changes, key=lambda change: change.name)


def _compare(old: Pin, new: Bundle, fetcher: Fetcher) -> "Diff | None":
    from skillkit.bundle.diff.compare import compare  # Only an update needs it.

    try:
        before = fetcher.files(old)
    except SkillkitError:  # It may be gone or quarantined, which is a reason to update.
        return None
    return compare(before, new)
