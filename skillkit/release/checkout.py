"""Asks git about the work tree that holds a skill: its commit, its remote and its history."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from skillkit.bundle.files.folder import place_on_disk
from skillkit.bundle.files.paths import lineage, normalise
from skillkit.bundle.files.worktree import WorkTree
from skillkit.wire import without_credentials

_IGNORED = "!!"


class Checkout:
    """A checkout, which is only read. Paths in it are given from its `top`, with slashes."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._git = WorkTree(place_on_disk(top)).run

    @property
    def is_readable(self) -> bool:
        """Whether git is installed and accepts the checkout, as it may not if it is another's."""
        return self._states is not None

    def path_of(self, place: str | Path) -> str | None:
        """Return the path that a place on disk leads to, or None if that is outside."""
        real = Path(os.path.realpath(place))
        if not real.is_relative_to(self.top):
            return None
        return normalise("/".join(real.relative_to(self.top).parts))

    @cached_property
    def head(self) -> str | None:
        """The commit that is checked out, or None before the first commit."""
        return self.commit_of("HEAD")

    def commit_of(self, revision: str) -> str | None:
        return self._line("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def last_tag(self) -> str | None:
        return self._line("describe", "--tags", "--abbrev=0")

    @cached_property
    def repository(self) -> str:
        """The URL of the remote, without credentials, or else that of the work tree itself."""
        remotes = (self._line("remote") or "").splitlines()
        name = "origin" if "origin" in remotes else next(iter(remotes), None)
        # Not `git remote get-url`, which applies this machine's own `insteadOf` settings.
        url = name and self._line("config", "--get", f"remote.{name}.url")
        if not url:
            return self.top.as_uri()
        if re.match(r"[^/\\]{2,}:", url):
            return without_credentials(url)
        return (self.top / url).resolve().as_uri()

    def upstream_branch(self) -> str | None:
        """Return the remote's branch that is checked out, unless that is the default one."""
        branch = self._line("symbolic-ref", "--short", "HEAD")
        merged = branch and self._line("config", "--get", f"branch.{branch}.merge")
        name = merged.removeprefix("refs/heads/") if merged else None
        default = self._line("symbolic-ref", "--short", "refs/remotes/origin/HEAD")
        return None if default == f"origin/{name}" else name

    def ignored_part(self, path: str) -> str | None:
        """Return the file or folder by which git ignores `path`, if it does."""
        states = self._states or {}
        return next((part for part in lineage(path) if states.get(part) == _IGNORED), None)

    def is_committed(self, path: str) -> bool:
        """Return whether `head` has a file as it is."""
        return self._states is not None and self._states.keys().isdisjoint(lineage(path))

    def changes_under(self, folder: str) -> Sequence[str]:
        """Return the paths in a folder that were edited, added or deleted since `head`."""
        return self._changes.get(folder, ())

    def subjects(
        self, folder: str, *, after: str | None = None, since: int | None = None, limit: int
    ) -> list[str]:
        """Return the subjects of the commits that touched a folder, newest first.

        They are those that came `after` a commit, or `since` a Unix time.
        """
        options = ["--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%s"]
        options += [f"--max-count={limit}", *([f"--max-age={since}"] if since else [])]
        commits = f"{after}..HEAD" if after else "HEAD"
        printed = self._git("log", *options, commits, "--", f":(literal){folder or '.'}")
        return (printed or b"").decode(errors="replace").splitlines()

    @cached_property
    def _states(self) -> dict[str, str] | None:
        """The code that `git status` gives each path that it lists, or None if it fails."""
        options = ("--no-renames", "--untracked-files=normal", "--ignored=matching")
        if (guards := self._guards()) is None:
            return None
        # A submodule has settings of its own, so its files are asked of a `Checkout` of its own.
        status = ("status", "--porcelain", "-z", "--ignore-submodules=dirty")
        printed = self._git(*guards, *status, *options)
        if printed is None:
            return None
        entries = filter(None, normalise(os.fsdecode(printed)).split("\0"))
        return {entry[3:].rstrip("/"): entry[:2] for entry in entries}

    @cached_property
    def _changes(self) -> dict[str, list[str]]:
        changes = defaultdict(list)
        for path, state in (self._states or {}).items():
            for folder in ("", *lineage(path)) if state != _IGNORED else ():
                changes[folder].append(path)
        return changes

    def _guards(self) -> list[str] | None:
        """Return the options that keep `git status` from running what the checkout's settings name.

        It may be a stranger's, unpacked from an archive. None means that no options would do.
        """
        rows = os.fsdecode(self._git("config", "--list", "--name-only", "--show-scope") or b"")
        drivers = set(re.findall(r"(?m)^(?:local|worktree)\tfilter\.(.*)\.\w+$", rows))
        if not rows or any("=" in each for each in drivers):
            return None
        keys = ("clean", "process", "required")
        emptied = (f"filter.{driver}.{key}=" for driver in drivers for key in keys)
        return [word for setting in emptied for word in ("-c", setting)]

    def _line(self, *arguments: str) -> str | None:
        return os.fsdecode(self._git(*arguments) or b"").strip() or None


class Checkouts:
    """Finds the work trees of many skills, so that git is asked once about each."""

    def __init__(self) -> None:
        self._trees: dict[Path, Checkout] = {}

    def __iter__(self) -> Iterator[Checkout]:
        """Yield the checkouts that have been found so far."""
        return iter(self._trees.values())

    def holding(self, place: str | Path) -> Checkout | None:
        real = Path(os.path.realpath(place))
        folders = (real, *real.parents)
        top = next((folder for folder in folders if os.path.lexists(folder / ".git")), None)
        return self._trees.setdefault(top, Checkout(top)) if top else None
