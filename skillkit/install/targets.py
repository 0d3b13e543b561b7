"""Makes the agents' folders hold exactly a project's skills."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle.files.unpacked import Contents, read_contents
from skillkit.errors import BundleError, ConfigError
from skillkit.files import real_path
from skillkit.install.record import RECORD_FILE, read_record, render_record, used_folders
from skillkit.install.verify import LINE_ENDS_REMEDY, FileChange, changed_files, lost_only_modes
from skillkit.sources import Cache, FetchedSkill, Pin
from skillkit.transaction import LockedRoot, Step, file_step, locked_root, skill_step

_MOST_FILES_NAMED = 5


@dataclass(frozen=True)
class SyncResult:
    """The names of skills, sorted. Each is in one list, whatever the number of targets."""

    added: Sequence[str]
    updated: Sequence[str]
    removed: Sequence[str]
    unchanged: Sequence[str]


@contextmanager
def installing(path: Path) -> Iterator[LockedRoot]:
    """Lock a project or the home folder, and explain any failure to do so."""
    with ExitStack() as stack:
        with _explaining(path):
            root = stack.enter_context(locked_root(path))
        yield root


def sync(
    root: LockedRoot,
    skills: Sequence[FetchedSkill],
    targets: Sequence[str],
    *,
    files: Mapping[Path, bytes] = {},
    previous: Sequence[Pin] = (),
    leave: Collection[str] = (),
    force: bool = False,
) -> SyncResult:
    """Install `skills`, remove those installed before, and write `files`: all or nothing.

    `previous` is the lock as it stood. A target's folder that matches it is ours to replace,
    even in a clone where nothing was ever installed. Skills named in `leave` stay as they are.
    """
    wanted = {each.pin.name: each for each in skills}
    with _explaining(root.path):
        plan = _Plan(root, previous)
        for folder, is_chosen in used_folders(root, targets).items():
            if is_chosen:
                plan.add_folder(folder, wanted, previous, leave)
            else:
                plan.add_folder(folder, {}, ())
        if plan.obstacles and not force:
            raise plan.refusal()
        plan.steps += [file_step(root.follow(path), data) for path, data in files.items()]
        root.commit(plan.steps)
    return SyncResult(
        added=sorted(plan.written - plan.replaced),
        updated=sorted(plan.written & plan.replaced),
        removed=sorted(plan.dropped - wanted.keys()),
        unchanged=sorted(wanted.keys() - plan.written),
    )


class _Plan:
    def __init__(self, root: LockedRoot, previous: Sequence[Pin]) -> None:
        self.steps: list[Step] = []
        self.obstacles: list[str] = []
        self.written: set[str] = set()
        self.replaced: set[str] = set()
        self.dropped: set[str] = set()
        self._root = root
        self._converted = False
        self._sources = {
            real_path(path) for pin in previous if (path := pin.ref.local_path(root.path))
        }

    def add_folder(
        self,
        folder: Path,
        wanted: Mapping[str, FetchedSkill],
        previous: Sequence[Pin],
        leave: Collection[str] = (),
    ) -> None:
        record = read_record(folder)
        pinned = {pin.name: pin.digest for pin in previous}
        for name in sorted({*wanted, *record, *pinned}.difference(leave)):
            ours = [digests[name] for digests in (record, pinned) if name in digests]
            self._add_skill(folder / name, wanted.get(name), ours, recorded=name in record)
        digests = {name: skill.pin.digest for name, skill in wanted.items()}
        digests |= {name: record[name] for name in leave if name in record}
        if digests != record:
            data = render_record(digests) if digests else None
            self.steps.append(file_step(folder / RECORD_FILE, data))

    def refusal(self) -> BundleError:
        hint = "Nothing was changed. Move away what you want to keep, or pass --force to lose it."
        return BundleError(
            "\n".join(self.obstacles),
            hint=f"{hint}\n  {LINE_ENDS_REMEDY}" if self._converted else hint,
        )

    def _add_skill(
        self, place: Path, skill: FetchedSkill | None, ours: Sequence[str], *, recorded: bool
    ) -> None:
        found = read_contents(place)
        before, after = found.fingerprint, skill.pin.digest if skill else None
        if before == after:
            return
        if not skill and place in self._sources:
            self.dropped.add(place.name)
            return  # The skill is written here, so this is no copy.
        if before and before not in ours:
            if not (skill or recorded):
                return  # Somebody's own folder, which only shares a name with a dropped skill.
            if obstacle := self._obstacle(place, found, ours, recorded=recorded):
                self.obstacles.append(obstacle)
        if not skill:
            self.steps.append(Step(place, before, None))
            self.dropped.add(place.name)
            return
        self.steps.append(skill_step(place, before, skill.folder, skill.pin.digest))
        self.written.add(place.name)
        if before:
            self.replaced.add(place.name)

    def _obstacle(
        self, place: Path, found: Contents, ours: Sequence[str], *, recorded: bool
    ) -> str | None:
        """Say what replacing `place` would lose, or return None if no file of it was changed."""
        shown = self._root.show(place)
        if place.is_symlink() or not place.is_dir():
            return f"{shown} is a link or a file, which skillkit did not put there"
        original = next(filter(None, map(Cache().get, ours)), None)
        if original and lost_only_modes(original, found):
            return None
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


@contextmanager
def _explaining(root: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = error.filename2 or error.filename or root
        raise ConfigError(
            f"cannot install at {place}: {error.strerror}",
            hint="Check that the place is a folder you can write to, and that the disk has room.",
        ) from error
