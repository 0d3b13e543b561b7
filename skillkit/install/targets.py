"""Makes the agents' folders hold exactly a project's skills."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skillkit.bundle import Bundle, BundleFile
from skillkit.client.cache import Cache
from skillkit.client.disk import copy_verified
from skillkit.client.pinned import Pinned
from skillkit.client.sources import Fetched
from skillkit.config import user_path
from skillkit.errors import BundleError, ConfigError, IntegrityError
from skillkit.files import locked
from skillkit.install import transaction
from skillkit.install.layout import Layout
from skillkit.install.state import (
    RECORD_FILE,
    Contents,
    is_folder_name,
    read_record,
    render_record,
    survey,
)
from skillkit.install.transaction import Step
from skillkit.install.verify import LINE_ENDS_REMEDY, FileChange, changed_files

_MOST_FILES_NAMED = 5


@dataclass(frozen=True)
class Changes:
    """Names of skills, sorted. Each is in one list, whatever the number of targets."""

    added: Sequence[str]
    updated: Sequence[str]
    removed: Sequence[str]
    unchanged: Sequence[str]


@contextmanager
def installing(root: Path) -> Iterator["Site"]:
    """Wait for other installs under `root` (a project or the home folder); mend a killed one."""
    layout = Layout(root)
    with ExitStack() as stack:
        with _explaining(layout):
            stack.enter_context(locked(layout.root))
            transaction.mend(layout)
        yield Site(layout)


class Site:
    """A root whose lock is held."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def sync(
        self,
        skills: Sequence[Fetched],
        targets: Sequence[str],
        *,
        files: Mapping[Path, bytes] | None = None,
        previous: Sequence[Pinned] = (),
        leave: Collection[str] = (),
        force: bool = False,
    ) -> Changes:
        """Install `skills`, remove those installed before, and write `files`: all or nothing.

        `previous` is the lock as it stood. A target's folder that matches it is ours to replace,
        even in a clone where nothing was ever installed. Skills named in `leave` stay as they are.
        """
        layout, wanted = self._layout, _by_name(skills)
        with _explaining(layout):
            chosen = layout.folders(targets)
            plan = _Plan(layout, previous)
            for folder in layout.reachable_folders():
                if folder in chosen:
                    plan.add_folder(folder, wanted, previous, leave)
                else:
                    plan.add_folder(folder, {}, ())
            if plan.obstacles and not force:
                raise plan.refusal()
            for path, data in (files or {}).items():
                plan.add_file(layout.follow(layout.root / path), data)
            transaction.commit(layout, plan.steps)
        return Changes(
            added=sorted(plan.written - plan.replaced),
            updated=sorted(plan.written & plan.replaced),
            removed=sorted(plan.dropped - wanted.keys()),
            unchanged=sorted(wanted.keys() - plan.written),
        )


