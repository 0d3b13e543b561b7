"""podman or docker, as this machine has it."""

import asyncio
import json
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skillkit.errors import SandboxError
from skillkit.sandbox import advice
from skillkit.sandbox.limits import Enforcement

ANSWER_SECONDS = 30
PULL_SECONDS = 1800

# What a client needs to find its engine. It runs as long as the container, so it gets no keys.
CLIENT_VARIABLES = frozenset(
    {"PATH", "HOME", "USER", "TMPDIR", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS"}
    | {"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_API_VERSION"}
    | {"DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "STORAGE_DRIVER", "STORAGE_OPTS"}
    | {"CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINER_SSHKEY"}
)
CLIENT_PREFIXES = ("XDG_", "CONTAINERS_")


@dataclass(frozen=True, kw_only=True)
class Engine:
    name: str
    program: str
    is_podman: bool  # Also true of a `docker` that is podman under another name.
    rootless: bool
    enforcement: Enforcement

    @classmethod
    async def find(cls, name: str) -> Self:
        program = shutil.which(name)
        if program is None:
            raise SandboxError(f"{name} is not installed", hint=advice.how_to_install(name))
        answer = await _call(program, "info", "--format", "{{json .}}")
        try:
            return cls.from_info(name, program, answer.stdout)
        except (ValueError, LookupError, TypeError) as error:
            raise SandboxError(
                f"{name} is not working: {answer.stderr.strip() or 'it gave no reason'}",
                hint=advice.how_to_start_engine(name, answer.stderr),
            ) from error

    @classmethod
    def from_info(cls, name: str, program: str, text: str) -> Self:
        info = json.loads(text)
        if is_podman := "host" in info:
            host = info["host"]
            rootless = host["security"]["rootless"]
            delegated = not rootless or host["cgroupVersion"] == "v2"
            controllers = (delegated and host["cgroupControllers"]) or []
            memory, processes = "memory" in controllers, "pids" in controllers
        elif info["ServerVersion"]:
            rootless = "name=rootless" in (info["SecurityOptions"] or [])
            memory, processes = info["MemoryLimit"], info["PidsLimit"]
        else:
            raise ValueError("only the client answered")
        enforcement = Enforcement(
            memory="container" if memory else "process",
            processes="container" if processes else None,
        )
        return cls(
            name=name,
            program=str(Path(program).absolute()),
            is_podman=is_podman,
            rootless=rootless,
            enforcement=enforcement,
        )

    async def require_image(self, image: str, on_pull: Callable[[str], None] | None) -> None:
        """Download a missing image, but only for a caller that can say so to the user."""
        found = await _call(self.program, "image", "inspect", "--format", "{{.Id}}", image)
        if found.returncode == 0:
            return
        if on_pull is None:
            raise SandboxError(
                f"{self.name} does not have the image {image}",
                hint=f"Get it with `{self.name} pull {image}`, or choose another with --image.",
            )
        on_pull(image)
        # Registry logins and proxies may need any of the user's variables.
        pulled = await _call(self.program, "pull", "-q", image, env=os.environ, wait=PULL_SECONDS)
        if pulled.returncode:
            raise SandboxError(
                f"cannot download the image {image}: {pulled.stderr.strip()}",
                hint=f"Check the name, and `{self.name} login` if the image is private.",
            )

    async def remove(self, container: str) -> None:
        """Remove the container if it is still there."""
        await _call(self.program, "rm", "--force", "--volumes", container)


def client_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in CLIENT_VARIABLES or name.startswith(CLIENT_PREFIXES)
    }


async def _call(
    *argv: str, env: Mapping[str, str] | None = None, wait: int = ANSWER_SECONDS
) -> subprocess.CompletedProcess[str]:
    try:
        child = await asyncio.create_subprocess_exec(
            *argv,
            env=env or client_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        raise SandboxError(f"cannot run {argv[0]}: {error}", hint="Install it again.") from error
    try:
        streams = await asyncio.wait_for(child.communicate(), wait)
    except TimeoutError:
        raise SandboxError(
            f"`{argv[0]} {argv[1]}` did not finish within {wait} seconds",
            hint="Restart the container engine, then run again.",
        ) from None
    finally:
        if child.returncode is None:
            child.kill()
        code = await child.wait()
    stdout, stderr = (data.decode(errors="replace") for data in streams)
    return subprocess.CompletedProcess(argv, code, stdout, stderr)
