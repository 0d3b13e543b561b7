"""The model's working context: a sandbox with its skills, inputs, packages and network."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from skillkit.agent.network import Network
from skillkit.inputs import stage_inputs
from skillkit.loader import Skills
from skillkit.sandbox import (
    Limits,
    Mode,
    Mount,
    Sandbox,
    SandboxSpec,
    open_sandbox,
)
from skillkit.sandbox.egress import NetworkPolicy
from skillkit.tools import Jobs


@dataclass(frozen=True, kw_only=True)
class ContainerOptions:
    """What the user lets commands have. docs/agent.md lists the flags that set each."""

    backend: str = "auto"
    image: str | None = None
    mode: Mode = "workspace-write"
    writable: Sequence[Path] = ()
    mounts: Sequence[Mount] = ()
    """Besides the workspace, the skills and the inputs."""
    limits: Limits = field(default_factory=Limits)
    network: NetworkPolicy = field(default_factory=NetworkPolicy)
    on_pull: Callable[[str], None] | None = None
    """Called with a missing image's name before it is downloaded. Without it, none is."""
    files: Sequence[Path] = ()
    data: Sequence[Path] = ()
    requirements: Sequence[str] = ()
    offline: bool = False
    """Install `requirements` only from the cache."""
    state: Path | None = None
    """A folder that keeps the inputs and their database for a later container."""


@dataclass(frozen=True, kw_only=True)
class Container:
    options: ContainerOptions
    skills: Skills
    workspace: Path
    """On the host."""
    sandbox: Sandbox
    jobs: Jobs
    network: Network
    inputs: str
    """The map of the user's files and tables, for the prompt."""
    warnings: Sequence[str]


@asynccontextmanager
async def open_container(
    skills: Skills, workspace: Path, options: ContainerOptions
) -> AsyncIterator[Container]:
    if not isinstance(skills, Skills):
        raise TypeError(f"skills must come from skillkit.load(), not be a {type(skills).__name__}")
    async with AsyncExitStack() as stack:
        inputs = stack.enter_context(stage_inputs(options.files, options.data, into=options.state))
        spec = SandboxSpec(
            workspace=workspace,
            mounts=[
                *(Mount(folder, target) for folder, target in skills.mounts()),
                *inputs.mounts,
                *options.mounts,
            ],
            env={"PYTHONUNBUFFERED": "1"},  # Or a job's output would wait in its buffer.
            mode=options.mode,
            writable=options.writable,
            limits=options.limits,
            image=options.image,
        )
        spec = await _with_packages(spec, options)
        sandbox = await stack.enter_async_context(
            open_sandbox(spec, backend=options.backend, on_pull=options.on_pull)
        )
        network = Network(sandbox)
        await network.open(options.network)
        yield Container(
            options=options,
            skills=skills,
            workspace=workspace,
            sandbox=sandbox,
            jobs=await stack.enter_async_context(Jobs(sandbox, network.take_denials)),
            network=network,
            inputs=inputs.describe(sandbox.locate),
            warnings=inputs.warnings,
        )


async def _with_packages(spec: SandboxSpec, options: ContainerOptions) -> SandboxSpec:
    if not options.requirements:
        return spec
    from skillkit.provision import environment_for

    packages = await environment_for(
        options.requirements,
        spec,
        options.backend,
        offline=options.offline,
        on_pull=options.on_pull,
    )
    return packages.added_to(spec)
