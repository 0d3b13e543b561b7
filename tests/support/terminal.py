"""A real terminal: a tmux server of the test's own, with one command in it."""

import os
import shlex
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support import needs

PATIENCE = 60


class Terminal:
    def __init__(self, socket):
        self._tmux = [needs.program("tmux"), "-u", "-f", os.devnull, "-S", str(socket)]

    def tmux(self, *args):
        done = subprocess.run([*self._tmux, *args], capture_output=True, text=True, check=True)
        return done.stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def enter(self, text):
        self.type(text)
        self.press("Enter")

    def text(self, *, styled=False):
        """What is on the screen and what has scrolled off it."""
        lines = self.tmux("capture-pane", "-p", "-S", "-", *["-e"] * styled).splitlines()
        return "\n".join(line.rstrip() for line in lines).rstrip()

    def wait_for(self, wanted):
        """Until the text holds a string, or a function of it is true. Returns the text."""
        deadline = time.monotonic() + PATIENCE
        while True:
            text = self.text()
            if wanted(text) if callable(wanted) else wanted in text:
                return text
            assert time.monotonic() < deadline, f"never saw {wanted!r} in:\n{text}"
            time.sleep(0.03)


@contextmanager
def terminal(*command, cwd, columns=100, rows=30):
    """When the command ends, the terminal shows `[exit N]`."""
    script = f'trap : INT; {shlex.join(map(str, command))}; echo "[exit $?]"; exec cat'
    # Not the test's own folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        opened = Terminal(Path(folder, "tmux"))
        size = ("-x", str(columns), "-y", str(rows))
        opened.tmux("new-session", "-d", *size, "-c", str(cwd), "sh", "-c", script)
        try:
            yield opened
        finally:
            opened.tmux("kill-server")
