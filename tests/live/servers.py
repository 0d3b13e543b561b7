"""Programs from conda-forge, run as servers on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager

import httpx

from tests.live.cache import cached
from tests.support import needs

START_SECONDS = 60


def installed(package, version, program):
    def install(prefix):
        create = [needs.program("micromamba"), "create", "--yes", "--quiet", "--prefix", prefix]
        subprocess.run([*create, "-c", "conda-forge", f"{package}={version}=cpu*"], check=True)

    return cached(f"{package}-{version}", install) / "bin" / program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, *, env, log, ready_url):
    with (
        log.open("wb") as sink,
        subprocess.Popen(command, env=env, stdout=sink, stderr=sink) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(ready_url):
                assert server.poll() is None, f"{command[0]} stopped:\n{log.read_text()}"
                assert time.monotonic() < deadline, f"{command[0]} is silent:\n{log.read_text()}"
                time.sleep(0.1)
            yield
        finally:
            server.terminate()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
