"""Finds the skills that are installed for a project and for its user."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillkit.bundle.paths import is_skill_file
from skillkit.client.cache import Cache
from skillkit.client.sources import LocalSource
from skillkit.config import user_path
from skillkit.errors import BundleError
from skillkit.loader.loading import as_loaded
from skillkit.loader.skills import Skills, first_of_each_name

SKILL_FOLDERS = (".agents/skills", ".claude/skills")
MAX_DEPTH = 6
MAX_OTHER_FOLDERS = 2_000
"""For each skills folder. Skills do not count, so there may be any number of them."""
_PASSED_OVER = frozenset({".git", "node_modules", "__pycache__"})
_MOST_FORGIVEN = 5


def discover(workspace: str | os.PathLike[str]) -> Skills:
    """The project's skills, the nearest to `workspace` first, and then the user's.

    Whatever cannot be loaded is a warning: nobody asked for it, so it must not stop a run.
    """
    search = _Search()
    home = user_path("~").resolve()
    project = [each for each in _up_to_root(user_path(workspace).resolve()) if each != home]
    folders = [
        *(found for each in project for found in search.under(each, within=project[-1])),
        *search.under(home, within=None),
    ]

    source, skills, forgiven = LocalSource(Cache()), [], []
    for folder in folders:
        try:
            fetched = source.snapshot(folder)
        except BundleError as error:
            search.warnings.append(f"skipped {error.message}")
            continue
        skill, warnings = as_loaded(fetched)
        skills.append(skill)
        forgiven += warnings
    if (more := len(forgiven) - _MOST_FORGIVEN) > 1:
        forgiven[_MOST_FORGIVEN:] = [
            f"{more:,} more warnings about skills that did load; skillkit validate shows them"
        ]
    distinct, shadowed = first_of_each_name(skills)
    return Skills(distinct, warnings=[*search.warnings, *shadowed, *forgiven])


def _up_to_root(workspace: Path) -> list[Path]:
    """`workspace` and its parents in the same repository; outside one, `workspace` alone."""
    chain = [workspace, *workspace.parents]
    for depth, folder in enumerate(chain):
        if os.path.lexists(folder / ".git"):
            return chain[: depth + 1]
    return [workspace]


class _Search:
    """Yields each skill's folder once, however many links lead to it."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._seen: set[str] = set()

    def under(self, base: Path, *, within: Path | None) -> Iterator[str]:
        """Links must stay `within` a project, whose files may be anybody's."""
        for name in SKILL_FOLDERS:
            top = str(base / name)
            if os.path.lexists(top) and (real := self._follow(top, within)):
                yield from self._walk(top, real, within)

    def _walk(self, top: str, real_top: str, within: Path | None) -> Iterator[str]:
        pending, others = [(top, real_top, 0)], 0
        while pending:
            folder, real, depth = pending.pop()
            if real in self._seen:
                continue
            self._seen.add(real)
            entries = self._list(folder)
            if any(is_skill_file(entry.name) for entry in entries):
                yield folder
                continue
            inner = [
                (entry.path, target, depth + 1)
                for entry in entries
                if (target := self._folder_at(entry, real, within))
            ]
            others += 1
            if not inner:
                if depth and entries:
                    self.warnings.append(f"skipped {folder}: it has no SKILL.md")
            elif depth == MAX_DEPTH:
                self.warnings.append(f"did not look below {folder}: it is {depth} folders deep")
            else:
                pending += reversed(inner)
            if others >= MAX_OTHER_FOLDERS and pending:
                self.warnings.append(
                    f"stopped looking in {top} after {others:,} folders that are not skills"
                )
                return

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            self.warnings.append(f"skipped {folder}: {error.strerror}")
            return []

    def _folder_at(self, entry: os.DirEntry[str], parent: str, within: Path | None) -> str | None:
        """The real path of the folder that `entry` is or links to."""
        if entry.name in _PASSED_OVER or entry.name.startswith(".skillkit-"):
            return None
        if entry.is_symlink():
            return None if Path(entry.path).is_file() else self._follow(entry.path, within)
        return f"{parent}/{entry.name}" if entry.is_dir() else None

    def _follow(self, path: str, within: Path | None) -> str | None:
        real = os.path.realpath(path)
        if within and not Path(real).is_relative_to(within):
            self.warnings.append(
                f"skipped {path}: it links to {real}, outside the project; "
                "to use a skill there, give it with --skill"
            )
            return None
        return real
