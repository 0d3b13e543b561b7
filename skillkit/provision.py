"""Install Python packages for a sandbox that the caller opens, as `open_container` does itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from skillkit.environment.container import PYTHON_PACKAGES
from skillkit.environment.needs.requirements import read_requirements
from skillkit.environment.runtime import probe_runtime
from skillkit.environment.wheels import provision
from skillkit.sandbox import Mount, SandboxSpec, open_sandbox

__all__ = ["Environment", "environment_for", "read_requirements"]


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
    async with open_sandbox(replace(spec, mounts=()), backend=backend, on_pull=on_pull) as sandbox:
        runtime = await probe_runtime(sandbox)
    folder = await provision(requirements, runtime.require_python(), offline=offline)

    # Without a container there is nowhere to mount anything.
    place = str(folder) if backend == "none" else PYTHON_PACKAGES
    inherited = runtime.search_paths
    # Commands come last, so that a package cannot stand in for python3 or git.
    env = {
        "PYTHONPATH": ":".join(filter(None, [place, inherited.get("PYTHONPATH")])),
        "PATH": ":".join(filter(None, [inherited.get("PATH"), f"{place}/bin"])),
    }
    return Environment(() if backend == "none" else (Mount(folder, PYTHON_PACKAGES),), env)
