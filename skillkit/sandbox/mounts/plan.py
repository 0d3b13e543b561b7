"""Plan the container's mounts, whichever backend makes them."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from skillkit import config
from skillkit.sandbox.layout import ensure_folder, locate, working_folder, writable_mounts
from skillkit.sandbox.mounts.survey import survey
from skillkit.sandbox.protocol import WORKSPACE, Mount, SandboxSpec
from skillkit.sandbox.workspace import private_files, private_folders


def plan_mounts(spec: SandboxSpec) -> list[Mount]:
    """Return every mount of the user's files, each folder before those inside it.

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
    """Return mounts that show a host folder read-only, with skillkit's private files masked."""
    entries = _expand(Mount(folder, str(folder)), {}, private_folders(), private_files())
    return sorted(entries, key=_outermost_first)


def _outermost_first(entry: Mount) -> list[str]:
    return entry.target.split("/")


def _target(path: Path, root: Mount) -> str:
    return str(PurePosixPath(root.target, path.relative_to(root.source)))


def _expand(
    root: Mount, access: Mapping[Path, bool], own_folders: set[Path], own_files: set[Path]
) -> Iterator[Mount]:
    """Yield `root`, and a mount for each path in it that has other access or must be masked."""
    rules = {path: allowed for path, allowed in access.items() if root.source in path.parents}
    rules[root.source] = root.writable

    def writable(path: Path) -> bool:
        return next(rules[place] for place in (path, *path.parents) if place in rules)

    private = {path for path in own_folders | own_files if root.source in path.parents}
    for folder in private & own_folders:
        if writable(folder):
            ensure_folder(folder)  # Or a command could, and choose where skillkit sends its keys.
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
            yield Mount(ensure_folder(config.cache_dir().resolve() / "empty"), _target(path, root))
        else:
            yield Mount(Path(os.devnull), _target(path, root))
