"""The bubblewrap backend: the host's /usr in new namespaces, and nothing of the user's."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox import advice, layout, limits
from skillkit.sandbox.connection import SUPERVISOR_ARGUMENTS, Launch
from skillkit.sandbox.interface import WORKSPACE, Mount, SandboxSpec
from skillkit.sandbox.interpreter import Interpreter, choose_interpreter
from skillkit.sandbox.layout import HOME, SCRATCH_SIZES, SYSTEM_FOLDERS

PYTHON_LINKS = "/opt/skillkit/bin"
PATH = f"{PYTHON_LINKS}:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--as-pid-1", "--new-session", "--die-with-parent"),
)

SHARED_SETTINGS = ("alternatives", "fonts", "ld.so.cache", "mime.types", "os-release")
OWN_SETTINGS = {
    "passwd": f"agent:x:1000:1000:Agent:{HOME}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "agent:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "gitconfig": "[user]\nname = Agent\nemail = agent@sandbox.invalid\n",
}


@contextmanager
def prepare(spec: SandboxSpec, python: Interpreter | None = None) -> Iterator[Launch]:
    program = _find_program()
    python = python or choose_interpreter()
    with ExitStack() as stack:
        settings = {stack.enter_context(_pipe(text)): name for name, text in OWN_SETTINGS.items()}
        argv = [program, *ISOLATION, *_system(), *_scratch(program), *_python(python)]
        for descriptor, name in settings.items():
            argv += ["--file", str(descriptor), f"/etc/{name}"]
        for mount in layout.plan_mounts(spec):
            argv += _bind(mount)
        for folder in ("/", "/dev", "/proc"):  # For root, /proc/sys would be the host's to change.
            argv += ["--remount-ro", folder]
        yield Launch(
            backend="bubblewrap",
            argv=[*argv, "--chdir", WORKSPACE, str(python.executable), *SUPERVISOR_ARGUMENTS],
            # Not --clearenv, which leaves the old one readable in /proc.
            env={**layout.ENVIRONMENT, "PATH": PATH},
            rlimits=limits.rlimits(spec.limits, limits.in_namespaces()),
            pass_fds=list(settings),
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


def _system() -> Iterator[str]:
    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            yield from ("--symlink", str(folder.readlink()), str(folder))
        elif folder.is_dir():
            for mount in layout.plan_system_folder(folder):
                yield from _bind(mount)
    for name in SHARED_SETTINGS:
        yield from ("--ro-bind-try", f"/etc/{name}", f"/etc/{name}")
    yield from ("--proc", "/proc", "--dev", "/dev", "--symlink", "/tmp", "/var/tmp")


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


def _python(python: Interpreter) -> Iterator[str]:
    for path in python.needs:
        yield from ("--ro-bind-try", str(path), str(path))
    for name in ("python", "python3"):
        yield from ("--symlink", str(python.executable), f"{PYTHON_LINKS}/{name}")


def _bind(mount: Mount) -> tuple[str, ...]:
    return ("--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target)


@contextmanager
def _pipe(text: str) -> Iterator[int]:
    """A descriptor from which bubblewrap can read a short text."""
    read, write = os.pipe()
    os.write(write, text.encode())
    os.close(write)
    try:
        yield read
    finally:
        os.close(read)
