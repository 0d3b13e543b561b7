"""Replaces several folders and files together, even if the process is killed.

The plan is written down, the new content is drafted beside its place, and one rename turns the
plan into the journal. Before that rename nothing has changed. After it only renames remain,
which the next run can finish.
"""

import errno
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skillkit.bundle import Bundle, BundleFile
from skillkit.bundle.files.unpacked import read_contents, require_writable_path, unpack
from skillkit.errors import BundleError, ConfigError, IntegrityError
from skillkit.files import ON_WINDOWS, locked, real_path, remove

PLAN_FILE = ".skillkit-plan.json"
JOURNAL_FILE = ".skillkit-journal.json"
JOURNAL_FORMAT = 1
# Hidden, so that no agent lists a draft; beside the place, so that both are on one disk.
SCRATCH = ".skillkit-work"


@dataclass(frozen=True)
class Step:
    """A change of one place from one fingerprint to another. `write` makes the draft."""

    place: Path
    before: str | None
    after: str | None
    write: Callable[[Path], None] | None = None

    @cached_property
    def scratch(self) -> Path:
        return self.place.parent / SCRATCH

    @property
    def draft(self) -> Path:
        return self.scratch / f"new-{self.place.name}"

    @property
    def discarded(self) -> Path:
        return self.scratch / f"old-{self.place.name}"


def skill_step(place: Path, before: str | None, source: Path | Bundle, digest: str) -> Step:
    """Return the step that makes `place` a copy of a bundle, or of an unpacked skill."""
    require_writable_path(place.name)

    def write(draft: Path) -> None:
        bundle = read_contents(source).bundle if isinstance(source, Path) else source
        with suppress(BundleError):
            if unpack(bundle, draft) == digest:
                return
        raise IntegrityError(
            f"{place.name} has changed in the cache, or its copy does not have its digest",
            hint="Nothing was changed. Try again, which mends the cache. "
            f"The disk of {place.parent} must keep executable bits.",
        )

    return Step(place, before, digest, write)


def file_step(place: Path, data: bytes | None) -> Step:
    """Return the step that gives the file at `place` this content, or deletes it."""
    found = read_contents(place)
    if data is None:
        return Step(place, found.fingerprint, None)

    def write(draft: Path) -> None:
        _write_new(draft, data)
        if place.is_file():
            shutil.copymode(place, draft)

    executable = any(file.executable for file in found.bundle.files)
    after = Bundle((BundleFile.from_bytes(".", data, executable=executable),)).digest
    return Step(place, found.fingerprint, after, write)


@contextmanager
def locked_root(path: Path) -> Iterator["LockedRoot"]:
    """Wait for other transactions under `path`, and recover from one that was killed."""
    root = LockedRoot(path)
    with locked(root.path):
        root.recover()
        yield root


