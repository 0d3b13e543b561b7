"""A private Ollama server, which shares nothing with one that the user may have."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.live import servers

VERSION = "0.24.0"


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


def program():
    return servers.installed("ollama", VERSION, "ollama")


@contextmanager
def serve(home):
    """Run a server on a free loopback port, with its models and its log in `home`."""
    ollama = Ollama(program(), home, servers.free_port())
    command = [ollama.program, "serve"]
    with servers.running(command, env=ollama.env, log=home / "ollama.log", ready_url=ollama.url):
        yield ollama