class _Plan:
    def __init__(self, layout: Layout, previous: Sequence[Pinned]) -> None:
        self.steps: list[Step] = []
        self.obstacles: list[str] = []
        self.written: set[str] = set()
        self.replaced: set[str] = set()
        self.dropped: set[str] = set()
        self._layout = layout
        self._converted = False
        self._sources = {
            os.path.realpath(layout.root / user_path(pin.source))
            for pin in previous
            if pin.kind == "path"
        }

    def add_folder(
        self,
        folder: Path,
        wanted: Mapping[str, Fetched],
        previous: Sequence[Pinned],
        leave: Collection[str] = (),
    ) -> None:
        record = read_record(folder)
        pinned = {pin.name: pin.digest for pin in previous if is_folder_name(pin.name)}
        for name in sorted({*wanted, *record, *pinned}.difference(leave)):
            ours = [digests[name] for digests in (record, pinned) if name in digests]
            self._add_skill(folder / name, wanted.get(name), ours, recorded=name in record)
        digests = {name: skill.digest for name, skill in wanted.items()}
        digests |= {name: record[name] for name in leave if name in record}
        if digests != record:
            self.add_file(folder / RECORD_FILE, render_record(digests) if digests else None)

    def add_file(self, place: Path, data: bytes | None) -> None:
        found = survey(place)
        if data is None:
            self.steps.append(Step(place, found.fingerprint, None))
            return
        executable = any(file.executable for file in found.bundle.files)
        after = Bundle((BundleFile.from_bytes(".", data, executable=executable),)).digest
        if after != found.fingerprint:
            write = partial(_write_like, place, data)
            self.steps.append(Step(place, found.fingerprint, after, write))

    def refusal(self) -> BundleError:
        hint = "Nothing was changed. Move away what you want to keep, or pass --force to lose it."
        return BundleError(
            "\n".join(self.obstacles),
            hint=f"{hint}\n  {LINE_ENDS_REMEDY}" if self._converted else hint,
        )

    def _add_skill(
        self, place: Path, skill: Fetched | None, ours: Sequence[str], *, recorded: bool
    ) -> None:
        found = survey(place)
        before, after = found.fingerprint, skill.digest if skill else None
        if before == after:
            return
        if not skill and str(place) in self._sources:
            self.dropped.add(place.name)
            return  # The skill is written here, so this is no copy.
        if before and before not in ours:
            if not (skill or recorded):
                return  # Somebody's own folder, which only shares a name with a dropped skill.
            self.obstacles.append(self._describe(place, found, ours, recorded=recorded))
        self.steps.append(Step(place, before, after, partial(_copy, skill) if skill else None))
        (self.written if skill else self.dropped).add(place.name)
        if skill and before:
            self.replaced.add(place.name)

    def _describe(
        self, place: Path, found: Contents, ours: Sequence[str], *, recorded: bool
    ) -> str:
        shown = self._layout.show(place)
        if place.is_symlink() or not place.is_dir():
            return f"{shown} is a link or a file, which skillkit did not put there"
        original = next(filter(None, map(Cache().get, ours)), None)
        changes = changed_files(original, found) if original else []
        if changes and all(change.kind == "line-ends" for change in changes):
            self._converted = True
            return f"{shown} differs only in its line ends"
        if recorded:
            return f"{shown} was edited after it was installed{_listing(changes)}"
        return f"{shown} was not installed by skillkit, and holds other files"


def _listing(changes: Sequence[FileChange]) -> str:
    names = [change.path for change in changes[:_MOST_FILES_NAMED]]
    more = f" and {len(changes) - len(names):,} more" if len(changes) > len(names) else ""
    return f": {', '.join(names)}{more}" if names else ""


def _by_name(skills: Sequence[Fetched]) -> dict[str, Fetched]:
    seen: dict[str, Fetched] = {}
    for each in skills:
        name = each.skill.name
        if not is_folder_name(name):
            raise BundleError(
                f"{each.ref} is called {name!r}, which cannot name a folder",
                hint="Change the name in its SKILL.md.",
            )
        # Names that differ only in case share a folder on macOS.
        if (other := seen.setdefault(name.casefold(), each)).digest != each.digest:
            raise BundleError(
                f"{other.ref} and {each.ref} would both be installed as {name}",
                hint="Remove or rename one of them.",
            )
    return {each.skill.name: each for each in seen.values()}


def _copy(skill: Fetched, draft: Path) -> None:
    if not copy_verified(skill.folder, draft, skill.digest):
        raise IntegrityError(
            f"the copy of {skill.skill.name} does not have its digest",
            hint="Nothing was changed. Try again. The project's disk must keep executable bits.",
        )


def _write_like(place: Path, data: bytes, draft: Path) -> None:
    transaction.write_durably(draft, data)
    if place.is_file():
        shutil.copymode(place, draft)


@contextmanager
def _explaining(layout: Layout) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename2 or error.filename or layout.root
        raise ConfigError(
            f"cannot install at {place}: {error.strerror}",
            hint="Check that the place is a folder you can write to, and that the disk has room.",
        ) from error
