"""Supply the scripts that run in the container, on sh or the standard library of Python 3.8."""

import shlex
from pathlib import Path


def source_of(file: str) -> str:
    return Path(__file__).with_name(file).read_text(encoding="utf-8")


def python_command(file: str, *arguments: str) -> str:
    """Return the shell command that runs one of these scripts on the container's Python."""
    return shlex.join(["python3", "-I", "-B", "-c", source_of(file), *arguments])
