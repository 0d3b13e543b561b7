"""Opens a container: a sandbox with its skills, inputs, packages and network."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skillkit.config import Settings, load_settings
from skillkit.environment.availability import SKILLS_READ_UNASKED, describe_missing, missing_needs
from skillkit.environment.container import ContainerEnvironment, open_environment
from skillkit.environment.needs import Need, cached_needs, parse_requirement
from skillkit.errors import SandboxError
from skillkit.inputs import stage_inputs
from skillkit.loader import Skills
from skillkit.loader.skill import skill_root
from skillkit.sandbox import LastingPod, Limits, Mode, Mount, Sandbox, SandboxSpec
from skillkit.sandbox.egress import NetworkPolicy, NetworkRequest
from skillkit.tools import Approvals, Jobs
from skillkit.tools.shell.commits import GitAccess

# A job can make requests while no turn is there to report them.
REQUESTS_KEPT = 10_000


@dataclass(frozen=True, kw_only=True)
class ContainerOptions:
    """What the user lets commands have. docs/agent.md lists the flags that set each."""

    backend: str = "auto"
    image: str | None = None
    mode: Mode = "workspace-write"
    writable: Sequence[Path] = ()
    mounts: Sequence[Mount] = ()
    """What is mounted besides the workspace, the skills and the inputs."""
    protected: Sequence[Path] = ()
    """More paths that commands may not change, even in the workspace."""
    limits: Limits = field(default_factory=Limits)
    network: NetworkPolicy = field(default_factory=NetworkPolicy)
    on_pull: Callable[[str], None] | None = None
    """This is told a missing image's name before the download. Without it, none is downloaded."""
    on_progress: Callable[[str], None] | None = None
    """This is given lines for the user, such as while packages are installed or data is loaded."""
    files: Sequence[Path] = ()
    data: Sequence[Path] = ()
    requirements: Sequence[str] = ()
    """Packages that the container must have, such as `openpyxl>=3.1` or `npm:docx`."""
    packages: Sequence[Need] = ()
    """Packages to install if they can be had. A warning names each of the rest."""
    install_deps: bool = False
    """Add to `packages` all that the skills need."""
    allow_packages: bool = False
    """Let commands install from the user's package indexes."""
    allow_commits: bool = False
    """Let the model's git commands change the repository without asking."""
    offline: bool = False
    """Take `requirements`, `packages` and the skills' needs only from the cache."""
    host_paths: bool = True
    """False shows the workspace only at /workspace, and nothing of the project around it."""
    guarded: bool = True
    """False leaves hooks and agents' settings writable, in a workspace that no person opens."""
    state: Path | None = None
    """A folder that keeps the inputs, and what commands install, for a later container."""
    lasting: LastingPod | None = None
    """With the backend "kubernetes", this names a pod that stays when the container is left."""


class Network:
    """A container's proxy, and the record of the requests that went through it."""

    def __init__(self, sandbox: Sandbox, seed: bytes | None = None) -> None:
        self.policy = NetworkPolicy()
        self._seed = seed
        self._sandbox = sandbox
        self._unreported: deque[NetworkRequest] = deque(maxlen=REQUESTS_KEPT)
        self._denials: deque[str] = deque(maxlen=REQUESTS_KEPT)

    async def open(self, policy: NetworkPolicy) -> None:
        """Give `policy` to the commands that start from now on. An empty one starts no proxy."""
        self.policy = policy
        if policy:
            from skillkit.sandbox.egress.attach import attach
            from skillkit.sandbox.egress.proxy import Proxy

            await attach(self._sandbox, Proxy(policy, report=self._record, seed=self._seed))

    async def allow(self, host: str) -> None:
        await self.open(NetworkPolicy([*self.policy.allowed, host], self.policy.secrets))

    def take_requests(self) -> list[NetworkRequest]:
        return [self._unreported.popleft() for _ in range(len(self._unreported))]

    def take_denials(self) -> list[str]:
        """Return the new refusals for the model, since most programs hide a proxy's reason."""
        return [self._denials.popleft() for _ in range(len(self._denials))]

    def record_index_request(self, request: NetworkRequest) -> None:
        """Record a request to a package index. pip hides why one failed, so the model is told."""
        self._record(request)
        if request.allowed and request.reason:
            self._denials.append(f"package index failed: {request.reason}")

    def _record(self, request: NetworkRequest) -> None:
        self._unreported.append(request)
        if not request.allowed:
            self._denials.append(f"network denied {request.host}:{request.port}: {request.reason}")


