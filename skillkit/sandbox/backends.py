"""Choose a backend and open a sandbox with it."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from skillkit.errors import SandboxError
from skillkit.sandbox.interface import Sandbox, SandboxSpec
from skillkit.sandbox.workspace import check_workspace

BACKENDS = ("auto", "bubblewrap", "none")


@asynccontextmanager
async def open_sandbox(spec: SandboxSpec, *, backend: str = "auto") -> AsyncIterator[Sandbox]:
    """Run a container for the length of the block. "auto" never chooses "none"."""
    if backend not in BACKENDS:
        raise SandboxError(
            f"there is no sandbox called {backend!r}", hint=f"Use one of: {', '.join(BACKENDS)}."
        )
    if sys.platform == "win32":
        raise SandboxError(
            "skillkit cannot run commands on Windows itself",
            hint="Run it in WSL 2 (`wsl --install`), with bubblewrap installed there.",
        )
    check_workspace(spec.workspace)
    for mount in spec.mounts:
        if not mount.source.exists():
            raise SandboxError(f"cannot mount {mount.source} at {mount.target}: it does not exist")

    # These need POSIX, and the rest of skillkit must import without it.
    from skillkit.sandbox import bubblewrap, unconfined
    from skillkit.sandbox.connection import connect

    preparing = unconfined.prepare(spec) if backend == "none" else bubblewrap.prepare(spec)
    with preparing as launch:
        async with connect(launch, spec.env) as sandbox:
            yield sandbox
