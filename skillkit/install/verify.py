"""Compares the installed files with the lock."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.files.unpacked import Contents, read_contents
from skillkit.errors import ConfigError
from skillkit.files import ON_WINDOWS
from skillkit.install.record import read_record, used_folders
from skillkit.project.location import TARGETS
from skillkit.sources import Pin
from skillkit.transaction import LockedRoot

LINE_ENDS_REMEDY = (
    "Git converts line ends (core.autocrlf, or `text` in .gitattributes). To stop that, add "
    + " and ".join(f"`{folder.as_posix()}/** -text`" for folder in TARGETS.values())
    + " to .gitattributes, run `skillkit install --force`, and commit the result."
)

Kind = Literal["modified", "added", "missing", "mode", "line-ends", "not-a-file"]
Status = Literal["ok", "changed", "missing", "not-a-folder", "not-locked"]


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: Kind


@dataclass(frozen=True)
class InstalledCopy:
    """One skill in one target. A changed copy lists no `files` if there was no original."""

    name: str
    folder: str
    status: Status
    files: Sequence[FileChange] = ()


@dataclass(frozen=True)
class VerifyReport:
    copies: Sequence[InstalledCopy]

    @property
    def ok(self) -> bool:
        return all(copy.status == "ok" for copy in self.copies)

    @property
    def has_converted_line_ends(self) -> bool:
        return any(file.kind == "line-ends" for copy in self.copies for file in copy.files)


def verify(
    root: LockedRoot,
    pins: Sequence[Pin],
    targets: Sequence[str],
    originals: Callable[[Pin], Bundle | None],
) -> VerifyReport:
    """Compare each copy with its pin. `originals` is asked only about a copy that differs."""
    folders, locked = used_folders(root, targets), {pin.name for pin in pins}
    try:
        chosen = [folder for folder, is_chosen in folders.items() if is_chosen]
        copies = [_check(root, folder, pin, originals) for folder in chosen for pin in pins]
        copies += [
            InstalledCopy(name, root.show(folder / name), "not-locked")
            for folder, is_chosen in folders.items()
            for name in read_record(folder)
            if not (is_chosen and name in locked) and read_contents(folder / name).fingerprint
        ]
    except OSError as error:
        raise ConfigError(
            f"cannot read {error.filename}: {error.strerror}", hint="Check its permissions."
        ) from error
    return VerifyReport(copies)


def changed_files(original: Bundle, found: Contents) -> list[FileChange]:
    old, new = ({file.path: file for file in each.files} for each in (original, found.bundle))
    kinds = {path: _difference(old.get(path), new.get(path)) for path in old | new}
    for path in found.oddities:
        kinds[path] = "not-a-file"
    return [FileChange(path, kind) for path, kind in sorted(kinds.items()) if kind]


def lost_only_modes(original: Bundle, found: Contents) -> bool:
    """Return whether a copy is as git would check it out on Windows, which is nobody's edit."""
    same_count = len(found.bundle.files) == len(original.files)  # Two names can normalise to one.
    return ON_WINDOWS and same_count and not changed_files(original, found)


def _check(
    root: LockedRoot, folder: Path, pin: Pin, originals: Callable[[Pin], Bundle | None]
) -> InstalledCopy:
    place = folder / pin.name
    found, shown = read_contents(place), root.show(place)
    if found.fingerprint == pin.digest:
        return InstalledCopy(pin.name, shown, "ok")
    if not found.fingerprint:
        return InstalledCopy(pin.name, shown, "missing")
    if place.is_symlink() or not place.is_dir():
        return InstalledCopy(pin.name, shown, "not-a-folder")
    original = originals(pin)
    if original and lost_only_modes(original, found):
        return InstalledCopy(pin.name, shown, "ok")
    return InstalledCopy(
        pin.name, shown, "changed", changed_files(original, found) if original else ()
    )


def _difference(old: BundleFile | None, new: BundleFile | None) -> Kind | None:
    if old is None:
        return "added"
    if new is None:
        return "missing"
    same_mode = old.executable == new.executable or ON_WINDOWS
    if old.sha256 == new.sha256:
        return None if same_mode else "mode"
    return "line-ends" if same_mode and _hash_as_lf(old) == _hash_as_lf(new) else "modified"


def _hash_as_lf(file: BundleFile) -> str:
    content, held = hashlib.sha256(), b""
    for chunk in file.chunks():
        if b"\0" in chunk:
            return file.sha256  # Git takes it for binary, and converts nothing.
        text = (held + chunk).replace(b"\r\n", b"\n")
        held = b"\r" if text.endswith(b"\r") else b""  # Its \n may start the next chunk.
        content.update(text.removesuffix(held))
    content.update(held)
    return content.hexdigest()
