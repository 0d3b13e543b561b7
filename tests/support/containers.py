"""Real containers for tests, with nothing downloaded.

A test that takes the `isolation` fixture runs once on bubblewrap and once on podman:

    async def test_it(isolation, tmp_path):
        spec = SandboxSpec(workspace=tmp_path, image=isolation.image)
        async with open_sandbox(spec, backend=isolation.backend) as sandbox: ...

`isolation.flags` is the same choice for `skillkit run`. A fixture of wider scope calls
`isolation_for(backend)`. The image has Python, bash, curl, git and the common file tools.
"""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import needs

PROGRAMS = """
    sh bash python3 curl git awk base64 basename cat chmod cp cut date dd df dirname env false find
    grep head id ln ls mkdir mkfifo mktemp mv printenv printf readlink rm rmdir sed seq setsid sleep
    sort stat tail tee test timeout touch tr true uname wc whoami xargs yes
"""
LIBRARIES = ("librt.so.1", "libpthread.so.0", "libdl.so.2")  # Claude Code links to these.
NOBODY = 65534
GIT_HELPERS = ("git", "git-remote-http", "git-remote-https")
LEFT_OUT = re.compile(r"/(test|config-3[^/]*|idlelib|tkinter|ensurepip|lib2to3)(/|$)")


class Isolation(NamedTuple):
    backend: str
    image: str | None = None

    @property
    def flags(self):
        return ["--sandbox", self.backend, *(["--image", self.image] if self.image else [])]


@pytest.fixture(params=["bubblewrap", "podman"])
def isolation(request):
    return isolation_for(request.param)


def isolation_for(backend):
    if backend == "podman":
        needs.program("podman")
        needs.program("runc")
        os.environ["CONTAINERS_CONF"] = str(Path(__file__).with_name("containers.conf"))
        return Isolation(backend, _image())
    if backend == "kubernetes":
        from tests.support.pods import cluster_for_sandboxes

        return Isolation(backend, cluster_for_sandboxes().image)
    if backend == "bubblewrap":
        needs.program("bwrap")
    return Isolation(backend)


def bubblewrap_as_nobody(ground, patch):
    """Have `nobody` start bubblewrap. That user must be able to enter `ground`."""
    if os.getuid():
        pytest.skip("the bubblewrap variant is unprivileged already")
    drop = f"{needs.program('setpriv')} --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    wrapper = ground / "bin/bwrap"
    wrapper.parent.mkdir(mode=0o755)
    wrapper.write_text(f'#!/bin/sh\nexec {drop} {needs.program("bwrap")} "$@"\n')
    wrapper.chmod(0o755)
    patch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
    patch.setattr(os, "getuid", lambda: NOBODY)
    return Isolation("bubblewrap")


@functools.cache
def _image():
    """Built once for each version of the host's programs, and kept in podman's store."""
    import fcntl

    programs = [
        Path(shutil.which(name, path="/usr/bin:/bin") or needs.unavailable(f"no /usr/bin/{name}"))
        for name in PROGRAMS.split()
    ]
    stamp = repr([(str(path), path.stat().st_mtime) for path in programs]) + repr(LIBRARIES)
    name = f"localhost/skillkit-tests:{hashlib.sha256(stamp.encode()).hexdigest()[:12]}"
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel test runs build it once.
        if subprocess.run(["podman", "image", "exists", name], check=False).returncode:
            with tempfile.NamedTemporaryFile(suffix=".tar") as file:
                _pack(programs, file.name)
                _output("podman", "import", "--change", "ENV PATH=/usr/bin:/bin", file.name, name)
    return name


def _pack(programs, destination):
    library = Path(_output("/usr/bin/python3", "-Ic", "import os; print(os.__file__)")).parent
    git_core = Path(_output("/usr/bin/git", "--exec-path"))
    binaries = [*programs, *(git_core / name for name in GIT_HELPERS)]
    linked = subprocess.run(
        ["ldd", *binaries, *library.glob("lib-dynload/*.so")], capture_output=True, check=False
    )
    shared = [*map(Path, re.findall(r"(/\S+) \(0x", linked.stdout.decode()))]
    libc = next(path for path in shared if path.name.startswith("libc.so"))
    shared += map(libc.with_name, LIBRARIES)
    modules = (path for path in library.rglob("*") if not LEFT_OUT.search(str(path)))
    data = [Path("/usr/share/git-core/templates"), *Path("/usr/lib/locale").glob("C.*/**/*")]
    added = set()
    with tarfile.open(destination, "w") as archive:

        def add(path):
            """Add a path with the folders and links that lead to it, and what it leads to."""
            if path in added or path == path.parent or not path.exists():
                return
            added.add(path)
            add(path.parent)
            real = path.parent.resolve() / path.name
            if real != path:
                add(real)
                return
            archive.add(path, recursive=False)
            if path.is_symlink():
                add(Path(os.path.normpath(path.parent / path.readlink())))

        for path in (Path("/bin/sh"), *binaries, *shared, *modules, *data):
            add(path)


def _output(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
