"""A real registry process for tests."""

import os
import secrets
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

READY = "Serving the registry at "


@dataclass(frozen=True)
class RunningRegistry:
    url: str
    token: str
    data_dir: Path

    @property
    def env(self):
        return {"SKILLKIT_REGISTRY": self.url, "SKILLKIT_TOKEN": self.token}


@contextmanager
def serving(data_dir, *, env=None, port=0, stderr=None):
    """Run `skillkit serve`, and give its process and URL once it is ready."""
    command = ["-m", "skillkit", "serve", "--port", str(port), "--data", str(data_dir)]
    with subprocess.Popen(
        [sys.executable, *command],
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
    ) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith(READY), f"the registry did not start: {line!r}"
            yield process, line.removeprefix(READY).strip()
        finally:
            process.terminate()


@contextmanager
def running_registry(data_dir, *, token=None):
    """A registry with a home of its own, so that it logs no test in."""
    token = token or secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as home:
        env = {"SKILLKIT_HOME": home, "SKILLKIT_ADMIN_TOKEN": token}
        with serving(data_dir, env=env) as (_, url):
            yield RunningRegistry(url, token, Path(data_dir))


@pytest.fixture(scope="session")
def registry_server(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as server:
        yield server


@pytest.fixture
def registry(registry_server, skillkit_home, monkeypatch):
    """The shared server with no skills, named in the environment."""
    # Deleting through the API would leave numbers and labels reserved.
    with closing(sqlite3.connect(registry_server.data_dir / "registry.db")) as database:
        database.executescript(
            "BEGIN IMMEDIATE; DELETE FROM versions; DELETE FROM skills; DELETE FROM namespaces; END"
        )
    for name, value in registry_server.env.items():
        monkeypatch.setenv(name, value)
    return registry_server
