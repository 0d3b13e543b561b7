"""Keep the chosen parts of /etc and /var as a copy in the cache, and renew it when they change.

A copy takes one mount, where the host's own files would take hundreds. It also cannot come to hold
a secret that is written to the host's file later.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from skillkit import config
from skillkit.errors import SandboxError
from skillkit.files import locked, real_path
from skillkit.sandbox.host.files import change_time, folders_above
from skillkit.sandbox.layout import HOME

if TYPE_CHECKING:
    from skillkit.sandbox.system.scan import SystemFiles

MANIFEST = "manifest.json"
CHROME_WRAPPER = "/etc/skillkit/chrome"
# Codex runs commands in the account's shell, and models write them for bash.
_SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
OWN_FILES = {
    "/etc/passwd": (
        f"agent:x:1000:1000:Agent:{HOME}:{_SHELL}\nnobody:x:65534:65534::/:/bin/false\n"
    ),
    "/etc/group": "agent:x:1000:\nnogroup:x:65534:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "/etc/gitconfig": "[user]\nname = Agent\nemail = agent@sandbox.invalid\n",
    "/etc/profile": "",  # The system's would reset PATH in a login shell.
    # Chrome's own sandbox needs the namespaces that this one forbids, and it stops without them.
    CHROME_WRAPPER: (
        '#!/bin/sh\nPATH=${PATH#*"${0%/*}":}\nexec "${0##*/}" --no-sandbox --log-level=3 "$@"\n'
    ),
}
OWN_LINKS = {"/var/tmp": "../tmp", "/etc/mtab": "../proc/self/mounts"}


@dataclass(frozen=True)
class SystemSnapshot:
    folder: Path
    """This holds the container's `etc` and `var`, and an `empty` folder."""
    mounted: list[Path]
    """These host folders are mounted at their own paths."""
    hidden: list[Path]
    """These paths are masked inside the mounted folders."""

    def without_conflicts(self, targets: Collection[Path]) -> "SystemSnapshot":
        """Leave out each folder that a user's mount replaces, or that hides the way to one."""
        blocked = [path for path in self.hidden if any(t.is_relative_to(path) for t in targets)]
        mounted = [
            folder
            for folder in self.mounted
            if not any(map(folder.is_relative_to, targets))
            and not any(path.is_relative_to(folder) for path in blocked)
        ]
        hidden = [path for path in self.hidden if any(map(path.is_relative_to, mounted))]
        return SystemSnapshot(self.folder, mounted, hidden)


def cache_folder() -> Path:
    return real_path(Path(os.environ.get("SKILLKIT_SYSTEM_CACHE") or config.cache_dir() / "system"))


@contextmanager
def open_snapshot(root: Path = Path("/")) -> Iterator[SystemSnapshot]:
    """Provide a current snapshot of the system at `root`, which stays until the block ends."""
    with ExitStack() as stack:
        try:
            snapshot = _find_or_make(cache_folder(), root, stack)
        except OSError:  # A home that is read-only or full costs a scan, not the run.
            try:
                spare = stack.enter_context(tempfile.TemporaryDirectory(prefix="skillkit-"))
                snapshot = _find_or_make(Path(spare), root, stack)
            except OSError as error:
                raise SandboxError(
                    f"cannot write the sandbox's /etc to {cache_folder()}: {error.strerror}",
                    hint="Free some space, or set SKILLKIT_HOME to a folder that you can write to.",
                ) from error
        yield snapshot


def _find_or_make(cache: Path, root: Path, stack: ExitStack) -> SystemSnapshot:
    if snapshot := _find(cache, root, stack):
        return snapshot
    with locked(cache / "lock"):  # Of runs that start together, one scans.
        if snapshot := _find(cache, root, stack):
            return snapshot
        for folder in cache.glob("snapshot-*"):
            _remove_unless_used(folder)
        return _make(Path(tempfile.mkdtemp(prefix="snapshot-", dir=cache)), root, stack)


def _find(cache: Path, root: Path, stack: ExitStack) -> SystemSnapshot | None:
    for path in cache.glob(f"snapshot-*/{MANIFEST}"):
        with suppress(OSError, ValueError, LookupError, TypeError), ExitStack() as attempt:
            file = attempt.enter_context(path.open())
            _mark_in_use(file)
            manifest = json.load(file)
            if (
                path.exists()  # It may have been removed while this waited for the lock.
                and manifest["origin"] == _origin(root)
                and all(change_time(name) == seen for name, seen in manifest["stamps"])
            ):
                snapshot = _snapshot(path.parent, manifest["mounted"], manifest["hidden"])
                stack.push(attempt.pop_all())
                return snapshot
    return None


def _make(folder: Path, root: Path, stack: ExitStack) -> SystemSnapshot:
    from skillkit.sandbox.system.scan import scan  # Most starts do not need it.

    chosen = scan(root)
    _write_tree(folder, chosen)
    # The manifest comes last, so a run that is killed leaves nothing that looks complete.
    file = stack.enter_context((folder / MANIFEST).open("w+"))
    _mark_in_use(file)
    manifest = {
        "origin": _origin(root),
        "stamps": list(chosen.stamps.items()),
        "mounted": chosen.mounted,
        "hidden": chosen.hidden,
    }
    print(json.dumps(manifest), file=file, flush=True)
    return _snapshot(folder, chosen.mounted, chosen.hidden)


def _snapshot(folder: Path, mounted: list[str], hidden: list[str]) -> SystemSnapshot:
    return SystemSnapshot(folder, list(map(Path, mounted)), list(map(Path, hidden)))


def _origin(root: Path) -> str:
    """Name the system and the code that scanned it, since another release has other rules."""
    return f"{root} {sorted(map(change_time, Path(__file__).parent.glob('*.py')))}"


def _write_tree(top: Path, chosen: "SystemFiles") -> None:
    files = chosen.files | {
        path: (text.encode(), 0o755 if text.startswith("#!") else 0o644)
        for path, text in OWN_FILES.items()
    }
    links = {path: to for path, to in chosen.links.items() if path not in files} | OWN_LINKS
    folders = {*chosen.folders, "/empty"}
    for folder in ("", *sorted(folders | folders_above([*folders, *files, *links]))):
        Path(f"{top}{folder}").mkdir(exist_ok=True)
        Path(f"{top}{folder}").chmod(0o755)
    for path in files.keys() - links.keys():
        content, mode = files[path]
        file = Path(f"{top}{path}")
        file.write_bytes(content)
        file.chmod(mode | 0o400)
    for path, target in links.items():
        Path(f"{top}{path}").symlink_to(target)


def _mark_in_use(manifest: IO[str]) -> None:
    """Take a shared lock, which keeps the snapshot from removal until the file is closed."""
    import fcntl  # Windows has none.

    fcntl.flock(manifest, fcntl.LOCK_SH)


def _remove_unless_used(folder: Path) -> None:
    with suppress(OSError), locked(folder / MANIFEST, wait=False):
        (folder / MANIFEST).unlink()
        shutil.rmtree(folder)
