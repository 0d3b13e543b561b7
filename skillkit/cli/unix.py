"""Stops a command that needs a sandbox before it does anything else, on Windows."""

from skillkit.errors import SandboxError
from skillkit.files import ON_WINDOWS

WSL_HINT = "Run it in WSL 2 (`wsl --install`), with Docker Desktop, podman or bubblewrap."


def require_unix(command: str) -> None:
    if ON_WINDOWS:
        raise SandboxError(f"skillkit {command} needs Linux, macOS or WSL", hint=WSL_HINT)
