"""Run the host's git as a parser of settings and indexes, so that it starts no other program."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping

from skillkit.errors import SandboxError

GIT_SECONDS = 60
_USER_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")
WITHOUT_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


@functools.cache
def find_git() -> str | None:
    """Return the system's git if it has one, since PATH may lead into the workspace."""
    return shutil.which("git", path=os.defpath) or shutil.which("git")


def git(
    *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, end: str = "\0"
) -> list[str]:
    """Run git outside any repository, and return its output as records terminated by `end`."""
    program = find_git()
    if program is None:
        raise SandboxError("git is not installed on this machine", hint="Install git.")
    inherited = {name: os.environ[name] for name in _USER_VARIABLES if name in os.environ}
    try:
        done = subprocess.run(
            [program, *arguments],
            input=stdin,
            capture_output=True,
            cwd="/",
            env={**inherited, **(env or {})},
            timeout=GIT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SandboxError(f"cannot run git: {error}") from error
    if done.returncode and done.stderr:  # Without a message, git only found no match.
        raise SandboxError(f"git failed: {done.stderr.decode(errors='replace').strip()!r}")
    return os.fsdecode(done.stdout).split(end)[:-1]
