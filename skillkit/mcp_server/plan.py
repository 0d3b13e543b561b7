"""Decides which skills and what access each of the server's containers has. It never prompts."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillkit.agent.consent import GrantRequest, apply_grants
from skillkit.agent.container import ContainerOptions
from skillkit.grants import Permissions, read_grants
from skillkit.loader import Skills, load, load_workspace
from skillkit.loader.skill import skill_root
from skillkit.mcp_server.library import OfferedSkill
from skillkit.sandbox import check_workspace
from skillkit.sandbox.egress import NetworkPolicy


@dataclass(frozen=True)
class ContainerPlan:
    skills: Skills
    workspace: Path
    options: ContainerOptions
    warnings: Sequence[str]
    """These are for both the user and the model."""


@dataclass(frozen=True, kw_only=True)
class Planner:
    """What the user asked for. Nothing is checked until a plan is made, which may be slow."""

    configure: Callable[[], ContainerOptions]
    refs: Sequence[str] = ()
    discover: bool = False
    workspace: Path | None = None
    registry: str | None = None
    grant: bool = False

    def for_chosen_skills(self) -> ContainerPlan:
        """Plan the container that the user's own choice of skills share, as they do in a run."""
        workspace, options = check_workspace(self.workspace), self.configure()
        skills = load_workspace(
            workspace,
            self.refs,
            installed=self.discover,
            registry=self.registry,
            offline=options.offline,
        )
        requests: list[GrantRequest] = []
        warnings = [*skills.warnings]
        options = apply_grants(
            skills,
            options,
            grant=self.grant,
            on_request=requests.extend,
            on_warning=warnings.append,
        )
        if options.backend == "none":
            warnings.append("there is no sandbox: commands can do all that the user can")
        return ContainerPlan(skills, workspace, options, warnings + _refusals(requests, workspace))

    def for_found_skill(self, offer: OfferedSkill, chosen: ContainerPlan) -> ContainerPlan:
        """Plan a container for a skill that the model chose, with only its remembered grants.

        `grant` and the user's own hosts and secrets were given with other skills in mind. The
        grants of the skills that it requires are left out too, since anyone can require a skill.
        """
        workspace, own = chosen.workspace, self.configure()
        skills = load(offer.version.pin, registry=offer.skill.registry, workspace=workspace)
        requests: list[GrantRequest] = []
        warnings = [*skills.warnings]
        granted = apply_grants(
            Skills([skills[offer.skill.name]]),
            replace(own, network=NetworkPolicy(), install_deps=False),
            ask=lambda _: False,  # Without it, a warning would name flags that do not apply.
            on_request=requests.extend,
            on_warning=warnings.append,
        )
        # A folder's grants go by its path, so whoever could edit it would get them next time.
        folders = [skill_root(Path(skill.path)) for skill in chosen.skills if skill.path]
        options = replace(granted, install_deps=own.install_deps, protected=folders)
        return ContainerPlan(skills, workspace, options, warnings + _refusals(requests, workspace))


def _refusals(requests: Sequence[GrantRequest], workspace: Path) -> list[str]:
    """Say what each skill still lacks, with a command that asks the user for it."""
    grants, refusals = read_grants(), []
    for request in requests:
        skill = request.skill
        missing = Permissions(network=frozenset(request.hosts), secrets=frozenset(request.secrets))
        if grant := grants.get(request.source):
            missing -= grant.permissions
        if not missing:
            continue
        command = ["skillkit", "exec", "--no-discover", "--workspace", str(workspace)]
        if skill.id and skill.registry:
            command += ["--registry", skill.registry, "--skill", f"{skill.id}@{skill.version}"]
        else:
            command += ["--skill", skill.url or request.source]
        wanted = ", ".join([*sorted(missing.network), *sorted(missing.secrets)])
        refusals.append(
            f"{skill.name} was not granted {wanted}. To grant it, the user runs this in a "
            f"terminal and then restarts this server: {shlex.join([*command, 'true'])}"
        )
    return refusals
