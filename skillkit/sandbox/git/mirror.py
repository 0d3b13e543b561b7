"""Build a private git folder that commands see in place of the real one.

It has copies of the plain files that hold the repository's state. Settings, hooks and the rest are
mounted into it read-only, and whatever else a command puts there is thrown away with it.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox.git import files
from skillkit.sandbox.git.index import IndexEntry, ScratchRepository
from skillkit.sandbox.git.repository import Repository
from skillkit.sandbox.protocol import Mount

OWN_FILES = (
    *("index", "HEAD", "ORIG_HEAD", "COMMIT_EDITMSG", "SQUASH_MSG", "CHERRY_PICK_HEAD"),
    *("REVERT_HEAD", "AUTO_MERGE", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_AUTOSTASH"),
)
"""Each worktree has its own copy of these files."""
REFERENCE_FOLDERS = ("refs", "logs", "reftable")
BORROWED_OBJECTS = "/opt/skillkit/objects"


class GitMirror:
    """A mirror copies one repository. Git overlooks working files outside the `shown` folders."""

    def __init__(
        self, repository: Repository, scratch: Path, shown: Sequence[Path], *, writable: bool
    ) -> None:
        self.repository = repository
        self.folder = scratch / "git"
        self.scratch_repo = ScratchRepository(scratch / "workbench", repository)
        self.writable = writable
        self.index = repository.git_dir / "index"
        self.copied: dict[Path, files.Stamp] = {}
        """This holds each real file's stamp from when it was copied."""
        self.entries: dict[IndexEntry, bool] = {}
        self.undone: list[str] = []
        """Each sentence describes a step of the command that had to be undone."""
        top = repository.top
        self.whole = any(map(top.is_relative_to, shown))
        self._shown = tuple(f"{one.relative_to(top)}/" for one in shown if top in one.parents)
        self._objects = f"{BORROWED_OBJECTS}/{scratch.name}"

    def private(self, real: Path) -> Path:
        return self.folder / real.relative_to(self.repository.common_dir)

    def shows(self, entry: IndexEntry) -> bool:
        return self.whole or f"{entry.path}/".startswith(self._shown)

    def hidden_paths(self) -> list[str]:
        """Return the files that git would look at, and that commands cannot see."""
        return [one.path for one, read in self.entries.items() if read and not self.shows(one)]

    def build(self) -> list[Mount]:
        """Make the private folder, and return the overlays that put it in place."""
        common = self.repository.common_dir
        overlays = [Mount(self.folder, str(common), self.writable), *self._lay_out(common)]
        if self.writable:
            # New objects gather here, so no command can harm an old one.
            (self.folder / "objects/info").mkdir(parents=True)
            (self.folder / "objects/info/alternates").write_text(f"{self._objects}\n")
            (self.folder / "refs").mkdir(exist_ok=True)
            if not (common / "objects").is_symlink():
                overlays.append(Mount(common / "objects", self._objects))
        return overlays

    def refresh(self) -> None:
        """Bring the copies up to date. No command may be able to write to them yet."""
        current = self.state()
        for real in self.copied.keys() - current.keys():
            self.private(real).unlink(missing_ok=True)
        for real, _ in current.items() - self.copied.items():
            with suppress(FileNotFoundError):  # Git has just removed it.
                files.copy(self._marked_index() if real == self.index else real, self.private(real))
        self.copied = current

    def state(self, *, private: bool = False) -> dict[Path, files.Stamp]:
        """Return a stamp of each file that is copied, or of its private copy, by its real path."""
        common, own = self.repository.common_dir, self.repository.git_dir
        place = self.private if private else Path
        paths = [common / "packed-refs", *(own / name for name in OWN_FILES)]
        for folder in self._copied_folders():
            for parent, _, names in os.walk(place(folder)):
                real = folder / Path(parent).relative_to(place(folder))
                paths += [real / name for name in names if not name.endswith(".lock")]
        foreign = common / "logs/HEAD" if common != own else None  # It is the main worktree's.
        stamps = {path: files.stamp(place(path)) for path in paths if path != foreign}
        return {path: stamp for path, stamp in stamps.items() if stamp}

    def _copied_folders(self) -> set[Path]:
        tops = (self.repository.common_dir, self.repository.git_dir) if self.writable else ()
        return {top / name for top in tops for name in REFERENCE_FOLDERS}

    def _marked_index(self) -> Path:
        try:
            self.entries = self.scratch_repo.load(self.repository.git_dir)
            self.scratch_repo.skip(self.hidden_paths(), skipped=True)
        except SandboxError:
            if self.writable:
                raise
            return self.index  # A broken index is for git to report, and stops no other command.
        return self.scratch_repo.file

    def _lay_out(self, folder: Path) -> Iterator[Mount]:
        common, own = self.repository.common_dir, self.repository.git_dir
        copied = {common / "packed-refs", *(own / name for name in OWN_FILES)}
        copied |= self._copied_folders() | ({common / "objects"} if self.writable else set())
        self.private(folder).mkdir()
        for real in folder.iterdir():
            private = self.private(real)
            if real in copied or real.match("*.lock") or real.match("sharedindex.*"):
                continue
            if real.is_symlink():  # A mount would follow it, to wherever it leads on the host.
                private.symlink_to(real.readlink())
            elif own.is_relative_to(real):
                yield from self._lay_out(real)
            elif real.is_dir():
                private.mkdir()
                yield Mount(real, str(real))
            elif real.is_file():
                private.touch()
                yield Mount(real, str(real))
