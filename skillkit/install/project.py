"""A folder with a `skills.toml`, or the user's own list of skills."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from skillkit import config
from skillkit.bundle import parse_reference
from skillkit.client.fetcher import Fetcher
from skillkit.client.git.ref import GitRef, is_git
from skillkit.client.pinned import Pinned
from skillkit.errors import ConfigError
from skillkit.install.lock import LOCK_FILE, Locked, read_lock
from skillkit.install.manifest import MANIFEST_FILE, Manifest, is_published, read_manifest

if TYPE_CHECKING:
    from skillkit.client.signers import Signers


@dataclass(frozen=True)
class Project:
    """Each file is read once, when first needed: a writer asks only after `installing` began."""

    root: Path
    """The folder that holds the targets."""
    user: bool = False

    @property
    def folder(self) -> Path:
        """Where the manifest and the lock are, and where their relative paths start."""
        return config.config_dir() if self.user else self.root

    @property
    def manifest_file(self) -> Path:
        return self.folder / MANIFEST_FILE

    @property
    def lock_file(self) -> Path:
        return self.folder / LOCK_FILE

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self.manifest_file)

    @cached_property
    def locked(self) -> Mapping[str, Locked]:
        return read_lock(self.lock_file)

    @property
    def lock(self) -> Sequence[Pinned]:
        return [each.pin for each in self.locked.values()]

    @cached_property
    def signers(self) -> "Signers | None":
        """None if the project takes unsigned skills."""
        listed = self.manifest.signers
        if listed is None:
            return None
        from skillkit.client.signers import Signers  # Slow to import.

        if isinstance(listed, str):
            return Signers.read(self.folder / config.user_path(listed))
        return Signers.parse(listed, source=f"signers in {self.manifest_file}")

    def fetcher(self, *, offline: bool = False) -> Fetcher:
        return Fetcher(
            registry_for=self.manifest.registry_for,
            base=self.folder,
            offline=offline,
            signers=self.signers,
        )

    def drift(self) -> Iterator[str]:
        """Each way in which the lock is not an answer to the manifest."""
        for name in sorted(self.manifest.skills.keys() - self.locked.keys()):
            yield f"{name} is not locked"
        for name, locked in self.locked.items():
            wanted = self.manifest.skills.get(name)
            if wanted is None and (locked.wanted or not self.locked.keys() & locked.required_by):
                yield f"{name} is no longer asked for"
            elif wanted != locked.wanted:
                yield f"{name} was locked for {locked.wanted or 'other skills'}, not {wanted}"
            elif not comes_from(self.manifest, locked.pin):
                yield f"{name} was locked from {locked.pin.source}, which is not its source"

    def require_current_lock(self) -> None:
        if reasons := list(self.drift()):
            raise ConfigError(
                f"{self.lock_file} does not match {MANIFEST_FILE}: {'; '.join(reasons)}",
                hint=f"Run `skillkit install{' --user' if self.user else ''}` to lock it anew.",
            )


def comes_from(manifest: Manifest, pin: Pinned) -> bool:
    """Whether the manifest lets this skill come from where `pin` says."""
    ref = manifest.skills.get(pin.name, pin.within)  # What other skills require has no entry.
    if is_published(ref):
        reference = parse_reference(ref)
        expected = f"{reference.namespace}/{pin.name}", manifest.registry_for(reference.namespace)
        return pin.kind == "registry" and (pin.within, pin.source) == expected
    if pin.name not in manifest.skills:
        return False
    if is_git(ref):
        return pin.kind == "git" and pin.source == GitRef.parse(ref).url
    return pin.kind == "path" and os.path.normpath(pin.source) == os.path.normpath(ref)


def find_project(start: Path) -> Project | None:
    """The nearest project at or above `start`, but not above the top of a git repository."""
    start = start.resolve()
    for folder in (start, *start.parents):
        # SKILLKIT_HOME may be a folder above, and its manifest is the user's.
        if os.path.lexists(folder / MANIFEST_FILE) and folder != config.config_dir():
            return Project(folder)
        if os.path.lexists(folder / ".git"):
            break
    return None


def new_project(start: Path) -> Project:
    """At the top of the git repository around `start`, or else at `start`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if folder == Path.home().resolve():  # A repository of dotfiles is no project.
            break
        if os.path.lexists(folder / ".git"):
            return Project(folder)
    return Project(start)


def user_project() -> Project:
    return Project(Path.home(), user=True)


def require_project(*, user: bool = False) -> Project:
    """The user's list of skills, or the project around the current folder."""
    project = user_project() if user else find_project(Path.cwd())
    if project and project.manifest_file.exists():
        return project
    raise ConfigError(
        f"there is no {MANIFEST_FILE} in {project.folder if project else 'or above this folder'}",
        hint=f"Start one with: skillkit add {'--user ' if user else ''}SKILL",
    )
