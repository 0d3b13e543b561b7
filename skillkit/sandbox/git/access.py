"""Decides what a sandbox gets of the repositories in and around its workspace."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillkit import config
from skillkit.errors import SandboxError
from skillkit.sandbox.git import files
from skillkit.sandbox.git.mirror import Mirror
from skillkit.sandbox.git.preferences import identity, write_preferences
from skillkit.sandbox.git.program import find_git
from skillkit.sandbox.git.publish import publishing
from skillkit.sandbox.git.repository import Repository, repository_around, repository_at
from skillkit.sandbox.guarded import writable_roots
from skillkit.sandbox.interface import Mount
from skillkit.sandbox.layout import own_folder
from skillkit.sandbox.paths import is_free, working_folder
from skillkit.sandbox.survey import SurveyedSpec
from skillkit.sandbox.workspace import is_private, writable_folders

PREFERENCES = "/opt/skillkit/git"
MOST_REPOSITORIES = 16
READ_FROM_ABOVE = (".gitignore", ".gitattributes", ".gitmodules", ".mailmap")


@dataclass
class GitView:
    """`spec` has the mounts and variables that git needs."""

    spec: SurveyedSpec
    followed: list[Mirror] = field(default_factory=list)
    _refreshing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def refresh(self) -> None:
        """Catch up with what has been staged or committed since the last command."""
        for mirror in self.followed:
            async with self._refreshing:
                with _translating_errors():
                    await asyncio.to_thread(mirror.refresh)

    def add(self, overlays: Sequence[Mount] = (), **env: str) -> None:
        spec = self.spec
        self.spec = replace(spec, overlays=[*spec.overlays, *overlays], env={**env, **spec.env})


@contextmanager
def git_view(spec: SurveyedSpec, *, confined: bool) -> Iterator[GitView]:
    """With `spec.commits`, the end of the block carries commits to the real repositories."""
    view, workspace = GitView(spec), spec.workspace.resolve()
    own = repository_around(workspace) if spec.host_paths else None
    committable = _committable(spec, own) if spec.commits and spec.access[workspace] else []
    if committable and spec.host_paths:
        view.add(**identity(committable[0].git_dir))
    with ExitStack() as stack:
        if confined and (own or committable):
            with _translating_errors():
                parent = own_folder(config.cache_dir().resolve() / "git")
                scratch = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
                _arrange(view, own, committable, Path(stack.enter_context(scratch)), stack)
        yield view


def _arrange(
    view: GitView,
    own: Repository | None,
    committable: list[Repository],
    scratch: Path,
    stack: ExitStack,
) -> None:
    spec, workspace = view.spec, view.spec.workspace.resolve()
    if spec.host_paths:
        variables = write_preferences(scratch / "preferences", PREFERENCES)
        view.add([Mount(scratch / "preferences", PREFERENCES)], **variables)
    named = writable_folders(workspace, spec.writable)
    shown = [workspace, *named]
    shown += [mount.source for mount in spec.mounts if mount.target == str(mount.source)]

    for number, repository in enumerate(dict.fromkeys(filter(None, [own, *committable]))):
        writable = repository in committable
        whole = any(map(repository.top.is_relative_to, shown))
        inside = repository.common_dir.is_relative_to(workspace)
        if (inside and not writable) or not (inside or _may_show(repository, spec)):
            continue
        mirror = Mirror(repository, scratch / str(number), shown, writable=writable)
        if not whole:
            if not find_git() or mirror.workbench.ignores(workspace):
                continue
            view.add(_read_from_above(repository, workspace))
        view.add(
            **({} if repository.top == workspace else {"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"})
        )
        if repository.common_dir in named:
            continue  # The user has lifted its guard.
        if writable:
            view.add(mirror.build())
            mirror.refresh()
            stack.enter_context(publishing(mirror))
        elif whole:
            view.add([Mount(repository.common_dir, str(repository.common_dir))])
        else:
            view.add(mirror.build())
            view.followed.append(mirror)


def _committable(spec: SurveyedSpec, own: Repository | None) -> list[Repository]:
    """Return the workspace's repository, then the nearest nested ones that need nothing more."""
    workspace = spec.workspace.resolve()
    known = [workspace, *([own.common_dir] if own else [])]
    found = {own.common_dir: own} if own else {}
    for path in spec.guards.by_name:
        if len(found) < MOST_REPOSITORIES and path.name == ".git":
            open_to_commands = next(spec.access[one] for one in path.parents if one in spec.access)
            nested = repository_at(path.parent) if open_to_commands else None
            if nested and any(map(nested.common_dir.is_relative_to, known)):
                found.setdefault(nested.common_dir, nested)
    # A command could dress up any folder as a repository, to have guarded files in it written.
    return [
        repository
        for folder, repository in found.items()
        if ".git" in folder.parts or not any(map(folder.is_relative_to, writable_roots(spec)))
    ]


def _may_show(repository: Repository, spec: SurveyedSpec) -> bool:
    """A git folder outside the workspace is found by its host path, so both need theirs."""
    at_host_path = working_folder(spec) == str(spec.workspace.resolve())
    return (
        at_host_path
        and is_free(repository.common_dir, spec)
        and not is_private(repository.common_dir)
    )


def _read_from_above(repository: Repository, workspace: Path) -> list[Mount]:
    """Return the files between the top and the workspace that shape git's answers."""
    above = [folder for folder in workspace.parents if folder.is_relative_to(repository.top)]
    paths = [repository.top / ".git", *(one / name for one in above for name in READ_FROM_ABOVE)]
    return [Mount(path, str(path)) for path in paths if files.stamp(path)]


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SandboxError(
            f"cannot copy the git repository's state for the sandbox: {error}",
            hint="Check that `git status` works, and that SKILLKIT_HOME has room.",
        ) from error