@dataclass(frozen=True, kw_only=True)
class Container:
    options: ContainerOptions
    skills: Skills
    workspace: Path
    """The workspace's path on the host."""
    sandbox: Sandbox
    environment: ContainerEnvironment
    needs: Sequence[Need]
    """What all the skills need."""
    missing: Mapping[str, Sequence[Need]]
    """What each skill needs and the container lacks."""
    jobs: Jobs
    network: Network
    inputs: str
    """The map of the user's files and tables, for the prompt."""
    warnings: Sequence[str]
    threads: set[str] = field(default_factory=set)
    """The IDs of the conversations that have been held in it."""

    def git_access(self, approvals: Approvals) -> GitAccess | None:
        """Return how a command may change the repository, unless none may or all can."""
        if self.options.mode == "read-only" or self.sandbox.backend in ("none", "kubernetes"):
            return None
        opening = self.environment.open_for_commits
        return GitAccess(open=opening, approvals=approvals, allowed=self.options.allow_commits)

    async def allow_packages(self) -> None:
        """Let the commands that start from now on install from the user's package indexes."""
        await self.environment.allow_installs(self.network.record_index_request)


@asynccontextmanager
async def open_container(
    skills: Skills, workspace: Path, options: ContainerOptions
) -> AsyncIterator[Container]:
    if not isinstance(skills, Skills):
        raise TypeError(f"skills must come from skillkit.load(), not be a {type(skills).__name__}")
    if options.allow_commits and options.backend == "kubernetes":
        raise SandboxError(
            "git cannot commit in a pod",
            hint="Leave out --allow-commits, and commit the changed files yourself.",
        )
    read = skills if options.install_deps else skills[:SKILLS_READ_UNASKED]
    by_skill = {skill.name: cached_needs(skill.folder, skill.digest) for skill in read}
    needs = [need for each in by_skill.values() for need in each.found]
    required = [parse_requirement(text) for text in options.requirements]
    if options.state:
        options.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    async with AsyncExitStack() as stack:
        inputs = stack.enter_context(
            stage_inputs(
                options.files, options.data, into=options.state, on_progress=options.on_progress
            )
        )
        spec = SandboxSpec(
            workspace=workspace,
            mounts=[*skills.mounts(), *inputs.mounts, *options.mounts],
            env={"PYTHONUNBUFFERED": "1"},  # Or a job's output would wait in its buffer.
            mode=options.mode,
            writable=options.writable,
            # Commands get the cache's copy of a skill, but its source may be in the workspace.
            protected=[
                *(skill_root(Path(skill.path)) for skill in skills if skill.path),
                *options.protected,
            ],
            host_paths=options.host_paths,
            guarded=options.guarded,
            limits=options.limits,
            image=options.image,
            lasting=options.lasting,
        )
        environment = await stack.enter_async_context(
            open_environment(
                spec,
                backend=options.backend,
                install=[*required, *options.packages, *(needs if options.install_deps else ())],
                look_for=needs,
                state=options.state and options.state / "packages",
                offline=options.offline,
                on_pull=options.on_pull,
                on_progress=options.on_progress,
            )
        )
        _check_installed(required, environment)
        sandbox = environment.sandbox
        network = Network(sandbox, options.lasting.seed if options.lasting else None)
        await network.open(options.network)
        missing = missing_needs(by_skill, environment)
        refused = [f"{name}/{text}" for name, each in by_skill.items() for text in each.warnings]
        container = Container(
            options=options,
            skills=skills,
            workspace=workspace,
            sandbox=sandbox,
            environment=environment,
            needs=needs,
            missing=missing,
            jobs=await stack.enter_async_context(Jobs(sandbox, network.take_denials)),
            network=network,
            inputs=inputs.describe(sandbox.locate),
            warnings=[*inputs.warnings, *refused, *describe_missing(missing, environment)],
        )
        if options.allow_packages:
            await container.allow_packages()
        yield container


def overrides_in(options: ContainerOptions, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the overrides that are not None, with the settings that `options` has chosen."""
    fields = {"sandbox": "backend", "image": "image", "mode": "mode"}
    chosen = {
        setting: getattr(options, name)
        for setting, name in fields.items()
        if getattr(options, name) != getattr(ContainerOptions, name)
    }
    return chosen | {name: value for name, value in given.items() if value is not None}


def configure_container(
    options: ContainerOptions, overrides: Mapping[str, Any]
) -> tuple[ContainerOptions, Settings]:
    """Return `options` with the user's settings and `overrides` applied, and those settings."""
    flags = overrides_in(options, overrides)
    mode, specs = flags.pop("mode", options.mode), flags.pop("with_packages", ())
    settings = load_settings(**flags)
    packages = [*options.packages, *own_packages(specs, settings)]
    backend, image = settings.sandbox, settings.image
    return replace(options, backend=backend, image=image, mode=mode, packages=packages), settings


def own_packages(given: Sequence[str], settings: Settings) -> list[Need]:
    """Return the packages of `--with`, then those of the setting `with`."""
    return [parse_requirement(text) for text in (*given, *settings.with_packages)]


def _check_installed(required: Sequence[Need], environment: ContainerEnvironment) -> None:
    for left_out in environment.packages.left_out:
        if left_out.need in required:
            raise SandboxError(
                f"cannot install {left_out.need.requirement}: {left_out.reason}",
                hint="Correct the requirement, or use an image that has the package.",
            )
