"""Tells a skill's own files from what was added to its copy, and from edits."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from skillkit.bundle import MAX_UNPACKED_BYTES, Bundle, BundleFile
from skillkit.bundle.files.checkout import as_pinned
from skillkit.bundle.files.paths import find_junk
from skillkit.bundle.files.unpacked import Contents, read_contents
from skillkit.files import ON_WINDOWS
from skillkit.install.record import Installed
from skillkit.sources import Cache

Kind = Literal["modified", "added", "missing", "mode", "line-ends", "not-a-file"]


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: Kind


@dataclass(frozen=True)
class Comparison:
    """How a copy differs from the skill that was installed."""

    original: Bundle
    changes: Sequence[FileChange]

    @property
    def edits(self) -> list[str]:
        """The paths at which somebody's work would be lost by installing again."""
        return self.paths("modified", "missing", "not-a-file")

    @property
    def is_intact(self) -> bool:
        """Whether the copy works as the original does. Only a script minds its line ends."""
        scripts = {file.path for file in self.original.files if file.executable and not ON_WINDOWS}
        harmed = self.edits or self.paths("mode") or scripts.intersection(self.paths("line-ends"))
        return not harmed

    def paths(self, *kinds: Kind) -> list[str]:
        return [change.path for change in self.changes if change.kind in kinds]


class Originals:
    """Finds a skill's files by digest, in the cache or else among its installed copies.

    What a copy gives is never cached: a clone could then pass off any content as a source's.
    """

    def __init__(self, records: Mapping[Path, Mapping[str, Installed]]) -> None:
        self._records = records
        self._cache = Cache()

    def find(self, name: str, digest: str) -> Bundle | None:
        if cached := self._cache.get(digest):
            return cached
        copies = (
            _recover(read_contents(folder / name), record.get(name), digest)
            for folder, record in self._records.items()
        )
        return next(filter(None, copies), None)


def holds(found: Contents, digest: str, paths: Collection[str]) -> bool:
    """Return whether the files at `paths` have the digest. Nothing else in the copy is read."""
    return Bundle(tuple(file for file in found.bundle.files if file.path in paths)).digest == digest


def all_paths(found: Contents) -> list[str]:
    return [*(file.path for file in found.bundle.files), *found.oddities]


def additions(found: Contents, own: Collection[str]) -> list[FileChange]:
    """Return what a copy has beyond the paths `own`. A folder such as node_modules counts once."""
    paths = {(find_junk(path) or [path])[0] for path in all_paths(found) if path not in own}
    return [FileChange(path, "added") for path in sorted(paths)]


def compare(original: Bundle, found: Contents) -> Comparison:
    files: dict[str, BundleFile | None] = dict.fromkeys(found.oddities)
    for file in found.bundle.files:  # Two names can normalise to one.
        files[file.path] = None if file.path in files else file
    kinds = {
        file.path: _difference(file, files[file.path]) if file.path in files else "missing"
        for file in original.files
    }
    changes = [FileChange(path, kind) for path, kind in kinds.items() if kind]
    changes += additions(found, kinds)
    return Comparison(original, sorted(changes, key=lambda change: change.path))


def _difference(old: BundleFile, new: BundleFile | None) -> Kind | None:
    if new is None:
        return "not-a-file"
    if old.sha256 != new.sha256 and not _differ_in_line_ends(old, new):
        return "modified"
    if old.executable != new.executable and not ON_WINDOWS:
        return "mode"
    return None if old.sha256 == new.sha256 else "line-ends"


def _recover(found: Contents, recorded: Installed | None, digest: str) -> Bundle | None:
    """Return the skill with this digest, if the copy is that skill as git may check it out."""
    modes = recorded.executable if recorded else {}
    files = [
        replace(file, executable=modes.get(file.path, file.executable))
        for file in found.bundle.files
        if (file.path in modes if modes else not find_junk(file.path))
    ]
    if not files or sum(file.size for file in files) > 2 * MAX_UNPACKED_BYTES:
        return None
    return as_pinned(Bundle(tuple(files)), digest, tracked_executables=())


def _differ_in_line_ends(old: BundleFile, new: BundleFile) -> bool:
    if new.size > 2 * old.size:
        return False
    before, after = (file.read().replace(b"\r\n", b"\n") for file in (old, new))
    return before == after and b"\0" not in before  # Git converts nothing in a binary file.
