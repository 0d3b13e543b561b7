"""Finds the skills that are installed for a project and for its user."""

import os
import re
from pathlib import Path

from skillkit.bundle.agents import DEFAULT_TARGETS
from skillkit.bundle.files.paths import is_skill_file
from skillkit.config import user_path
from skillkit.errors import BundleError, IntegrityError
from skillkit.loader.skills import Skills, first_of_each_name
from skillkit.project.targets import target_folders

MAX_DEPTH = 6
MAX_OTHER_FOLDERS = 2_000
"""The limit for each skills folder. Skills do not count, so there may be any number of them."""
_PASSED_OVER = frozenset({".git", "node_modules", "__pycache__"})
_LOOSE_SKILL = re.compile(r"(?!readme|\.).*\.(md|zip|skill)", re.IGNORECASE)
_MOST_FORGIVEN = 5


def discover(workspace: str | os.PathLike[str], *, offline: bool = False) -> Skills:
    """Load the project's skills, the nearest to `workspace` first, and then the user's.

    Whatever cannot be loaded is a warning: nobody asked for it, so it must not stop a run.
    So is whatever a policy forbids. With `offline`, no source is asked about that.
    """
    return discover_in(workspace, offline=offline, user=True)


def discover_in(workspace: str | os.PathLike[str], *, offline: bool, user: bool) -> Skills:
    """Do as `discover` does, but search the home folder only if `user` is set."""
    search = _Search()
    home = user_path("~").resolve()
    project = [each for each in up_to_root(user_path(workspace).resolve()) if each != home]
    for each in project:
        search.look_in(each, within=project[-1])
    if user:
        search.look_in(home, within=None)
    if not search.folders:
        return Skills(warnings=search.warnings)

    # A run with no skills need not wait for these.
    from skillkit.loader.convert import as_loaded
    from skillkit.project import policy_at
    from skillkit.sources import Fetcher, path_ref

    fetcher, found = Fetcher(), []
    for folder, base in search.folders.items():
        try:
            found.append((base, fetcher.fetch_one(path_ref(folder))))
        except BundleError as error:
            search.warnings.append(f"skipped {error.message}")
        except IntegrityError as error:
            search.warnings.append(f"skipped {folder}: {error.message}")
    allowed = [fetched for _, fetched in found]
    if policy := policy_at(user_path(workspace)):
        from skillkit.loader.admission import admit

        allowed, refused = admit(found, policy, offline=offline)
        search.warnings += refused
    skills, forgiven = [], []
    for fetched in allowed:
        skill, warnings = as_loaded(fetched)
        skills.append(skill)
        forgiven += warnings
    if (more := len(forgiven) - _MOST_FORGIVEN) > 1:
        forgiven[_MOST_FORGIVEN:] = [
            f"{more:,} more warnings about skills that did load; skillkit validate shows them"
        ]
    distinct, shadowed = first_of_each_name(skills)
    return Skills(distinct, warnings=[*search.warnings, *shadowed, *forgiven])


def up_to_root(workspace: Path) -> list[Path]:
    """Return `workspace` and its parents in the same repository, if it is in one."""
    chain = [workspace, *workspace.parents]
    for depth, folder in enumerate(chain):
        if os.path.lexists(folder / ".git"):
            return chain[: depth + 1]
    return [workspace]


class _Search:
    """Collects each skill's folder once, however many links lead to it."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}
        """Each skill's folder, and the project or home folder in which it was found."""
        self.warnings: list[str] = []
        self._seen: set[str] = set()
        self._others = 0
        self._base = Path()

    def look_in(self, base: Path, *, within: Path | None) -> None:
        """Search under `base`. Links must stay `within` a project, as it may be anybody's."""
        self._base = base
        for top in map(str, target_folders(base, DEFAULT_TARGETS).values()):
            if os.path.lexists(top) and (real := self._follow(top, within)):
                self._others = 0
                self._visit(top, real, 0, within)
                if self._others > MAX_OTHER_FOLDERS:
                    self.warnings.append(
                        f"may have missed skills in {top}: "
                        f"it has more than {MAX_OTHER_FOLDERS:,} folders that are not skills"
                    )

    def _visit(self, folder: str, real: str, depth: int, within: Path | None) -> bool:
        """Search a folder, and return False if it holds no skill and no warning says why."""
        if real in self._seen:
            return True
        self._seen.add(real)
        if (entries := self._list(folder)) is None:
            return True
        if depth and any(is_skill_file(entry.name) for entry in entries):
            self.folders[folder] = self._base
            return True
        self._others += 1
        if self._others > MAX_OTHER_FOLDERS:
            return True
        if depth == MAX_DEPTH:
            self.warnings.append(f"did not look below {folder}: it is {depth} folders deep")
            return True
        fruitful = False
        for entry in entries:
            if target := self._folder_at(entry, real, within):
                found = self._visit(entry.path, target, depth + 1, within)
                fruitful |= found
                if not (found or depth):
                    self.warnings.append(f"skipped {entry.path}: it has no SKILL.md")
            elif not depth and _LOOSE_SKILL.fullmatch(entry.name):
                self.warnings.append(
                    f"skipped {entry.path}: a skill here must be a folder with a SKILL.md in it"
                )
        return fruitful

    def _list(self, folder: str) -> list[os.DirEntry[str]] | None:
        try:
            with os.scandir(folder) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            self.warnings.append(f"skipped {folder}: {error.strerror}")
            return None

    def _folder_at(self, entry: os.DirEntry[str], parent: str, within: Path | None) -> str | None:
        """Return the real path of the folder that `entry` is or links to."""
        if entry.name in _PASSED_OVER or entry.name.startswith(".skillkit-"):
            return None
        if entry.is_symlink():
            return None if os.path.isfile(entry) else self._follow(entry.path, within)  # noqa: PTH113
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
