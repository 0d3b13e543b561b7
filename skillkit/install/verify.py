"""Compares the installed files with the lock."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skillkit.bundle import Bundle
from skillkit.bundle.files.unpacked import read_contents
from skillkit.errors import ConfigError, SkillkitError
from skillkit.install import checks
from skillkit.install.copies import FileChange, additions, all_paths, compare, holds
from skillkit.install.record import Installed
from skillkit.install.targets import Targets
from skillkit.project import Project
from skillkit.sources import Pin
from skillkit.transaction import LockedRoot

Status = Literal["ok", "changed", "missing", "not-a-folder", "not-locked", "quarantined"]


@dataclass(frozen=True)
class InstalledCopy:
    """One skill in one target. A changed copy lists no `files` if there was no original.

    A copy that is `ok` may list files that were added, or whose line ends git converted.
    """

    name: str
    folder: str
    status: Status
    files: Sequence[FileChange] = ()


@dataclass(frozen=True)
class VerifyReport:
    copies: Sequence[InstalledCopy]
    quarantined: dict[str, str]
    """The registry's reason for each locked skill that is in quarantine."""
    warnings: Sequence[str]

    def passes(self, *, strict: bool = False) -> bool:
        return all(copy.status == "ok" and not (strict and copy.files) for copy in self.copies)


def verify(root: LockedRoot, project: Project, *, offline: bool = False) -> VerifyReport:
    """Compare each copy with its pin. A source is asked only about a copy that was edited."""
    fetcher, warnings = project.fetcher(offline=offline), []
    try:
        records = fetcher.registry_status(project.pins)
    except SkillkitError as failure:  # The files can be checked with no registry and no token.
        warnings.append(checks.status_unchecked(failure))
        records = project.fetcher(offline=True).registry_status(project.pins)
    quarantined = {
        pin.name: record.quarantined
        for pin, record in records.items()
        if record and record.quarantined is not None
    }

    def fetch(pin: Pin) -> Bundle | None:
        try:
            return fetcher.files(pin)
        except SkillkitError as error:
            warnings.append(f"cannot say which files of {pin.name} changed: {error.message}")
            return None

    try:
        copies = _check_all(root, project, quarantined, fetch)
    except OSError as error:
        raise ConfigError(
            f"cannot read {error.filename}: {error.strerror}", hint="Check its permissions."
        ) from error
    return VerifyReport(copies, quarantined, list(dict.fromkeys(warnings)))


def _check_all(
    root: LockedRoot,
    project: Project,
    quarantined: Collection[str],
    fetch: Callable[[Pin], Bundle | None],
) -> list[InstalledCopy]:
    targets = Targets(root, project.manifest.targets)

    def original(pin: Pin) -> Bundle | None:
        return targets.originals.find(pin.name, pin.digest) or fetch(pin)

    copies = []
    for folder, record in targets.records.items():
        pins = project.pins if targets.is_chosen[folder] else ()
        for pin in pins:
            twin = targets.twin_of(folder / pin.name)
            place = (twin if twin and targets.is_chosen[twin] else folder) / pin.name
            status, files = (
                ("quarantined", ())
                if pin.name in quarantined
                else _check(place, pin, record.get(pin.name), original)
            )
            copies.append(InstalledCopy(pin.name, root.show(folder / pin.name), status, files))
        copies += [
            InstalledCopy(name, root.show(folder / name), "not-locked")
            for name in sorted(record.keys() - {pin.name for pin in pins})
            if all_paths(read_contents(folder / name))
        ]
    return copies


def _check(
    place: Path, pin: Pin, recorded: Installed | None, original: Callable[[Pin], Bundle | None]
) -> tuple[Status, Sequence[FileChange]]:
    found = read_contents(place)
    if not (paths := all_paths(found)):
        return "missing", ()
    if place.is_symlink() or not place.is_dir():
        return "not-a-folder", ()
    own = recorded.executable if recorded and recorded.files else set(paths) - set(found.oddities)
    if holds(found, pin.digest, own):
        return "ok", additions(found, own)
    if not (bundle := original(pin)):
        return "changed", ()
    compared = compare(bundle, found)
    # In a copy of another version, what looks added may be a file that this one has dropped.
    is_stale = recorded and recorded.digest != pin.digest and compared.changes
    return "ok" if compared.is_intact and not is_stale else "changed", compared.changes
