"""The bubblewrap backend: the host's programs in new namespaces, and none of its secrets."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox import advice, layout, limits
from skillkit.sandbox.connection import SUPERVISOR_ARGUMENTS, Launch
from skillkit.sandbox.interface import Mount, SandboxSpec
from skillkit.sandbox.interpreter import Interpreter, choose_interpreter
from skillkit.sandbox.layout import SCRATCH_SIZES, SYSTEM_FOLDERS
from skillkit.sandbox.programs import plan_programs
from skillkit.sandbox.system.snapshot import SystemSnapshot, open_snapshot
from skillkit.sandbox.workspace import private_files, private_folders

ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--as-pid-1", "--new-session", "--die-with-parent"),
)


@contextmanager
def prepare(
    spec: SandboxSpec, python: Interpreter | None = None, root: Path = Path("/")
) -> Iterator[Launch]:
    """Plan a container whose supervisor runs on `python`, with the /etc and /var under `root`."""
    program = _find_program()
    python = python or choose_interpreter()
    given = layout.plan_mounts(spec)
    with open_snapshot(root) as whole:
        snapshot = whole.making_way_for([Path(mount.target) for mount in given])
        programs = plan_programs(spec, python, snapshot.mounted)
        shown = [*_system_folders(snapshot, root), *programs.mounts]
        # An interpreter may lie in the user's folders or hold them, so the outer one comes first.
        mounts = [*_hiding_own_files(shown), *_covers(snapshot, root), *given]
        mounts.sort(key=lambda mount: mount.target.split("/"))
        places = [Path(place) for place in (*programs.links, *(one.target for one in mounts))]

        argv = [program, *ISOLATION, *_system_links(), "--proc", "/proc", "--dev", "/dev"]
        argv += _scratch(program)
        for name in ("etc", "var"):
            argv += _copied(snapshot.folder / name, Path("/", name), places)
        for link, target in programs.links.items():
            argv += ["--symlink", target, link]
        for mount in mounts:
            argv += _bind(mount)
        for folder in ("/", "/dev", "/proc"):  # For root, /proc/sys would be the host's to change.
            argv += ["--remount-ro", folder]
        argv += ["--chdir", layout.working_folder(spec)]
        yield Launch(
            backend="bubblewrap",
            argv=[*argv, str(python.executable), *SUPERVISOR_ARGUMENTS],
            # Not --clearenv, which leaves the old one readable in /proc.
            env={**layout.ENVIRONMENT, "PATH": os.pathsep.join(programs.path)},
            rlimits=limits.rlimits(spec.limits, limits.in_namespaces()),
            advise=advice.how_to_start,
        )


def _find_program() -> str:
    if sys.platform != "linux":
        raise SandboxError(
            "bubblewrap runs only on Linux",
            hint="Use --sandbox podman or --sandbox docker.",
        )
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxError("bubblewrap is not installed", hint=advice.how_to_install("bubblewrap"))
    return program


def _system_links() -> Iterator[str]:
    for folder in filter(Path.is_symlink, map(Path, SYSTEM_FOLDERS)):
        yield from ("--symlink", str(folder.readlink()), str(folder))


def _system_folders(snapshot: SystemSnapshot, root: Path) -> Iterator[Mount]:
    sources = {folder: Path(folder) for folder in SYSTEM_FOLDERS}
    sources |= {str(folder): root / folder.relative_to("/") for folder in snapshot.mounted}
    for target, source in sources.items():
        if source.is_dir() and not source.is_symlink():
            yield Mount(source, target)


def _hiding_own_files(mounts: Sequence[Mount]) -> Iterator[Mount]:
    """Yield read-only mounts, with a cover for any of skillkit's own files that lie in them."""
    holders = {folder for path in private_folders() | private_files() for folder in path.parents}
    for mount in mounts:
        if mount.source in holders:
            for entry in layout.plan_system_folder(mount.source):
                inside = entry.target.removeprefix(str(mount.source))
                yield Mount(entry.source, mount.target + inside)
        else:
            yield mount


def _covers(snapshot: SystemSnapshot, root: Path) -> Iterator[Mount]:
    for path in snapshot.hidden:
        is_folder = (root / path.relative_to("/")).is_dir()
        yield Mount(snapshot.folder / "empty" if is_folder else Path(os.devnull), str(path))


def _copied(source: Path, target: Path, places: Sequence[Path]) -> Iterator[str]:
    """Show a part of the snapshot, and leave room in it for what is to be mounted at `places`.

    No mount point can be made in a read-only mount, so a folder that needs one is shown in pieces.
    """
    if target in places:
        return
    inside = [place for place in places if place.is_relative_to(target)]
    if source.is_symlink():
        yield from ("--symlink", str(source.readlink()), str(target))
    elif source.is_dir() and not all((source / p.relative_to(target)).is_dir() for p in inside):
        for child in source.iterdir():
            yield from _copied(child, target / child.name, inside)
    else:
        yield from ("--ro-bind", str(source), str(target))


def _scratch(program: str) -> Iterator[str]:
    """Folders in memory, and the limits that an old bubblewrap (Ubuntu 22.04's) does not have."""
    try:
        usage = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
    except OSError as error:
        raise SandboxError(f"cannot run bubblewrap: {error}", hint="Install it again.") from error
    if b"--disable-userns" in usage:
        yield "--disable-userns"
    for folder, size in SCRATCH_SIZES.items():
        if b"--size" in usage:
            yield from ("--size", str(size))
        yield from ("--tmpfs", folder)


def _bind(mount: Mount) -> tuple[str, ...]:
    return ("--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target)
