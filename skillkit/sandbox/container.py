"""The podman and docker backend: an image with a read-only root and no network."""

import csv
import io
import os
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from skillkit import config
from skillkit.sandbox import advice, layout
from skillkit.sandbox.connection import SUPERVISOR_ARGUMENTS, Launch
from skillkit.sandbox.engine import Engine, client_environment
from skillkit.sandbox.interface import DEFAULT_IMAGE, Limits, Mount, SandboxSpec
from skillkit.sandbox.limits import rlimits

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


@asynccontextmanager
async def prepare(spec: SandboxSpec, engine: Engine) -> AsyncIterator[Launch]:
    name = f"skillkit-{uuid.uuid4().hex}"
    argv = [engine.program, "run", f"--name={name}", *ISOLATION, *LIFETIME, *QUIET]
    argv += PODMAN_ONLY if engine.is_podman else ()
    argv += [*_user(engine), *_limits(spec.limits, engine), *_environment(engine), *_scratch()]
    argv += [_bind(mount) for mount in layout.plan_mounts(spec)]
    argv += [f"--workdir={layout.working_folder(spec)}", "--entrypoint=python3"]
    argv += [spec.image or DEFAULT_IMAGE]
    try:
        yield Launch(
            backend=engine.name,
            argv=[*argv, *SUPERVISOR_ARGUMENTS],
            env=client_environment(),
            # When memory runs out, podman leaves a file called "oom" in its current folder.
            cwd=layout.own_folder(config.cache_dir()),
            rlimits=rlimits(spec.limits, engine.enforcement, cgroup=True),
            advise=lambda message: advice.how_to_start_engine(engine.name, message),
        )
    finally:
        await engine.remove(name)  # A client that had to be killed leaves its container behind.


def _user(engine: Engine) -> Iterator[str]:
    """Run as whoever maps to the user, so that new files in the workspace are theirs."""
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


def _scratch() -> Iterator[str]:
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
