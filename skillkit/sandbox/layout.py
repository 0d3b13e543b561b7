"""The container's file system, whichever backend builds it."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from skillkit import config
from skillkit.errors import SandboxError
from skillkit.sandbox.interface import WORKSPACE, Mount, SandboxSpec
from skillkit.sandbox.paths import (
    HOME,
    RESERVED,
    SCRATCH_SIZES,
    SYSTEM_FOLDERS,
    locate,
    working_folder,
    writable_mounts,
)
from skillkit.sandbox.survey import survey
from skillkit.sandbox.workspace import private_files, private_folders

__all__ = [
    "ENVIRONMENT",
    "HOME",
    "RESERVED",
    "SCRATCH_SIZES",
    "SYSTEM_FOLDERS",
    "own_folder",
    "plan_mounts",
    "plan_system_folder",
    "working_folder",
]

ENVIRONMENT = {"HOME": HOME, "USER": "agent", "LANG": "C.UTF-8", "TERM": "dumb"}


def plan_mounts(spec: SandboxSpec) -> list[Mount]:
    """All that the container sees of the user's files, each folder before those inside it.

    Access belongs to the host's path, so a folder that is mounted twice is guarded in both places.
    """
    surveyed = survey(spec)
    folder, start = spec.workspace.resolve(), working_folder(spec)
    workspace = [Mount(folder, target, surveyed.access[folder]) for target in {WORKSPACE, start}]
    given = [Mount(mount.source.resolve(), mount.target, mount.writable) for mount in spec.mounts]
    given += [
        Mount(mount.source, target, mount.writable)
        for mount in given
        if (target := locate(mount.target, start=start)) != mount.target
    ]
    around = [mount for mount in given if mount.target == str(mount.source)]
    # Where two have the same target, the later one wins.
    roots = [*around, *workspace, *(mount for mount in given if mount.target != str(mount.source))]
    roots += writable_mounts(spec)

    private = private_folders(), private_files()
    plan: dict[str, Mount] = {}
    for root in roots:
        # A skill or an input stays read-only even if it holds the workspace.
        sealed = not root.writable and root not in workspace
        entries = _expand(root, {} if sealed else surveyed.access, *private)
        plan |= {entry.target: entry for entry in entries}
    for overlay in surveyed.overlays:
        path = Path(overlay.target)
        showing = [
            root
            for root in roots
            if (root.writable or root in workspace) and path.is_relative_to(root.source)
        ]
        for target in [_target(path, root) for root in showing] or [overlay.target]:
            plan[target] = Mount(overlay.source, target, overlay.writable)
    return sorted(plan.values(), key=_outermost_first)


def plan_system_folder(folder: Path) -> list[Mount]:
    """A read-only folder of the host at its own path, less any of skillkit's files in it."""
    entries = _expand(Mount(folder, str(folder)), {}, private_folders(), private_files())
    return sorted(entries, key=_outermost_first)


def _outermost_first(entry: Mount) -> list[str]:
    return entry.target.split("/")


def _target(path: Path, root: Mount) -> str:
    return str(PurePosixPath(root.target, path.relative_to(root.source)))


def _expand(
    root: Mount, access: Mapping[Path, bool], own_folders: set[Path], own_files: set[Path]
) -> Iterator[Mount]:
    """`root`, then the paths inside it that have other access or are skillkit's own."""
    rules = {path: allowed for path, allowed in access.items() if root.source in path.parents}
    rules[root.source] = root.writable

    def writable(path: Path) -> bool:
        return next(rules[place] for place in (path, *path.parents) if place in rules)

    private = {path for path in own_folders | own_files if root.source in path.parents}
    for folder in private & own_folders:
        if writable(folder):
            own_folder(folder)  # Or a command could, and choose where skillkit sends its keys.
    hidden = {path for path in private if path.exists()}
    # A mount point cannot be renamed, so no command can move the tokens out for the next run.
    pinned = {parent for path in hidden for parent in path.parents if root.source in parent.parents}
    for path in rules.keys() | pinned | hidden:
        if not hidden.isdisjoint(path.parents):
            continue
        if path not in hidden:
            yield Mount(path, _target(path, root), writable(path))
        elif path.is_dir():
            # Not a tmpfs, which podman fills with what it covers, even through its Docker API.
            yield Mount(own_folder(config.cache_dir().resolve() / "empty"), _target(path, root))
        else:
            yield Mount(Path(os.devnull), _target(path, root))


def own_folder(folder: Path) -> Path:
    """Make one of skillkit's own folders, if it is not there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SandboxError(
            f"cannot make {folder} for the sandbox: {error.strerror}",
            hint="Set SKILLKIT_HOME to a folder that you can write to.",
        ) from error
    return folder
