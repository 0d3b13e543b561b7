"""The bubblewrap backend: the host's /usr in new namespaces, and nothing of the user's."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox import advice
from skillkit.sandbox.connection import SUPERVISOR_ARGUMENTS, Launch
from skillkit.sandbox.interface import WORKSPACE, Mount, SandboxSpec
from skillkit.sandbox.interpreter import Interpreter, choose_interpreter
from skillkit.sandbox.workspace import private_files, private_folders

HOME = "/home/agent"
PYTHON_LINKS = "/opt/skillkit/bin"
SCRATCH_SIZES = {"/tmp": 1 << 30, HOME: 512 << 20, "/dev/shm": 256 << 20}

ENVIRONMENT = {
    "PATH": f"{PYTHON_LINKS}:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin",
    "HOME": HOME,
    "USER": "agent",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
}

ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--as-pid-1", "--new-session", "--die-with-parent"),
)

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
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
        for mount in (Mount(spec.workspace, WORKSPACE, writable=True), *spec.mounts):
            argv += _bind(mount)
        for folder in ("/", "/dev", "/proc"):  # For root, /proc/sys would be the host's to change.
            argv += ["--remount-ro", folder]
        yield Launch(
            backend="bubblewrap",
            argv=[*argv, "--chdir", WORKSPACE, str(python.executable), *SUPERVISOR_ARGUMENTS],
            env=ENVIRONMENT,  # Not --clearenv, which leaves the old one readable in /proc.
            pass_fds=list(settings),
            advise=advice.how_to_start,
        )


def _find_program() -> str:
    if sys.platform != "linux":
        raise SandboxError(
            "the sandbox needs bubblewrap, which runs only on Linux",
            hint=f"Run skillkit in a Linux virtual machine. {advice.UNCONFINED}",
        )
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxError(
            "the sandbox needs bubblewrap, which is not installed", hint=advice.how_to_install()
        )
    return program


def _system() -> Iterator[str]:
    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            yield from ("--symlink", str(folder.readlink()), str(folder))
        elif folder.is_dir():
            yield from _bind(Mount(folder, str(folder)))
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


def _bind(mount: Mount) -> Iterator[str]:
    """Mount a file or folder, and cover whatever it holds of skillkit's own."""
    source = mount.source.resolve()
    bind = "--bind" if mount.writable else "--ro-bind"
    yield from (bind, str(source), mount.target)

    hidden = _private_within(source, create=mount.writable)
    # A mount point cannot be renamed, so no command can move the tokens out for the next run.
    for parent in sorted({parent for path in hidden for parent in path.parents[:-1]}):
        yield from (bind, str(source / parent), f"{mount.target}/{parent}")
    for path in hidden:
        target = f"{mount.target}/{path}"
        if (source / path).is_dir():
            yield from ("--tmpfs", target, "--remount-ro", target)
        else:
            yield from ("--ro-bind", os.devnull, target)


def _private_within(source: Path, *, create: bool) -> list[Path]:
    """The outermost private paths below `source`, relative to it."""
    folders = [folder for folder in private_folders() if source in folder.parents]
    if create:  # Or else a command could make one, and choose where skillkit sends its keys.
        for folder in folders:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise SandboxError(
                    f"cannot hide {folder} from the sandbox: {error.strerror}",
                    hint="Choose another folder with --workspace.",
                ) from error
    found = {p for p in (*folders, *private_files()) if source in p.parents and p.exists()}
    return sorted(path.relative_to(source) for path in found if found.isdisjoint(path.parents))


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
