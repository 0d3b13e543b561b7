"""Check that a running sandbox's commands do not tamper with a second one as it starts."""

import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox.guarded import writable_roots
from skillkit.sandbox.mounts.plan import plan_mounts
from skillkit.sandbox.mounts.survey import SurveyedSpec
from skillkit.sandbox.workspace import private_folders


@contextmanager
def detecting_tampering(spec: SurveyedSpec, program: str) -> Iterator[None]:
    """Raise if commands can replace `program`, or if a mount's source changes during the block.

    A command that swapped a folder for a link in mid start would get any of the host's files.
    """
    roots = writable_roots(spec)
    found = shutil.which(program)
    if found and any(map(Path(found).parent.resolve().is_relative_to, roots)):
        raise SandboxError(
            f"will not run {found}, because commands can change it",
            hint="Remove it, or take its folder off PATH.",
        )
    ways = {way for mount in plan_mounts(spec) for way in (mount.source, *mount.source.parents)}
    inside = {way for way in ways if any(root in way.parents for root in roots)}
    hidden = private_folders() & inside  # Commands cannot reach these, and skillkit writes there.
    movable = sorted(way for way in inside if not any(map(way.is_relative_to, hidden)))
    before = {path: _change_time(path) for path in movable}
    yield
    # Renaming a file sets its change time. Each folder vouches for the paths checked before it.
    for path in reversed(movable):
        if before[path] is None or before[path] != _change_time(path):
            raise SandboxError(
                f"{str(path)!r} changed while the sandbox started, so nothing was run",
                hint="Try again.",
            )


def _change_time(path: Path) -> tuple[int, int] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return None if stat.S_ISLNK(status.st_mode) else (status.st_ino, status.st_ctime_ns)
