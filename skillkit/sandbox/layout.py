"""The container's file system, whichever backend builds it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from skillkit import config
from skillkit.errors import SandboxError
from skillkit.sandbox.guarded import guarded_within
from skillkit.sandbox.interface import WORKSPACE, Mount, SandboxSpec
from skillkit.sandbox.workspace import private_files, private_folders

HOME = "/home/agent"
SCRATCH_SIZES = {"/tmp": 1 << 30, HOME: 512 << 20, "/dev/shm": 256 << 20}
ENVIRONMENT = {"HOME": HOME, "USER": "agent", "LANG": "C.UTF-8", "TERM": "dumb"}
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
RESERVED = (*SYSTEM_FOLDERS, "/etc", "/proc", "/sys", "/dev", "/skills", "/opt/skillkit")


def working_folder(spec: SandboxSpec) -> str:
    """Return the folder in the container where commands start."""
    return WORKSPACE


def writable_folders(workspace: Path, paths: Iterable[Path]) -> list[Path]:
    """Return the real path of each `--writable` folder. A relative one starts at the workspace."""
    return list(dict.fromkeys(Path(os.path.realpath(workspace / path)) for path in paths))


def read_only_mount(path: Path) -> Mount:
    """Return a mount that shows a file or folder of the host at its own path."""
    source = path.resolve()
    return Mount(source, str(source))


def plan_mounts(spec: SandboxSpec) -> list[Mount]:
    """All that the container sees of the user's files, each folder before those inside it.

    Access belongs to the host's path, so a folder that is mounted twice is guarded in both places.
    """
    workspace = Mount(spec.workspace.resolve(), WORKSPACE, spec.mode == "workspace-write")
    given = [Mount(mount.source.resolve(), mount.target, mount.writable) for mount in spec.mounts]
    named = [_writable_folder(path, [workspace, *given]) for path in spec.writable]
    roots = [workspace, *given, *named]

    found = (path for root in roots if root.writable for path in guarded_within(root.source))
    guarded = [path.resolve() for path in found if os.access(path, os.F_OK)]
    guarded += [mount.source for mount in given if mount.target.startswith("/skills/")]
    access = dict.fromkeys(guarded, False)
    access |= {mount.source: mount.writable for mount in (workspace, *named)}

    private = private_folders(), private_files()
    plan: dict[str, Mount] = {}
    for root in roots:
        # A skill or an input stays read-only even if it holds the workspace.
        sealed = root in given and not root.writable
        entries = _expand(root, {} if sealed else access, *private)
        plan |= {entry.target: entry for entry in entries}
    return sorted(plan.values(), key=_outermost_first)


def plan_system_folder(folder: Path) -> list[Mount]:
    """A read-only folder of the host at its own path, less any of skillkit's files in it."""
    entries = _expand(Mount(folder, str(folder)), {}, private_folders(), private_files())
    return sorted(entries, key=_outermost_first)


def _outermost_first(entry: Mount) -> list[str]:
    return entry.target.split("/")


def _expand(
    root: Mount, access: Mapping[Path, bool], own_folders: set[Path], own_files: set[Path]
) -> Iterator[Mount]:
    """`root`, then the paths inside it that have other access or are skillkit's own."""
    rules = {path: allowed for path, allowed in access.items() if root.source in path.parents}
    rules[root.source] = root.writable or (
        root.target == WORKSPACE and access.get(root.source, False)
    )

    def writable(path: Path) -> bool:
        return next(rules[place] for place in (path, *path.parents) if place in rules)

    def target(path: Path) -> str:
        return str(PurePosixPath(root.target, path.relative_to(root.source)))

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
            yield Mount(path, target(path), writable(path))
        elif path.is_dir():
            # Not a tmpfs, which podman fills with what it covers, even through its Docker API.
            yield Mount(own_folder(config.cache_dir().resolve() / "empty"), target(path))
        else:
            yield Mount(Path(os.devnull), target(path))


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


def _writable_folder(path: Path, mounts: list[Mount]) -> Mount:
    folder = Path(os.path.realpath(path))
    taken = [*RESERVED, *(mount.target for mount in mounts)]
    if not folder.is_dir():
        cause, hint = "it is not a folder", "Create the folder first."
    elif any(folder.is_relative_to(private) for private in private_folders()):
        cause, hint = "skillkit keeps its own files there", "Choose another folder."
    elif any(Path(place).is_relative_to(folder) for place in (*taken, *SCRATCH_SIZES)) or (
        any(folder.is_relative_to(place) for place in taken if place != WORKSPACE)
    ):
        cause, hint = "the container uses that path itself", "Choose another folder."
    else:
        return Mount(folder, str(folder), writable=True)
    raise SandboxError(f"cannot make {path} writable: {cause}", hint=hint)
