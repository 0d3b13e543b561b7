"""Decide what a sandbox may see and change of the repositories in and around its workspace."""

import asyncio
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillkit import config
from skillkit.errors import SandboxError
from skillkit.sandbox.git import files
from skillkit.sandbox.git.mirror import GitMirror
from skillkit.sandbox.git.program import find_git
from skillkit.sandbox.git.publish import publishing
from skillkit.sandbox.git.repository import Repository, repository_around, repository_at
from skillkit.sandbox.git.undo import undo_last_step
from skillkit.sandbox.git.user_config import hook_overlays, identity, write_preferences
from skillkit.sandbox.guarded import writable_roots
from skillkit.sandbox.layout import ensure_folder, is_mountable, working_folder
from skillkit.sandbox.mounts.survey import SurveyedSpec
from skillkit.sandbox.protocol import WORKSPACE, Mount, Sandbox, SandboxSpec
from skillkit.sandbox.workspace import is_private, writable_folders

PREFERENCES = "/opt/skillkit/git"
MAX_REPOSITORIES = 16
READ_FROM_ABOVE = (".gitignore", ".gitattributes", ".gitmodules", ".mailmap")


@dataclass
class GitView:
    """A view holds a sandbox's mirrors, and a `spec` with the mounts and variables git needs."""

    spec: SurveyedSpec
    followed: list[GitMirror] = field(default_factory=list)
    published: list[GitMirror] = field(default_factory=list)
    _refreshing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def refresh(self) -> None:
        """Update the read-only mirrors with what was staged or committed since the last command."""
        for mirror in self.followed:
            async with self._refreshing:
                with _translating_errors():
                    await asyncio.to_thread(mirror.refresh)

    async def finish(self, sandbox: Sandbox) -> None:
        """Undo any last step that could not be published. Call this before the sandbox closes."""
        workspace = self.spec.workspace.resolve()
        for mirror in self.published:
            top = mirror.repository.top
            folder = workspace if top in workspace.parents else top
            if folder.is_relative_to(workspace):
                folder = WORKSPACE / folder.relative_to(workspace)
            await undo_last_step(mirror, sandbox, sandbox.locate(str(folder)))

    def show(self, overlays: Sequence[Mount]) -> None:
        self.spec = replace(self.spec, overlays=[*self.spec.overlays, *overlays])

    def set_defaults(self, variables: Mapping[str, str]) -> None:
        self.spec = replace(self.spec, env={**variables, **self.spec.env})


@contextmanager
def git_view(spec: SurveyedSpec, *, confined: bool) -> Iterator[GitView]:
    """Yield the sandbox's view of git. With `spec.commits`, publish its commits at the end."""
    view, workspace = GitView(spec), spec.workspace.resolve()
    own = repository_around(workspace) if spec.host_paths else None
    committable = _committable(spec, own) if spec.commits and spec.access[workspace] else []
    if committable and spec.host_paths:
        view.set_defaults(identity(committable[0].git_dir))
    with ExitStack() as stack:
        if confined and (own or committable):
            with _translating_errors():
                parent = ensure_folder(config.cache_dir().resolve() / "git")
                temporary = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
                scratch = Path(stack.enter_context(temporary))
                if spec.host_paths:
                    folder = scratch / "preferences"
                    committing = committable[0].git_dir if committable else None
                    view.set_defaults(write_preferences(folder, PREFERENCES, committing))
                    view.show([Mount(folder, PREFERENCES)])
                repositories = dict.fromkeys(filter(None, [own, *committable]))
                for number, repository in enumerate(repositories):
                    writable = repository in committable
                    if mirror := _add_repository(view, repository, scratch / str(number), writable):
                        mirror.refresh()
                        stack.enter_context(publishing(mirror))
                        view.published.append(mirror)
        yield view


def _add_repository(
    view: GitView, repository: Repository, scratch: Path, writable: bool
) -> GitMirror | None:
    """Add what git needs of `repository` to `view`. Return its mirror if commands may change it."""
    spec: SandboxSpec = view.spec
    workspace, common = spec.workspace.resolve(), repository.common_dir
    if not (writable if common.is_relative_to(workspace) else _may_show(common, spec)):
        return None
    named = writable_folders(workspace, spec.writable)
    shown = [workspace, *named]
    shown += [mount.source for mount in spec.mounts if mount.target == str(mount.source)]
    mirror = GitMirror(repository, scratch, shown, writable=writable)
    if not mirror.whole:
        if common in named:  # The real index cannot be marked, as the mirror's is.
            raise SandboxError(
                f"cannot make {common} writable: git would take the files outside the workspace "
                "as deleted, and could commit that",
                hint=f"Use --allow-commits instead, or add --mount {repository.top}.",
            )
        if not find_git() or mirror.scratch_repo.ignores(workspace):
            return None
        view.show(_read_from_above(repository, workspace))
    if repository.top in workspace.parents:  # Each mount looks like another file system.
        view.set_defaults({"GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"})

    if common in named:  # The user has lifted its guard.
        return None
    if mirror.whole and not writable:
        view.show([Mount(common, str(common))])
        return None
    view.show(mirror.build())
    if writable:
        hooks = hook_overlays(repository, shown) if spec.host_paths else []
        view.show([mount for mount in hooks if is_mountable(mount.source, spec)])
        return mirror
    view.followed.append(mirror)
    return None


def _committable(spec: SurveyedSpec, own: Repository | None) -> list[Repository]:
    """Return the workspace's repository, then the nearest nested ones that need no more mounts."""
    workspace = spec.workspace.resolve()
    known = [workspace, *([own.common_dir] if own else [])]
    found = {own.common_dir: own} if own else {}
    for path in spec.guards.by_name:
        if len(found) < MAX_REPOSITORIES and path.name == ".git":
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


def _may_show(common: Path, spec: SandboxSpec) -> bool:
    """Return whether an outside git folder and the workspace can both keep their host paths."""
    at_host_path = working_folder(spec) == str(spec.workspace.resolve())
    return at_host_path and is_mountable(common, spec) and not is_private(common)


def _read_from_above(repository: Repository, workspace: Path) -> list[Mount]:
    """Return mounts for the files that git reads between the repository's top and the workspace."""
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
