"""Names under which a file later runs outside the sandbox: hooks, tool servers and skills.

Those that exist are mounted read-only. One that does not exist cannot be: its mount point would be
a real entry in the user's folder, and would outlast a killed run. So new ones are reported.
"""

import itertools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skillkit.sandbox.interface import SandboxSpec
from skillkit.sandbox.workspace import SKIPPED

GUARDED = frozenset(
    {".git", ".hg", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".opencode"}
    | {".windsurf", ".skillkit", ".vscode", ".mcp.json"}
)
GUARDED_IN_GITHUB = ("skills", "agents", "hooks")
SEARCH_DEPTH = 3
SEARCH_FOLDERS = 500
PATHS_LISTED = 20

_WANTED = GUARDED | {".github"}
_NOT_SEARCHED = SKIPPED | GUARDED

logger = logging.getLogger(__name__)


def guarded_within(root: Path) -> list[Path]:
    """The guarded names near the top of `root`, nested projects' included. Any may be a link."""
    found: list[Path] = []
    for folder, names in itertools.islice(_shallow_folders(root), SEARCH_FOLDERS):
        found += [Path(folder, name) for name in names & GUARDED]
        if ".github" in names:
            found += [Path(folder, ".github", name) for name in GUARDED_IN_GITHUB]
        if ".git" in names:
            found += _separate_git_folder(Path(folder, ".git"))
    return [path for path in found if os.path.lexists(path)]


@contextmanager
def reporting_new_settings(spec: SandboxSpec) -> Iterator[None]:
    """Warn of guarded names that the block made or replaced. No command may outlive it."""
    folders = [*spec.writable, *(mount.source for mount in spec.mounts if mount.writable)]
    folders += [spec.workspace] if spec.mode == "workspace-write" else []
    roots = {Path(os.path.realpath(folder)) for folder in folders}
    before = _identities(roots)
    try:
        yield
    finally:
        if new := {path for path, _ in _identities(roots) - before}:
            shallow_first = sorted(new, key=lambda path: (len(path.parts), path))
            lines = [repr(str(path)) for path in shallow_first[:PATHS_LISTED]]
            lines += [f"and {len(new) - len(lines):,} more"] if len(new) > len(lines) else []
            logger.warning(
                "These appeared or were replaced while the sandbox was open:\n  %s\n"
                "They can make git, an editor or another agent run code outside it. "
                "Read or remove them before you use one there.",
                "\n  ".join(lines),
            )


def _identities(roots: set[Path]) -> set[tuple[Path, int | None]]:
    return {(path, _inode(path)) for root in roots for path in guarded_within(root)}


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _shallow_folders(root: Path) -> Iterator[tuple[str, frozenset[str]]]:
    """Each folder, level by level, with the wanted names that it may hold."""
    level = [str(root)]
    for _ in range(SEARCH_DEPTH):
        below: list[str] = []
        for folder in level:
            try:
                with os.scandir(folder) as listing:
                    entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
            except OSError:  # A folder that cannot be listed may still be entered.
                yield folder, _WANTED
                continue
            # Where case is ignored, as on macOS, .GIT is .git.
            yield folder, _WANTED.intersection(map(str.casefold, entries))
            inside = {name for name, is_folder in entries.items() if is_folder} - _NOT_SEARCHED
            below += (f"{folder}/{name}" for name in sorted(inside)[:SEARCH_FOLDERS])
        level = below


def _separate_git_folder(pointer: Path) -> list[Path]:
    """In a worktree or a submodule, `.git` is a file that names the real folder."""
    try:
        if not pointer.is_file():
            return []
        with pointer.open("rb") as file:
            _, found, place = file.readline(4096).partition(b"gitdir: ")
    except OSError:
        return []
    return [pointer.parent / os.fsdecode(place.strip())] if found and b"\0" not in place else []
