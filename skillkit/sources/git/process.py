"""Runs git on a scratch repository: with the user's sign-in, and none of their hooks."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skillkit.bundle.files.limits import MB
from skillkit.bundle.files.worktree import git_environment
from skillkit.errors import ConfigError, LimitError, NetworkError
from skillkit.files import ON_WINDOWS, find_program
from skillkit.sources.git.ref import PROTOCOLS

MAX_DOWNLOAD_BYTES = 1024 * MB
MAX_SECONDS = 600

_WATCH_SECONDS = 0.25
_COMPLAINT_SHOWN = 600
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "fetch.unpackLimit=1",  # One pack file, whose growth is cheap to watch.
    "gc.auto=0",
    "maintenance.auto=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}


class GitError(NetworkError):
    """git failed. The message is its own complaint, made safe to show."""


def run_git(repository: Path, *arguments: str) -> str:
    """Run git and return its output. It is stopped if it takes too long or downloads too much."""
    deadline = time.monotonic() + MAX_SECONDS
    with started_git(repository, *arguments) as process:
        printed = None
        while printed is None:
            with suppress(subprocess.TimeoutExpired):
                printed = process.communicate(timeout=_WATCH_SECONDS)
            if _downloaded(repository) > MAX_DOWNLOAD_BYTES:
                raise LimitError(
                    f"the repository is larger than the limit of {MAX_DOWNLOAD_BYTES // MB} MB",
                    hint="Clone it yourself and give the skill's folder.",
                )
            if printed is None and time.monotonic() > deadline:
                raise NetworkError(
                    f"git did not finish within {MAX_SECONDS} seconds",
                    hint="Check the connection, and try again.",
                )
    output, complaint = (each.decode(errors="replace").strip() for each in printed)
    if process.returncode:
        raise GitError(_safe_to_show(complaint))
    return output


@contextmanager
def started_git(repository: Path, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Start git with three pipes, and stop it when the block ends."""
    attended = all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))
    options = ["--no-replace-objects", *(word for each in _SETTINGS for word in ("-c", each))]
    try:
        process = subprocess.Popen(
            [find_program("git"), f"--git-dir={repository}", *options, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_environment(attended=attended),
            start_new_session=not attended,  # ssh would prompt on /dev/tty.
        )
    except OSError as error:
        raise ConfigError(
            f"cannot run git: {error.strerror}", hint="Install git to use skills in repositories."
        ) from error
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError, PermissionError):  # It has just ended.
                    has_own_group = not attended and not ON_WINDOWS
                    (os.killpg if has_own_group else os.kill)(process.pid, signal.SIGTERM)


def _environment(*, attended: bool) -> dict[str, str]:
    kept = git_environment()
    allowed = kept.get("GIT_ALLOW_PROTOCOL", ":".join(PROTOCOLS)).split(":")
    protocols = ":".join(each for each in PROTOCOLS if each in allowed)
    ours = {"GIT_ALLOW_PROTOCOL": protocols, "LC_ALL": "C"}
    return kept | ours | ({} if attended else _NO_PROMPTS)


def _downloaded(repository: Path) -> int:
    size = 0
    for pack in repository.glob("objects/pack/*"):
        with suppress(FileNotFoundError):  # git renames them as it goes.
            size += pack.stat().st_size
    return size


def _safe_to_show(complaint: str) -> str:
    """Clean git's message, which a server partly wrote and which may hold a token in a URL."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", complaint)
    text = " ".join(re.sub(r"(?m)^(fatal|error): ", "", text).split())
    return "".join(filter(str.isprintable, text[:_COMPLAINT_SHOWN]))
