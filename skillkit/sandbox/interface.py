"""What every backend is given, and what it offers."""

from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from skillkit.errors import SandboxError

WORKSPACE = "/workspace"

Mode = Literal["read-only", "workspace-write"]
ConnectionHandler = Callable[[StreamReader, StreamWriter], Awaitable[None]]


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host, shown at `target` in the container."""

    source: Path
    target: str
    writable: bool = False

    def __post_init__(self) -> None:
        root, *parts = self.target.split("/")
        if root or not parts or {"", ".", ".."} & set(parts) or "\0" in self.target:
            raise SandboxError(
                f"cannot mount {self.source} at {self.target!r}",
                hint="Give a plain absolute path, such as /skills/report.",
            )


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Sizes are in bytes. `None` lifts a limit."""

    memory: int | None = 4 << 30
    processes: int | None = 1024
    file_size: int | None = 4 << 30


@dataclass(frozen=True, kw_only=True)
class SandboxSpec:
    """All that a container gets from the host."""

    workspace: Path
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    mode: Mode = "workspace-write"
    writable: Sequence[Path] = ()
    """More folders of the host that commands may change, each at its own path."""
    limits: Limits = Limits()
    image: str | None = None
    """For podman and docker."""

    def __post_init__(self) -> None:
        for name, value in self.env.items():
            if not name or "=" in name or "\0" in name + value:
                raise SandboxError(
                    f"cannot set the environment variable {name!r}",
                    hint="It needs a name without '=', and no NUL in its name or value.",
                )


@dataclass(frozen=True)
class Output:
    """Some of what a command wrote. It may end in the middle of a line or a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes


class Process(Protocol):
    """One command. It pauses when too much of its output is unread."""

    @property
    def exit_code(self) -> int | None:
        """Set by the time `read` returns None. Death by signal N is 128 + N."""

    async def read(self) -> Output | None:
        """The next output, or None after the last. Cancelling it loses nothing."""

    async def write(self, data: bytes, *, close: bool = False) -> None:
        """Send input, waiting for the command to take it. Input nobody can read is dropped."""

    def kill(self) -> None:
        """Ask for the command's process group to be killed, unless the command has exited."""


class Sandbox(Protocol):
    """A running container. Files and background processes last until it is closed."""

    @property
    def backend(self) -> str:
        """The backend in use, never "auto"."""

    @property
    def shell(self) -> str:
        """What runs the commands: "bash", or "sh" where there is no bash."""

    def locate(self, path: str) -> str:
        """How commands spell a container path such as /workspace or /skills."""

    async def start(self, command: str, *, cwd: str | None = None, stdin: bool = False) -> Process:
        """Start a shell command in `cwd`, which is spelled as commands spell it.

        A command that cannot be started says why on its stderr and exits with 126.
        """

    def set_environment(self, variables: Mapping[str, str]) -> None:
        """Set variables for the commands that start from now on."""

    async def listen(self, handler: ConnectionHandler) -> int:
        """Open a port on the container's loopback, and give each connection to `handler`."""