class LockedRoot:
    """A folder whose lock is held, and under which a transaction may write.

    A project's links came with its repository, so they must stay inside it. Links in the home
    folder are the user's own, and often lead to a folder of dotfiles.
    """

    def __init__(self, path: Path) -> None:
        self.path = real_path(path)
        self.is_home = self.path == real_path(Path.home())
        self._plan, self._journal = self.path / PLAN_FILE, self.path / JOURNAL_FILE

    def allows(self, real: Path) -> bool:
        if self.is_home:
            return True
        return self.path in real.parents and ".git" not in Path(self.show(real).lower()).parts

    def follow(self, path: Path) -> Path:
        """Return where a write to `path` would land, and refuse a place outside the root."""
        if not self.allows(real := real_path(self.path / path)):
            raise ConfigError(
                f"{self.show(path)} leads to {real}, which is outside the project's own files",
                hint="Replace the link with a real folder or file, or use --user.",
            )
        return real

    def show(self, path: Path) -> str:
        return (path.relative_to(self.path) if path.is_relative_to(self.path) else path).as_posix()

    def commit(self, steps: Iterable[Step]) -> None:
        """Take every step that changes something or, on an error, none."""
        if not (steps := [step for step in steps if step.before != step.after]):
            return
        rows = [[self.show(step.place), step.before, step.after] for step in steps]
        plan = json.dumps({"format": JOURNAL_FORMAT, "steps": rows}).encode()
        with ExitStack() as made:
            try:
                _write_new(self._plan, plan)
                for scratch in {step.scratch for step in steps}:
                    remove(scratch)
                    make_folder(scratch, made)
                for step in steps:
                    if step.write:
                        step.write(step.draft)
                self._require_untouched(steps)
                _take_all(steps, self._plan, self._journal)
                made.pop_all()
            finally:
                # If the journal is left, undoing failed too, and the next run needs the drafts.
                if not self._journal.exists():
                    _clear(steps, self._plan)

    def recover(self) -> None:
        """Finish a transaction that was killed after its commit, or forget an earlier one."""
        if os.path.lexists(self._journal):
            if (steps := self._read_steps(self._journal)) is None:
                raise ConfigError(
                    f"{self._journal} is not the journal of an install in this folder",
                    hint="Delete it, and run the command again.",
                )
            for step in filter(_is_due, steps):
                _take(step, ExitStack())
            self._journal.replace(self._plan)
        if os.path.lexists(self._plan):
            _clear(self._read_steps(self._plan) or (), self._plan)

    def _require_untouched(self, steps: Iterable[Step]) -> None:
        """Check again, because drafting takes a while and an editor does not take our lock."""
        for step in steps:
            if read_contents(step.place).fingerprint != step.before:
                raise ConfigError(
                    f"{self.show(step.place)} changed during the install",
                    hint="Nothing was installed. Run the command again.",
                )

    def _read_steps(self, path: Path) -> list[Step] | None:
        """Return the steps only if we could have planned them, as a clone can bring any file."""
        if not path.is_file():
            return None
        try:
            journal = json.loads(path.read_bytes())
            if journal["format"] > JOURNAL_FORMAT:
                raise ConfigError(
                    f"{path} is from an install that a newer skillkit left unfinished",
                    hint="Upgrade skillkit, and run the command again.",
                )
            steps = [Step(self.path / at, before, after) for at, before, after in journal["steps"]]
            sound = all(
                self.allows(step.place)
                and step.place.name != ".."
                and real_path(step.scratch) == step.scratch
                for step in steps
            )
        except (ValueError, TypeError, KeyError):
            return None
        return steps if sound else None


def _write_new(path: Path, data: bytes) -> None:
    """Write a file durably, under the very name that recovery will look for."""
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _is_due(step: Step) -> bool:
    """Return whether a step is still to be taken, and nobody has worked on its place since."""
    return (
        read_contents(step.place).fingerprint in (step.before, None)
        and read_contents(step.draft).fingerprint == step.after
        and step.scratch.is_dir()
    )


def _take_all(steps: Iterable[Step], plan: Path, journal: Path) -> None:
    undo = ExitStack()
    try:
        plan.rename(journal)
        for step in steps:
            _take(step, undo)
        journal.rename(plan)
    except BaseException:
        if journal.exists():
            undo.close()
            journal.rename(plan)
        raise


def _take(step: Step, undo: ExitStack) -> None:
    if os.path.lexists(step.place):
        if step.after:
            undo.callback(_swap_back, step, step.draft.lstat())
            if _exchange(step.draft, step.place):
                return
        remove(step.discarded)
        _move(step.place, step.discarded, undo)
    if step.after:
        _move(step.draft, step.place, undo)


def _swap_back(step: Step, drafted: os.stat_result) -> None:
    if os.path.samestat(step.place.lstat(), drafted) and not _exchange(step.draft, step.place):
        raise OSError(errno.EIO, "cannot be put back", str(step.place))


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    def move_back() -> None:
        if not os.path.lexists(source):
            target.rename(source)

    undo.callback(move_back)  # First, as Ctrl-C can come between any two lines.
    source.rename(target)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step, if the disk can, so that no agent finds a skill missing."""
    if ON_WINDOWS:
        return False
    import ctypes

    libc, swap, here = ctypes.CDLL(None), 2, -100  # RENAME_EXCHANGE or RENAME_SWAP; AT_FDCWD
    sys.audit("skillkit.exchange", first, second)  # As `os.rename` announces itself.
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(here, bytes(first), here, bytes(second), swap)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(bytes(first), bytes(second), swap)


def make_folder(folder: Path, made: ExitStack) -> None:
    """Make a folder and its parents. Closing `made` removes those that are still empty."""
    if not folder.is_dir():
        make_folder(folder.parent, made)
        folder.mkdir()
        made.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _clear(steps: Iterable[Step], plan: Path) -> None:
    for scratch in {step.scratch for step in steps}:
        remove(scratch)
    remove(plan)
