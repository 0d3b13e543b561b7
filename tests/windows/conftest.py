"""Windows is simulated, unless `make test-windows` names a real Python for Wine to run."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.command import Skillkit

WINDOWS_PYTHON = os.environ.get("WINDOWS_PYTHON")


class Windows(Skillkit):
    """The command on Windows, with a cache and settings of its own."""

    is_real = bool(WINDOWS_PYTHON)
    interpreter = (
        ("wine", WINDOWS_PYTHON)
        if is_real
        else (sys.executable, "-P", str(Path(__file__).with_name("simulated.py")))
    )

    def __call__(self, *args, **options):
        return self.python("-m", "skillkit", *args, **options)

    def python(self, *args, code=0, env=None, stdin="", cwd=None):
        done = subprocess.run(
            [*self.interpreter, *map(str, args)],
            cwd=cwd or self.cwd,
            env=self.env | (env or {}),
            input=stdin.encode(),
            capture_output=True,
            check=False,
        )
        # Strictly UTF-8, and with its line ends as they are.
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    @contextmanager
    def start(self, *args, env=None):
        """Run a server for the length of the block."""
        command = [*self.interpreter, "-m", "skillkit", *args]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, env=self.env | (env or {}), bufsize=0, **pipes) as process:
            try:
                yield process
            finally:
                process.terminate()

    @property
    def env(self):
        return os.environ | {"SKILLKIT_HOME": self.path(self.cwd / "windows-home")}

    def path(self, path):
        """Spell a path as a user of Windows would."""
        if not self.is_real:
            return str(path)
        return f"{'Z:' * str(path).startswith('/')}{path}".replace("/", "\\")


@pytest.fixture
def windows(tmp_path, tmp_path_factory, monkeypatch):
    if not WINDOWS_PYTHON:
        programs = tmp_path_factory.mktemp("programs")
        (programs / "git.exe").symlink_to(needs.program("git"))
        monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    return Windows(cwd=tmp_path)
