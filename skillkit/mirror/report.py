"""What one run of a mirror did with each skill."""

from dataclasses import dataclass, field
from typing import Literal

from skillkit import wire

Status = Literal[
    "added",
    "updated",
    "returned",
    "renamed",
    "removed",
    "unchanged",
    "excluded",
    "skipped",
    "failed",
]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One skill's outcome. A skipped or failed one keeps whatever the registry has of it."""

    status: Status
    name: str | None
    folder: str
    version: wire.Version | None = None
    successor: str | None = None
    repairs: tuple[str, ...] = ()
    reason: str | None = None
    flags: tuple[str, ...] = ()
    """The words to add to the command, so that a skipped skill is mirrored."""


@dataclass
class SyncReport:
    settings: wire.MirrorSettings
    commit: str | None = None
    entries: list[Entry] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    error: str | None = None
    """Why the run stopped before its end, if it did."""

    def with_status(self, status: Status) -> list[Entry]:
        return [each for each in self.entries if each.status == status]

    @property
    def has_failed(self) -> bool:
        return bool(self.error or self.with_status("failed"))

    @property
    def pending(self) -> list[wire.Version]:
        """The versions that wait for review."""
        versions = (each.version for each in self.entries)
        return [each for each in versions if each and each.review == "pending"]
