"""Plans a trigger run: its requests, the competing skills and the agent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skillkit.agent import ContainerOptions, RunLimits
from skillkit.agent.consent import apply_grants
from skillkit.agent.container import configure_container
from skillkit.environment.needs import cached_needs
from skillkit.errors import SkillkitError
from skillkit.evals.agents.builtin import BuiltInAgent
from skillkit.evals.agents.choice import choose_agent
from skillkit.evals.agents.protocol import TrialAgent
from skillkit.evals.cases import Case, read_cases
from skillkit.evals.formats import CasesError
from skillkit.evals.isolation import EVALS_FOLDER, without_evals
from skillkit.evals.plan import TRIAL_SECONDS, choose_cases, paths_within, require_skill_folder
from skillkit.evals.triggers.competitors import load_competitors
from skillkit.loader import LoadedSkill, Skills, load
from skillkit.loader.skill import skill_root
from skillkit.sandbox.egress import NetworkPolicy

# Four steps let an agent look around and search a large catalog before it chooses.
TRIGGER_TRIALS, TRIGGER_STEPS = 3, 4
TRIGGER_LIMITS = RunLimits(steps=TRIGGER_STEPS, seconds=TRIAL_SECONDS)


@dataclass(frozen=True, kw_only=True)
class TriggerPlan:
    skill: LoadedSkill
    competitors: Skills
    offered: Skills
    """What the agent gets: copies of the skill and its competitors, without their evals."""
    cases: Sequence[Case]
    cases_path: Path
    trials: int
    """How often each request is made."""
    agent: TrialAgent
    container: ContainerOptions
    limits: RunLimits
    warnings: Sequence[str]


def plan_triggers(
    path: str | Path,
    *,
    among: Sequence[str] = (),
    agent: str = BuiltInAgent.name,
    cases_file: Path | None = None,
    case_names: Sequence[str] = (),
    trials: int = TRIGGER_TRIALS,
    container: ContainerOptions | None = None,
    limits: RunLimits = TRIGGER_LIMITS,
    **overrides: Any,
) -> TriggerPlan:
    """Plan to see which skill takes each request that the skill in `path` should take or leave.

    `among` has references to the competitors, which are otherwise the skill's neighbours. The rest
    is as for `plan_eval`, but a trial gets no hosts or secrets, and only a setup brings in the
    packages that are granted to the skill.
    """
    if isinstance(among, str):
        raise TypeError("among is a list of references: write among=[ref]")
    container, folder = container or ContainerOptions(), require_skill_folder(Path(path))
    registry, offline = overrides.get("registry"), container.offline
    own = load(folder, registry=registry, offline=offline)
    if not (skill := own[0]).implicit:
        raise SkillkitError(
            f"a model may not choose {skill.name}, so its description triggers nothing",
            hint="Remove disable-model-invocation from its SKILL.md, "
            "or allow_implicit_invocation from its agents/openai.yaml.",
        )
    cases = _requests(skill, read_cases(folder, cases_file, with_triggers=True), case_names)
    warnings = [*own.warnings]
    trial_agent = choose_agent(agent, container, overrides)
    container = configure_container(container, overrides)[0]
    if any(case.setup for case in cases):
        container = apply_grants(own, container, on_warning=lambda _: None)
        if not container.packages and _needs_packages(skill):
            warnings.append(f"if a setup needs the packages of {skill.name}, add --install-deps")
    else:
        container = replace(container, requirements=(), packages=(), install_deps=False)
    competitors = load_competitors(own, folder, among, registry=registry, offline=offline)
    warnings += competitors.warnings
    if not competitors:
        warnings.append(
            f"{skill.name} has no competitor, so the test is easy; add some with --among"
        )
    eval_files = [*(folder / EVALS_FOLDER).rglob("*"), *filter(None, [cases_file])]
    # The first place in a catalog, which may be cut short, would flatter the skill.
    by_name = sorted([skill, *competitors], key=lambda each: each.name)
    return TriggerPlan(
        skill=skill,
        competitors=competitors,
        offered=Skills(_as_offered(each, eval_files) for each in by_name),
        cases=cases,
        cases_path=(cases_file or folder / EVALS_FOLDER).resolve(),
        trials=trials,
        agent=trial_agent,
        # Choosing a skill takes no host, and a competitor may be anybody's.
        container=replace(container, network=NetworkPolicy(), allow_packages=False),
        limits=limits,
        warnings=warnings,
    )


def _requests(skill: LoadedSkill, cases: Sequence[Case], names: Sequence[str]) -> Sequence[Case]:
    chosen = choose_cases(cases, names)
    requests = [case for case in chosen if case.should_trigger is not None]
    hint = "Give a case a skill_used check, or list requests under triggers as docs/evals.md shows."
    if names and (silent := [case.name for case in chosen if case.should_trigger is None]):
        raise CasesError(f"the case {silent[0]} has no skill_used check", hint=hint)
    if not requests:
        raise CasesError(f"no case says whether {skill.name} should be used", hint=hint)
    return requests


def _needs_packages(skill: LoadedSkill) -> bool:
    return any(need.kind != "program" for need in cached_needs(skill.folder, skill.digest).found)


def _as_offered(skill: LoadedSkill, eval_files: Sequence[Path]) -> LoadedSkill:
    """Return a copy that lacks its own evals, and those `eval_files` that lie in its folder."""
    hidden = paths_within(skill_root(Path(skill.path)), *eval_files) if skill.path else []
    return without_evals(Skills([skill]), hidden)[0]
