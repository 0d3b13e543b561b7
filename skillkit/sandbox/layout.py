"""Lay out the container's file system, and say which host paths keep their names in it."""

import os
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox.protocol import WORKSPACE, Mount, SandboxSpec
from skillkit.sandbox.workspace import is_private, private_files, writable_folders

HOME = "/home/agent"
ENVIRONMENT = {"HOME": HOME, "USER": "agent", "LANG": "C.UTF-8", "TERM": "dumb"}
SCRATCH_SIZES = {"/tmp": 1 << 30, HOME: 512 << 20, "/dev/shm": 256 << 20}
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
RESERVED = (
    *SYSTEM_FOLDERS,
    *("/etc", "/proc", "/sys", "/dev", "/var/tmp", "/skills", "/opt/skillkit", WORKSPACE),
)
# People keep projects here, and no system keeps programs.
FOR_PROJECTS = ("/usr/src", "/usr/local/src", "/usr/home")

_ANOTHER = "Choose another folder."


def working_folder(spec: SandboxSpec) -> str:
    """Return where commands start: the workspace's host path if it is free, or else /workspace."""
    workspace = spec.workspace.resolve()
    return str(workspace) if spec.host_paths and is_mountable(workspace, spec) else WORKSPACE


def locate(path: str, *, start: str) -> str:
    """Rewrite a path under /workspace to lie under `start`. Return any other path unchanged."""
    inside = f"{path}/".startswith(f"{WORKSPACE}/")
    return start + path.removeprefix(WORKSPACE) if inside else path


def is_mountable(path: Path, spec: SandboxSpec | None = None) -> bool:
    """Return whether `path` can be mounted at its own path without covering something."""
    mounts = spec.mounts if spec else ()
    targets = [mount.target for mount in mounts if mount.target != str(mount.source)]
    closed = targets if any(map(path.is_relative_to, FOR_PROJECTS)) else [*RESERVED, *targets]
    folder = f"{str(path).rstrip('/')}/"
    return not (
        any(f"{place}/".startswith(folder) for place in (*RESERVED, *SCRATCH_SIZES, *targets))
        or any(folder.startswith(f"{place}/") for place in closed)
    )


def writable_mounts(spec: SandboxSpec) -> list[Mount]:
    """Return a mount for each `--writable` folder. Raise `SandboxError` if one cannot be."""
    workspace = spec.workspace.resolve()
    return [_writable_mount(path, workspace, spec) for path in spec.writable]


def _writable_mount(path: Path, workspace: Path, spec: SandboxSpec) -> Mount:
    [folder] = writable_folders(workspace, [path])
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises if it may not look.
        cause, hint = f"{folder} is not a folder", "Create the folder first."
        if os.path.isfile(folder):  # noqa: PTH113
            hint = "Name the folder that holds it."
            if folder.name == ".git":
                hint = "It is a file in a worktree or a submodule. To commit, use --allow-commits."
        elif not path.is_absolute():
            hint = f"A relative path starts at the workspace. {hint}"
            if os.path.isdir(path):  # noqa: PTH112
                hint = f"A relative path starts at the workspace. Did you mean {path.resolve()}?"
    elif is_private(folder) and not (is_private(workspace) and folder.is_relative_to(workspace)):
        cause, hint = "skillkit keeps its own files there", _ANOTHER
    elif is_mountable(folder, spec):
        return Mount(folder, str(folder), writable=True)
    elif folder.is_relative_to(workspace):
        return Mount(folder, str(WORKSPACE / folder.relative_to(workspace)), writable=True)
    else:
        cause, hint = "the container uses that path itself", _ANOTHER
    raise SandboxError(f"cannot make {path} writable: {cause}", hint=hint)


def read_only_mount(path: Path) -> Mount:
    """Return a mount that shows a file or folder of the host at its real path.

    If it holds the workspace or skillkit's own folders, those keep their own access.
    """
    source = Path(os.path.realpath(path))
    if not (os.path.isdir(source) or os.path.isfile(source)):  # noqa: PTH112, PTH113
        cause, hint = f"{source} is not a file or a folder", "Check the path."
    elif is_private(source) or source in private_files():
        cause, hint = "skillkit keeps its own files there", _ANOTHER
    elif not (
        is_mountable(source) or Path("/etc") in source.parents
    ):  # For settings that you edited.
        cause, hint = "the container uses that path itself", _ANOTHER
    else:
        return Mount(source, str(source))
    raise SandboxError(f"cannot mount {path}: {cause}", hint=hint)


def ensure_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SandboxError(
            f"cannot make {folder} for the sandbox: {error.strerror}",
            hint="Set SKILLKIT_HOME to a folder that you can write to.",
        ) from error
    return folder
