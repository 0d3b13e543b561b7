"""Asks git about the work tree that holds a skill: its commit, its remote and its history."""

import os
import re
import subprocess
from functools import cached_property
from pathlib import Path

from skillkit.bundle.files.paths import lineage
from skillkit.files import find_program

# A git hook has these set, and they would lead to its repository from any folder.
_OF_ANOTHER_REPOSITORY = re.compile("GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|PREFIX)")
_OPTIONS = ("--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false")
_IGNORED = "!!"


class WorkTree:
    """A checkout, which is only read. Paths in it are given from its `top`, with slashes."""

    def __init__(self, top: Path) -> None:
        self.top = top

    def path_of(self, place: str | Path) -> str | None:
        """Return the path that a place on disk leads to, or None if that is outside."""
        real = Path(os.path.realpath(place))
        return "/".join(real.relative_to(self.top).parts) if real.is_relative_to(self.top) else None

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
        """Return the remote's branch that the checked-out branch follows, if there is one."""
        branch = self._line("symbolic-ref", "--short", "HEAD")
        merged = branch and self._line("config", "--get", f"branch.{branch}.merge")
        return merged.removeprefix("refs/heads/") if merged else None

    def ignored_part(self, path: str) -> str | None:
        """Return the file or folder by which git ignores `path`, if it does."""
        states = self._states or {}
        return next((part for part in lineage(path) if states.get(part) == _IGNORED), None)

    def is_committed(self, path: str) -> bool:
        """Return whether `head` has a file or folder as it is, but for ignored files inside it."""
        if self._states is None or path in self._changed_folders:
            return False
        return self._states.keys().isdisjoint(lineage(path))

    def subjects(
        self, folder: str, *, after: str | None = None, since: int | None = None, limit: int
    ) -> list[str]:
        """Return the subjects of the commits that touched a folder, newest first.

        They are those that came `after` a commit, or `since` a Unix time.
        """
        options = ["--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%s"]
        options += [f"--max-count={limit}", *([f"--max-age={since}"] if since else [])]
        commits = f"{after}..HEAD" if after else "HEAD"
        printed = self._run("log", *options, "--end-of-options", commits, "--", folder or ".")
        return (printed or b"").decode(errors="replace").splitlines()

    @cached_property
    def _states(self) -> dict[str, str] | None:
        """The code that `git status` gives each path that it lists, or None if it fails."""
        options = ("--no-renames", "--untracked-files=normal", "--ignored=matching")
        printed = self._run("status", "--porcelain", "-z", "--ignore-submodules=none", *options)
        if printed is None:
            return None
        entries = filter(None, os.fsdecode(printed).split("\0"))
        return {entry[3:].rstrip("/"): entry[:2] for entry in entries}

    @cached_property
    def _changed_folders(self) -> set[str]:
        changed = [path for path, state in (self._states or {}).items() if state != _IGNORED]
        return {part for path in changed for part in ("", *lineage(path))}

    def _line(self, *arguments: str) -> str | None:
        return os.fsdecode(self._run(*arguments) or b"").strip() or None

    def _run(self, *arguments: str) -> bytes | None:
        """Return what git prints, or None if it fails or is not installed."""
        kept = {k: v for k, v in os.environ.items() if not _OF_ANOTHER_REPOSITORY.fullmatch(k)}
        try:
            command = [find_program("git"), "-C", str(self.top), *_OPTIONS, *arguments]
            return subprocess.run(
                command, env=kept, stdin=subprocess.DEVNULL, capture_output=True, check=True
            ).stdout
        except (OSError, subprocess.CalledProcessError):
            return None

    @property
    def is_readable(self) -> bool:
        """Whether git is installed and accepts the work tree, which it may not if another's."""
        return self._states is not None


class WorkTrees:
    """Finds the work trees of many skills, so that git is asked once about each."""

    def __init__(self) -> None:
        self._trees: dict[Path, WorkTree] = {}

    def holding(self, place: Path) -> WorkTree | None:
        real = Path(os.path.realpath(place))
        folders = (real, *real.parents)
        top = next((folder for folder in folders if os.path.lexists(folder / ".git")), None)
        return self._trees.setdefault(top, WorkTree(top)) if top else None


def without_credentials(url: str) -> str:
    """Return a git URL without a password or a token. SSH keeps its user, which is no secret."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return re.sub(r"^([^:@/]*):[^/]*@", r"\1@", url)
    # A password may hold a slash or an @ that nobody escaped.
    credentials, _, address = rest.rpartition("@")
    if credentials.endswith("/") or "/" in credentials.partition(":")[0]:  # It is in the path.
        credentials, address = "", rest
    user = credentials.partition(":")[0] if "ssh" in scheme else ""
    return f"{scheme}://{f'{user}@' if user else ''}{re.split('[?#]', address)[0]}"
