"""Other vendors' programs, installed at pinned versions and run where there is only loopback."""

import asyncio
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress

import platformdirs
from anyio.from_thread import start_blocking_portal
from filelock import FileLock

from tests.support import needs
from tests.support.command import CHECKOUT

CACHE = platformdirs.user_cache_path("skillkit-tests")
NODE = CACHE / "skills@1.7.4"
PACKAGES = {
    "skills": "skills@1.7.4",
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "apm": "apm-cli@0.35.0",
}
QUIET = {
    "DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
}

# Carries ports of the new network's loopback to Unix sockets, and runs a command meanwhile.
_INSIDE = """
import contextlib, pathlib, subprocess, sys
from tests.support.agents import relay
with contextlib.ExitStack() as stack:
    for path in pathlib.Path(sys.argv[1]).iterdir():
        stack.enter_context(relay(int(path.name), str(path)))
    sys.exit(subprocess.call(sys.argv[3:], cwd=sys.argv[2]))
"""


def installed(program):
    """Return the folder that has `program`, after installing it if need be."""
    package = PACKAGES[program]
    prefix = CACHE / package.rpartition("/")[2]
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{NODE}.lock"):
        if not (prefix / "bin" / program).exists():
            (_pip_install if program == "apm" else _npm_install)(package, prefix)
    return prefix / "bin"


def python_with(package):
    """Return the Python of an environment that has `package`, after installing it if need be."""
    prefix = CACHE / package
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "installed").exists():
            _pip_install(package, prefix)
            (prefix / "installed").touch()
    return prefix / "bin/python"


def _pip_install(package, prefix):
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    subprocess.run([prefix / "bin/pip", "install", "-q", package.replace("@", "==")], check=True)


def _npm_install(package, prefix):
    node = NODE / "bin/node"
    if not node.exists():  # They need Node 22, which Debian may not have.
        create = [needs.program("micromamba"), "create", "--quiet", "--yes", "--prefix", NODE]
        subprocess.run([*create, "--channel", "conda-forge", "nodejs>=22.20"], check=True)
    install = [node, NODE / "bin/npm", "install", "--global", "--prefix", prefix]
    subprocess.run([*install, "--ignore-scripts", "--no-audit", package], check=True)
    if "claude-code" in package:  # This puts its native program in place.
        script = prefix / "lib/node_modules/@anthropic-ai/claude-code/install.cjs"
        subprocess.run([*_isolated(), node, script], check=True)


def _isolated(*, nesting=False):
    bwrap = [needs.program("bwrap"), "--dev-bind", "/", "/", "--die-with-parent"]
    # Under the /proc that bubblewrap mounts, no sandbox can mount its own.
    return [*bwrap, "--unshare-net", *([] if nesting else ["--unshare-pid", "--proc", "/proc"])]


@contextmanager
def relay(listen, target, *, tls=None):
    """Pass each connection to `listen` on to `target`. Each is a Unix socket's path or a port."""

    async def copy(reader, writer):
        with suppress(OSError), closing(writer):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()

    async def connect(reader, writer):
        upstream = await (
            asyncio.open_connection("127.0.0.1", target)
            if isinstance(target, int)
            else asyncio.open_unix_connection(target)
        )
        await asyncio.gather(copy(reader, upstream[1]), copy(upstream[0], writer))

    async def start():
        if isinstance(listen, int):
            return await asyncio.start_server(connect, "127.0.0.1", listen, ssl=tls)
        return await asyncio.start_unix_server(connect, listen, ssl=tls)

    with start_blocking_portal() as portal:
        server = portal.call(start)
        try:
            yield
        finally:
            portal.call(server.close)


def run_isolated(program, *arguments, port, home, cwd, env=None, tls=None, also=(), nesting=False):
    """Run a vendor's program with its own `home`, where it can reach only our loopback's `port`.

    With the server context `tls`, the program finds HTTPS on that port. `also` has more ports.
    `nesting` lets it start a sandbox of its own.
    """
    folders = [installed(program)] if program in PACKAGES else []
    path = os.pathsep.join(map(str, [*folders, NODE / "bin", os.defpath]))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        stack.enter_context(relay(f"{folder}/{port}", port, tls=tls))
        for other in also:
            stack.enter_context(relay(f"{folder}/{other}", other))
        inside = [sys.executable, "-c", _INSIDE, folder, cwd]
        return subprocess.run(
            [*_isolated(nesting=nesting), *inside, program, *arguments],
            cwd=CHECKOUT,
            env={"PATH": path, "HOME": str(home), "LANG": "C.UTF-8", **QUIET, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=240,
            check=False,
        )
