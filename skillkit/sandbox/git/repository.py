"""Find a folder's repository from its files, none of which is trusted."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skillkit.config import user_path
from skillkit.files import real_path
from skillkit.sandbox.git.settings import MAX_FILE_BYTES, named_paths, settings_in
from skillkit.sandbox.host.files import read_head
from skillkit.sandbox.workspace import private_files, private_folders


@dataclass(frozen=True)
class Repository:
    """A repository's real paths. The last two differ only for a linked worktree."""

    top: Path
    git_dir: Path
    common_dir: Path


def repository_around(workspace: Path) -> Repository | None:
    """Return the repository that git would use in `workspace`, if commands may see it.

    One that holds the whole home folder, as for dotfiles, is not the project's.
    """
    home = user_path("~").resolve()
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    here = workspace.stat()
    for top in (workspace, *workspace.parents):
        if top != workspace:
            status = top.stat()
            foreign = status.st_dev != here.st_dev or status.st_uid != here.st_uid
            if foreign or home.is_relative_to(top) or str(top) in ceilings:
                return None
        if os.path.lexists(top / ".git"):
            found = repository_at(top)
            return None if found and workspace.is_relative_to(found.common_dir) else found
    return None


def repository_at(top: Path) -> Repository | None:
    """Return the repository whose `.git` is in `top`, or None if there is no genuine one.

    Anyone can write a `.git` file that names a repository, so the repository must name it back.
    """
    git_dir, common_dir = _claimed_folders(top)
    if not all(map(os.path.lexists, (git_dir / "HEAD", common_dir / "objects"))):
        return None
    if any(common_dir in path.parents for path in private_folders() | private_files()):
        return None
    if git_dir != common_dir:
        back = _read_pointer(git_dir / "gitdir", git_dir)
        genuine = git_dir.parent == common_dir / "worktrees" and back == top / ".git"
    else:
        genuine = git_dir.is_relative_to(top) or _submodule_top(git_dir) == top
    return Repository(top, git_dir, common_dir) if genuine else None


def paths_that_git_obeys(top: Path, user_paths: list[Path]) -> Iterator[Path]:
    """Yield what git in `top` takes settings or hooks from, besides `.git` itself."""
    git_dir, common_dir = _claimed_folders(top)
    yield from {git_dir, common_dir} - {top / ".git"}
    files = [common_dir / "config", git_dir / "config.worktree"]
    named = [top / path for path in (*named_paths(files), *user_paths)]
    yield from named
    for folder in (common_dir, common_dir / "hooks", *named):
        with suppress(OSError), os.scandir(folder) as entries:
            yield from [Path(entry.path) for entry in entries if entry.is_symlink()]


def _claimed_folders(top: Path) -> tuple[Path, Path]:
    git_dir = _read_pointer(top / ".git", top, b"gitdir: ") or real_path(top / ".git")
    return git_dir, _read_pointer(git_dir / "commondir", git_dir) or git_dir


def _submodule_top(git_dir: Path) -> Path | None:
    named = dict(settings_in(git_dir / "config", b"worktree"))
    named |= settings_in(git_dir / "config.worktree", b"worktree")
    place = named.get("core.worktree")
    return real_path(git_dir / place) if place else None


def _read_pointer(file: Path, base: Path, prefix: bytes = b"") -> Path | None:
    text = read_head(file, MAX_FILE_BYTES).rstrip(b"\r\n")
    if not text or not text.startswith(prefix) or b"\0" in text:
        return None
    return real_path(base / os.fsdecode(text.removeprefix(prefix)))
