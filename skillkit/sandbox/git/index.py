"""Read and edit a copy of an index, in a git folder that has none of the project's settings."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from skillkit.sandbox.git import files
from skillkit.sandbox.git.program import WITHOUT_USER_SETTINGS, git
from skillkit.sandbox.git.repository import Repository
from skillkit.sandbox.git.settings import settings_in

SUBMODULE_MODE = "160000"


class IndexEntry(NamedTuple):
    path: str
    mode: str
    object_id: str
    stage: str


class ScratchRepository:
    """This empty repository holds one copied index at a time."""

    def __init__(self, folder: Path, repository: Repository) -> None:
        self.file = folder / "index"
        self._folder = folder
        self._repository = repository
        (folder / "refs").mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        named = dict(settings_in(repository.common_dir / "config", b"objectformat"))
        if named.get("extensions.objectformat") == "sha256":
            settings = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
            (folder / "config").write_text(settings)

    def load(self, git_dir: Path) -> dict[IndexEntry, bool]:
        """Copy the index in `git_dir`. Map each entry to whether git checks its working file."""
        self.file.unlink(missing_ok=True)
        if not files.stamp(git_dir / "index"):
            return {}
        files.copy(git_dir / "index", self.file)
        if shared := list(git_dir.glob("sharedindex.*")):
            for part in shared:
                files.copy(part, self._folder / part.name)
            self._update("--no-split-index")
        entries = {}
        for record in self._git("ls-files", "-z", "-t", "--stage"):
            about, _, path = record.partition("\t")
            tag, mode, object_id, stage = about.split()
            entries[IndexEntry(path, mode, object_id, stage)] = tag == "H"
        return entries

    def skip(self, paths: list[str], *, skipped: bool) -> None:
        """Set or clear the skip-worktree bit, with which git takes these files as unchanged."""
        if paths:
            self._update("--skip-worktree" if skipped else "--no-skip-worktree", paths)

    def ignores(self, folder: Path) -> bool:
        """Return whether the repository's `.gitignore` files leave out all of `folder`."""
        top = self._repository.top
        asked = [f"./{folder.relative_to(top)}"]
        return bool(self._git("check-ignore", "--no-index", "-z", "--stdin", paths=asked, top=top))

    def latest_commits(self, objects: Path) -> dict[str, str]:
        """Return the subject of each commit in `objects` that is no other's parent, by its id.

        The repository must have these objects too.
        """
        listed = self._git(
            "cat-file", "--batch-all-objects", "--batch-check", objects=objects, end="\n"
        )
        commits = [line.split()[0] for line in listed if line.split()[1] == "commit"]
        log = ("log", "--no-walk", "--stdin", "--format=%H:%P:%s")
        lines = self._git(*log, paths=commits, end="\n") if commits else []
        records = [line.split(":", 2) for line in lines]
        parents = {parent for _, named, _ in records for parent in named.split()}
        return {commit: subject for commit, _, subject in records if commit not in parents}

    def _update(self, option: str, paths: Iterable[str] = ()) -> None:
        status = self.file.stat()
        self._git("update-index", option, "-z", "--stdin", paths=paths)
        os.utime(self.file, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _git(
        self,
        *arguments: str,
        paths: Iterable[str] = (),
        top: Path | None = None,
        objects: Path | None = None,
        end: str = "\0",
    ) -> list[str]:
        empty = self._folder / "refs"
        places = {
            "GIT_DIR": str(self._folder),
            "GIT_WORK_TREE": str(top or empty),
            "GIT_OBJECT_DIRECTORY": str(objects or self._repository.common_dir / "objects"),
        }
        stdin = os.fsencode("".join(path + end for path in paths))
        env = WITHOUT_USER_SETTINGS | places
        return git("-C", str(top or empty), *arguments, stdin=stdin, env=env, end=end)
