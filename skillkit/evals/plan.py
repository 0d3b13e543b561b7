"""Plans an eval: its two arms, its cases, and the options that all of its trials share."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from skillkit.agent import AgentOptions, ContainerOptions, RunLimits
from skillkit.agent.consent import Consent, apply_grants
from skillkit.agent.container import configure_container
from skillkit.bundle.files.disk import skill_folder
from skillkit.bundle.files.paths import is_skill_file
from skillkit.config import Endpoint
from skillkit.errors import BundleError, ConfigError, SkillkitError
from skillkit.evals.agents.builtin import BuiltInAgent
from skillkit.evals.agents.choice import choose_agent
from skillkit.evals.agents.protocol import TrialAgent
from skillkit.evals.cases import Case, read_cases
from skillkit.evals.checks import Expectation
from skillkit.evals.isolation import EVALS_FOLDER, without_evals
from skillkit.evals.results import Arm, ArmName, CheckResult, Run, Trial
from skillkit.evals.summary import summarise
from skillkit.loader import Skills, load
from skillkit.model import ScriptedModel
from skillkit.model.factory import check_endpoint
from skillkit.sources import Cache
from skillkit.text import listing

TRIALS, TRIAL_STEPS, TRIAL_SECONDS = 5, 50, 900
TRIAL_LIMITS = RunLimits(steps=TRIAL_STEPS, seconds=TRIAL_SECONDS)


class PlannedTrial(NamedTuple):
    case: Case
    number: int
    arm: ArmName


@dataclass(frozen=True, kw_only=True)
class EvalPlan:
    folder: Path
    arms: Mapping[ArmName, Arm]
    skills: Mapping[ArmName, Skills]
    """What each arm's agent gets: the skill, then those that it requires."""
    cases: Sequence[Case]
    cases_path: Path
    all_cases: bool
    trials: int
    """How often each case runs in each arm."""
    endpoint: Endpoint
    grader_model: str
    container: ContainerOptions
    agent: AgentOptions
    program: TrialAgent | None = None
    """This is another vendor's agent, which does the trials in place of skillkit's own loop."""
    grader_endpoint: Endpoint | None = None
    """This is where `grader_model` is, if not at `endpoint`."""
    reports: Sequence[str]
    """The reports that will be written inside `folder`, relative to it."""
    warnings: Sequence[str]

    @property
    def trial_agent(self) -> TrialAgent:
        return self.program or BuiltInAgent(self.endpoint)

    @property
    def grader(self) -> Endpoint:
        return replace(self.grader_endpoint or self.endpoint, model=self.grader_model)

    def rounds(self) -> Iterator[list[PlannedTrial]]:
        """Yield one case in both arms at a time. Every case runs once before any runs again."""
        for number in range(1, self.trials + 1):
            # Going first can cost time, such as to fill the endpoint's cache, so they take turns.
            arms = list(self.arms)[:: 1 if number % 2 else -1]
            for case in self.cases:
                yield [PlannedTrial(case, number, arm) for arm in arms]

    @property
    def fingerprint(self) -> str:
        """A hash that two plans share only if their trials can be counted together."""
        container, endpoint = self.container, self.endpoint
        # The default is not named, so that runs which were stored without it can still be resumed.
        api = {endpoint.api} - {"responses"}
        packages = {need.requirement for need in container.packages}
        other_access = [mount.target for mount in container.mounts]
        other_access += ["packages"] * container.allow_packages
        other_access += ["read-only"] * (container.mode == "read-only")
        other_access += map(str, (*container.writable, *container.files, *container.data))
        facts = [
            [[self.arms[arm].digest, *(s.digest for s in self.skills[arm])] for arm in self.arms],
            [[case.name, case.fingerprint] for case in self.cases],
            [self.trials, self.all_cases],
            [endpoint.model, self.grader_model, endpoint.base_url, endpoint.reasoning_effort, *api],
            [self.agent.limits.steps, self.agent.context_window],
            [container.backend, container.image, *container.requirements, *sorted(packages)],
            [*map(str, container.network.allowed), *other_access],
        ]
        facts += [[self.program.name]] if self.program else []
        facts += [[self.grader.base_url]] if self.grader.base_url != endpoint.base_url else []
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def new_run(self, agent_version: str | None = None) -> Run:
        return Run(
            id=str(uuid.uuid4()),
            skill=self.skills["candidate"][0].name,
            model=self.endpoint.model or "",
            agent=self.trial_agent.name,
            agent_version=agent_version,
            scripted=ScriptedModel.name in (self.endpoint.model, self.grader_model),
            started_at=int(time.time()),
            candidate=self.arms["candidate"],
            baseline=self.arms["baseline"],
            planned=len(self.cases) * self.trials * len(self.arms),
            all_cases=self.all_cases,
            model_written=any(case.model_written for case in self.cases),
        )

    def can_show_regression(self) -> bool:
        """Return whether there are enough trials for the worst outcome to be significant."""
        checks = {arm: [CheckResult(description="", passed=arm == "baseline")] for arm in self.arms}
        worst = [
            Trial(case=case.name, arm=arm, number=number, checks=checks[arm])
            for planned in self.rounds()
            for case, number, arm in planned
        ]
        run = self.new_run().model_copy(update={"trials": worst})
        return summarise(run).difference.verdict == "worse"


