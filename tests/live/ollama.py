"""A private Ollama server, which shares nothing with one that the user may have."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.live.cache import cached
from tests.support import needs

VERSION = "0.24.0"
START_SECONDS = 60


@dataclass(frozen=True)
class Ollama:
    program: Path
    home: Path
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self):
        return {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "OLLAMA_HOST": self.url,
            "OLLAMA_NO_CLOUD": "1",
        }

    def create(self, name, modelfile, *options):
        path = self.home / "Modelfile"
        path.write_text(modelfile)
        self._run("create", name, "--file", path, *options)

    def weights(self, name):
        """The GGUF file that holds the model `name`."""
        lines = self._run("show", "--modelfile", name).splitlines()
        [source] = (line for line in lines if line.startswith("FROM "))
        return Path(source.removeprefix("FROM "))

    def _run(self, *args):
        done = subprocess.run(
            [self.program, *args], env=self.env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


@contextmanager
def serve(home):
    """Run a server on a free loopback port, with its models and its log in `home`."""
    program = cached(f"ollama-{VERSION}", _install) / "bin" / "ollama"
    ollama = Ollama(program, home, _free_port())
    log = home / "ollama.log"
    with (
        log.open("wb") as sink,
        subprocess.Popen([program, "serve"], env=ollama.env, stdout=sink, stderr=sink) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _answers(ollama.url):
                assert server.poll() is None, f"Ollama stopped:\n{log.read_text()}"
                assert time.monotonic() < deadline, f"Ollama is silent:\n{log.read_text()}"
                time.sleep(0.1)
            yield ollama
        finally:
            server.terminate()


def _install(prefix):
    create = [needs.program("micromamba"), "create", "--yes", "--quiet", "--prefix", prefix]
    subprocess.run([*create, "-c", "conda-forge", f"ollama={VERSION}=cpu*"], check=True)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
