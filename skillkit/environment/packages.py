"""What a sandbox needs in order to import the installed packages."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillkit.environment.target import probe_python
from skillkit.environment.wheels import provision
from skillkit.sandbox import Mount, SandboxSpec, open_sandbox

PACKAGES = "/opt/packages"


@dataclass(frozen=True)
class Environment:
    mounts: Sequence[Mount] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def added_to(self, spec: SandboxSpec) -> SandboxSpec:
        return replace(spec, mounts=(*spec.mounts, *self.mounts), env={**spec.env, **self.env})


async def environment_for(
    requirements: Sequence[str],
    spec: SandboxSpec,
    backend: str,
    *,
    offline: bool = False,
    on_pull: Callable[[str], None] | None = None,
) -> Environment:
    """Install `requirements`, or find them in the cache, for the Python that `spec` will have."""
    if not requirements:
        return Environment()
    # Mounts are fixed once a sandbox starts, so an empty one is asked first. The answer is not
    # kept: an image's tag can move, and the host's Python can be upgraded.
    with tempfile.TemporaryDirectory(prefix="skillkit-") as empty:
        bare = SandboxSpec(workspace=Path(empty), image=spec.image, env=spec.env)
        async with open_sandbox(bare, backend=backend, on_pull=on_pull) as sandbox:
            python = await probe_python(sandbox)
    folder = await provision(requirements, python, offline=offline)

    # Without a container there is nowhere to mount anything.
    place = str(folder) if backend == "none" else PACKAGES
    inherited = python.search_paths
    # Commands come last, so that a package cannot stand in for python3 or git.
    env = {
        "PYTHONPATH": ":".join(filter(None, [place, inherited.get("PYTHONPATH")])),
        "PATH": ":".join(filter(None, [inherited.get("PATH"), f"{place}/bin"])),
    }
    return Environment(() if backend == "none" else (Mount(folder, PACKAGES),), env)