def plan_eval(
    path: str | Path,
    *,
    agent: str = BuiltInAgent.name,
    against: str | None = None,
    cases_file: Path | None = None,
    case_names: Sequence[str] = (),
    trials: int = TRIALS,
    grader_model: str | None = None,
    container: ContainerOptions | None = None,
    limits: RunLimits = TRIAL_LIMITS,
    consent: Consent = apply_grants,
    reports: Sequence[Path] = (),
    **overrides: Any,
) -> EvalPlan:
    """Plan to compare the skill in the folder `path` with no skill, or with the version `against`.

    `agent` is NAME[@PROFILE][=MODEL]. Its own profile and model do not change the grader's.
    `limits` apply to each trial, and their `tokens` also to the whole eval. `reports` are the files
    that the caller will write, which no agent may see. `overrides` are settings, such as `model`.
    """
    container, folder = container or ContainerOptions(), require_skill_folder(Path(path))
    registry, offline = overrides.get("registry"), container.offline
    candidate = load(folder, registry=registry, offline=offline)
    cases = read_cases(folder, cases_file)
    chosen = choose_cases(cases, case_names)
    trial_agent = choose_agent(agent, container, overrides)
    container, settings = configure_container(container, overrides)
    endpoint = trial_agent.endpoint
    grader = _grader(settings.endpoint(), grader_model, chosen) or endpoint
    baseline = Skills() if against is None else load(against, registry=registry, offline=offline)
    written = paths_within(folder, *reports)
    # An earlier report gives the expected results away, just as the cases do.
    hidden = [*paths_within(folder, cases_file), *written]
    return EvalPlan(
        folder=folder,
        arms={"candidate": _arm(candidate, written), "baseline": _arm(baseline, (), " (baseline)")},
        skills={
            "candidate": without_evals(candidate, hidden),
            "baseline": without_evals(baseline, hidden),
        },
        cases=chosen,
        cases_path=(cases_file or folder / EVALS_FOLDER).resolve(),
        all_cases=len(chosen) == len(cases),
        trials=trials,
        endpoint=endpoint,
        grader_model=check_endpoint(grader),
        grader_endpoint=None if replace(grader, model=endpoint.model) == endpoint else grader,
        program=None if isinstance(trial_agent, BuiltInAgent) else trial_agent,
        # Both arms get the hosts and packages that either needs, so that only the skill differs.
        container=consent(Skills([*candidate, *baseline]), container),
        agent=trial_options(endpoint, limits),
        reports=written,
        warnings=[*candidate.warnings, *baseline.warnings],
    )


def require_skill_folder(path: Path) -> Path:
    if not (folder := skill_folder(path)):
        raise BundleError(
            f"{path} {'is not a folder' if path.exists() else 'does not exist'}",
            hint="Give the skill's folder, which holds its SKILL.md and evals/.",
        )
    if not any(is_skill_file(entry.name) for entry in folder.iterdir()):
        inside = sorted(str(file.parent) for file in folder.glob("*/SKILL.md"))
        such_as = f", such as {listing(inside, 3)}" if inside else ""
        raise BundleError(f"{path} has no SKILL.md", hint=f"Give one skill's folder{such_as}.")
    return folder


def trial_options(endpoint: Endpoint, limits: RunLimits) -> AgentOptions:
    return AgentOptions(
        limits=limits,
        agents_md=False,  # It differs from author to author, and would sway the result.
        context_window=endpoint.context_window,
        server_compaction=endpoint.server_compaction,
        native_shell=endpoint.native_shell,
    )


def _grader(shared: Endpoint, model: str | None, cases: Sequence[Case]) -> Endpoint | None:
    """Return the grader that all agents share, or None if there is none and no case needs one."""
    if model := model or shared.model:
        return replace(shared, model=model)
    if any(isinstance(check, Expectation) for case in cases for check in case.checks):
        raise ConfigError(
            "no model is configured to grade the `expect` checks",
            hint="Name one with --grader-model.",
        )
    return None


def paths_within(folder: Path, *paths: Path | None) -> list[str]:
    """Return those of `paths` that are in `folder`, relative to it."""
    root, resolved = folder.resolve(), (path.resolve() for path in paths if path)
    return [path.relative_to(root).as_posix() for path in resolved if path.is_relative_to(root)]


def choose_cases(cases: Sequence[Case], names: Sequence[str]) -> Sequence[Case]:
    known = [case.name for case in cases]
    if unknown := [name for name in names if name not in known]:
        raise SkillkitError(
            f"there is no case called {unknown[0]!r}", hint=f"The cases are: {', '.join(known)}."
        )
    return [case for case in cases if case.name in names] if names else cases


def _arm(skills: Skills, reports: Sequence[str], suffix: str = "") -> Arm:
    if not skills:
        return Arm(title="no skill", digest=None)
    skill = skills[0]
    # A report is no edit to the skill, and must not keep the eval from being resumed.
    digest = skill.digest
    if reports:
        digest = Cache().require(skill.name, digest).without(reports).digest
    # A title may be published, so it holds no path or address of the author's.
    version = skill.label or digest.removeprefix("sha256:")[:8]
    return Arm(title=f"{skill.name} {version}{suffix}", digest=digest)
