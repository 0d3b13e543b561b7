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
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from skillkit.errors import ConfigError
from skillkit.install.layout import Layout
from skillkit.install.state import survey

PLAN_FILE = ".skillkit-plan.json"
JOURNAL_FILE = ".skillkit-journal.json"
JOURNAL_FORMAT = 1
# Hidden, so that no agent lists a draft; beside the place, so that both are on one disk.
SCRATCH = ".skillkit-work"


@dataclass(frozen=True)
class Step:
    """`before` and `after` are fingerprints of the place. `write` makes the draft."""

    place: Path
    before: str | None
    after: str | None
    write: Callable[[Path], None] | None = None

    @property
    def scratch(self) -> Path:
        return self.place.parent / SCRATCH

    @property
    def draft(self) -> Path:
        return self.scratch / f"new-{self.place.name}"

    @property
    def discarded(self) -> Path:
        return self.scratch / f"old-{self.place.name}"


def commit(layout: Layout, steps: Sequence[Step]) -> None:
    """Take every step or, on an error, none. The caller holds the root's lock."""
    if not steps:
        return
    plan, journal = layout.root / PLAN_FILE, layout.root / JOURNAL_FILE
    rows = [[layout.show(step.place), step.before, step.after] for step in steps]
    with ExitStack() as made:
        try:
            write_durably(plan, json.dumps({"format": JOURNAL_FORMAT, "steps": rows}).encode())
            for scratch in {step.scratch for step in steps}:
                _delete(scratch)
                _make_folder(scratch, made)
            for step in steps:
                if step.write:
                    step.write(step.draft)
            _check_untouched(layout, steps)
            _take_all(steps, plan, journal)
            made.pop_all()
        finally:
            if not journal.exists():  # Else undoing failed too, and the next run needs the drafts.
                _clear(steps, plan)


def mend(layout: Layout) -> None:
    """Finish an install that was killed after its commit; forget one that was killed before."""
    plan, journal = layout.root / PLAN_FILE, layout.root / JOURNAL_FILE
    if os.path.lexists(journal):
        steps = _read_steps(layout, journal)
        if steps is None:
            raise ConfigError(
                f"{journal} is not the journal of an install in this folder",
                hint="Delete it, and run `skillkit install`.",
            )
        for step in filter(_is_due, steps):
            _take(step, ExitStack())
        journal.rename(plan)
    if os.path.lexists(plan):
        _clear(_read_steps(layout, plan) or (), plan)


def write_durably(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _check_untouched(layout: Layout, steps: Iterable[Step]) -> None:
    """Drafting takes a while, and an editor does not take our lock."""
    for step in steps:
        if survey(step.place).fingerprint != step.before:
            raise ConfigError(
                f"{layout.show(step.place)} changed during the install",
                hint="Nothing was installed. Run the command again.",
            )


def _is_due(step: Step) -> bool:
    """Not if it was taken, or if someone has worked on the place since the kill."""
    return (
        survey(step.place).fingerprint in (step.before, None)
        and survey(step.draft).fingerprint == step.after
        and step.scratch.is_dir()
    )


def _read_steps(layout: Layout, path: Path) -> list[Step] | None:
    """None unless every step is one that we could have planned: a clone can bring any file."""
    if not path.is_file():
        return None
    try:
        journal = json.loads(path.read_bytes())
        if journal["format"] > JOURNAL_FORMAT:
            raise ConfigError(
                f"{path} is from an install that a newer skillkit left unfinished",
                hint="Upgrade skillkit, and run `skillkit install`.",
            )
        rows = journal["steps"]
        steps = [Step(layout.root / place, before, after) for place, before, after in rows]
        sound = all(
            layout.allows(step.place)
            and step.place.name != ".."
            and os.path.realpath(step.scratch) == str(step.scratch)
            for step in steps
        )
    except (ValueError, TypeError, KeyError):
        return None
    return steps if sound else None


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
        _delete(step.discarded)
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
    import ctypes

    libc, swap, here = ctypes.CDLL(None), 2, -100  # RENAME_EXCHANGE or RENAME_SWAP; AT_FDCWD
    sys.audit("skillkit.exchange", first, second)  # As `os.rename` announces itself.
    if hasattr(libc, "renameat2"):
        return not libc.renameat2(here, bytes(first), here, bytes(second), swap)
    return hasattr(libc, "renamex_np") and not libc.renamex_np(bytes(first), bytes(second), swap)


def _make_folder(folder: Path, made: ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, made)
        folder.mkdir()
        made.callback(_remove_if_empty, folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _clear(steps: Iterable[Step], plan: Path) -> None:
    for scratch in {step.scratch for step in steps}:
        _delete(scratch)
    _delete(plan)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
