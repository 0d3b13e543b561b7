"""Run commands on the host, with all of the user's rights. This is the "none" backend."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from skillkit.errors import SandboxError
from skillkit.sandbox.backends import limits
from skillkit.sandbox.protocol import WORKSPACE, Mount, SandboxSpec
from skillkit.sandbox.transport.connection import SUPERVISOR_ARGUMENTS, LaunchPlan


@contextmanager
def prepare(spec: SandboxSpec) -> Iterator[LaunchPlan]:
    if spec.mode == "read-only":
        raise SandboxError(
            "nothing can keep the workspace read-only with --sandbox none",
            hint="Use another sandbox, or leave out --mode read-only.",
        )
    workspace = spec.workspace.resolve()
    in_place = [mount.target for mount in spec.mounts if mount.target == str(mount.source)]
    moved = [mount for mount in spec.mounts if mount.target not in in_place]
    with tempfile.TemporaryDirectory(prefix="skillkit-", ignore_cleanup_errors=True) as scratch:
        root = Path(scratch)

        def locate(path: str) -> str:
            inside = PurePosixPath(path)
            if inside.is_relative_to(WORKSPACE):
                return str(workspace / inside.relative_to(WORKSPACE))
            if not inside.is_absolute() or any(map(inside.is_relative_to, in_place)):
                return path
            return str(root / inside.relative_to("/"))

        for folder in ("home", "tmp"):
            (root / folder).mkdir()
        for mount in moved:
            _place_mount(mount, Path(locate(mount.target)))
        yield LaunchPlan(
            backend="none",
            argv=[sys.executable, *SUPERVISOR_ARGUMENTS, scratch],
            env={
                "PATH": os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)]),
                "HOME": str(root / "home"),
                "TMPDIR": str(root / "tmp"),
                "LANG": "C.UTF-8",
                "TERM": "dumb",
            },
            rlimits=limits.rlimits(spec.limits, limits.on_host()),
            cwd=workspace,
            locate=locate,
        )


def _place_mount(mount: Mount, place: Path) -> None:
    """Put a mount's files at `place`. A read-only one is copied, to keep the original safe."""
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        if mount.writable:
            place.symlink_to(mount.source.resolve())
        elif mount.source.is_dir():
            shutil.copytree(mount.source, place, symlinks=True)
        else:
            shutil.copy(mount.source, place)
    except OSError as error:
        raise SandboxError(f"cannot mount {mount.source} at {mount.target}: {error}") from error
