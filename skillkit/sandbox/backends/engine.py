"""Run an image with podman or docker, with a read-only root and no network."""

import asyncio
import csv
import io
import json
import os
import shutil
import subprocess
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skillkit import config
from skillkit.errors import SandboxError
from skillkit.sandbox import advice, layout
from skillkit.sandbox.backends.limits import Enforcement, rlimits
from skillkit.sandbox.mounts.plan import plan_mounts
from skillkit.sandbox.protocol import DEFAULT_IMAGE, Limits, Mount, SandboxSpec
from skillkit.sandbox.transport.connection import SUPERVISOR_ARGUMENTS, LaunchPlan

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

ISOLATION = (
    *("--network=none", "--ipc=private", "--cap-drop=ALL", "--read-only", "--hostname=sandbox"),
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",  # SELinux would otherwise need the user's files relabelled.
)
# The supervisor exits when its stdin closes, even if skillkit was killed; --rm does the rest.
LIFETIME = ("--rm", "--interactive", "--init=false", "--stop-timeout=0", "--pull=never")
QUIET = ("--log-driver=none", "--no-healthcheck")  # A log would keep all traffic on disk.
PODMAN_ONLY = ("--http-proxy=false", "--read-only-tmpfs=false", "--image-volume=ignore")

# docker copies these from its own settings into each container, passwords included.
PROXY_VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
GIT_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in [("NAME", "Agent"), ("EMAIL", "agent@sandbox.invalid")]
}


@dataclass(frozen=True, kw_only=True)
class Engine:
    """An engine is the podman or docker that this machine has."""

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
        """Download `image` if it is missing, but only if there is an `on_pull` to tell the user."""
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


@asynccontextmanager
async def prepare(
    spec: SandboxSpec, backend: str, on_pull: Callable[[str], None] | None
) -> AsyncIterator[LaunchPlan]:
    """Plan a container of the spec's image, and remove it when the block ends."""
    engine, image = await Engine.find(backend), spec.image or DEFAULT_IMAGE
    await engine.require_image(image, on_pull)
    name = f"skillkit-{uuid.uuid4().hex}"
    argv = [engine.program, "run", f"--name={name}", *ISOLATION, *LIFETIME, *QUIET]
    argv += PODMAN_ONLY if engine.is_podman else ()
    argv += [
        *_user(engine),
        *_limits(spec.limits, engine),
        *_environment(engine),
        *_scratch_options(),
    ]
    argv += [_bind(mount) for mount in plan_mounts(spec)]
    argv += [f"--workdir={layout.working_folder(spec)}", "--entrypoint=python3", image]
    try:
        yield LaunchPlan(
            backend=engine.name,
            argv=[*argv, *SUPERVISOR_ARGUMENTS],
            env=client_environment(),
            # When memory runs out, podman leaves a file called "oom" in its current folder.
            cwd=layout.ensure_folder(config.cache_dir()),
            rlimits=rlimits(spec.limits, engine.enforcement, cgroup=True),
            advise=lambda message: advice.how_to_start_engine(engine.name, message),
        )
    finally:
        # A client that had to be killed leaves its container behind.
        await _call(engine.program, "rm", "--force", "--volumes", name)


def _user(engine: Engine) -> Iterator[str]:
    """Yield the option to run as whoever maps to the user, so that new files are theirs."""
    # Root in a rootless engine is the user already. It has no capabilities here.
    yield "--user=0:0" if engine.rootless else f"--user={os.getuid()}:{os.getgid()}"


def _limits(limits: Limits, engine: Engine) -> Iterator[str]:
    if limits.memory and engine.enforcement.memory == "container":
        yield from (f"--memory={limits.memory}", f"--memory-swap={limits.memory}")
    if engine.enforcement.processes:
        yield f"--pids-limit={limits.processes or -1}"


def _environment(engine: Engine) -> Iterator[str]:
    variables = layout.ENVIRONMENT | GIT_IDENTITY
    if not engine.is_podman:
        variables |= {case: "" for name in PROXY_VARIABLES for case in (name, name.upper())}
    return (f"--env={name}={value}" for name, value in variables.items())


def _scratch_options() -> Iterator[str]:
    for folder, size in layout.SCRATCH_SIZES.items():
        if folder == "/dev/shm":
            yield f"--shm-size={size}"
        else:
            yield f"--tmpfs={folder}:rw,exec,nosuid,nodev,mode=1777,size={size}"


def _bind(mount: Mount) -> str:
    fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
    row = io.StringIO()  # Both engines read CSV here, so a comma in a path stays in the path.
    csv.writer(row).writerow(fields if mount.writable else [*fields, "ro"])
    return "--mount=" + row.getvalue().removesuffix("\r\n")
