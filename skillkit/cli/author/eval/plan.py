"""From the flags of `skillkit eval` to the plan of its trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillkit.agent import AgentOptions, RunLimits
from skillkit.bundle.files.disk import skill_folder
from skillkit.cli import output
from skillkit.cli.container_options import AccessFlags
from skillkit.cli.model_options import configured_endpoint
from skillkit.config import load_settings
from skillkit.errors import BundleError, SkillkitError
from skillkit.evals.cases import Case, read_cases
from skillkit.evals.isolation import EVALS_FOLDER, cached_bundle, without_evals
from skillkit.evals.results import Arm
from skillkit.evals.runner import Contender, Plan
from skillkit.evals.trial import Conditions
from skillkit.loader import Skills, load
from skillkit.model import HttpModel, open_model


@dataclass(frozen=True, kw_only=True)
class EvalFlags(AccessFlags):
    path: Path
    against: str | None
    cases_file: Path | None
    case_names: tuple[str, ...]
    trials: int
    jobs: int
    max_tokens: int | None
    max_steps: int
    max_time: int
    resume: bool
    min_pass: float | None
    fail_on_regression: bool
    as_json: bool
    junit: Path | None
    html: Path | None
    profile: str | None
    model: str | None
    base_url: str | None
    api: str | None
    reasoning_effort: str | None
    context_window: int | None
    grader_model: str | None
    registry: str | None
    offline: bool

    @property
    def folder(self) -> Path:
        if folder := skill_folder(self.path):
            return folder
        raise BundleError(
            f"{self.path} {'is not a folder' if self.path.exists() else 'does not exist'}",
            hint="Give the skill's folder, which holds its SKILL.md and evals/.",
        )

    @property
    def cases_path(self) -> Path:
        return (self.cases_file or self.folder / EVALS_FOLDER).resolve()

    @property
    def reports_within(self) -> list[str]:
        return self.within_skill(self.junit, self.html)

    def within_skill(self, *paths: Path | None) -> list[str]:
        """Those of `paths` that are in the skill's folder, relative to it."""
        root = self.folder.resolve()
        resolved = (path.resolve() for path in paths if path)
        return [path.relative_to(root).as_posix() for path in resolved if path.is_relative_to(root)]


def make_plan(flags: EvalFlags) -> tuple[Plan, Sequence[HttpModel]]:
    """The plan, and the models for the caller to close. May ask what the skills can reach."""
    candidate = _load(flags.folder, flags)
    cases = read_cases(flags.folder, flags.cases_file)
    chosen = _chosen(cases, flags.case_names)
    settings = load_settings(
        profile=flags.profile,
        model=flags.model,
        base_url=flags.base_url,
        api=flags.api,
        reasoning_effort=flags.reasoning_effort,
        context_window=flags.context_window,
        registry=flags.registry,
    )
    endpoint = configured_endpoint(settings)
    model = open_model(endpoint)
    grader = open_model(replace(endpoint, model=flags.grader_model or model.name))
    # The default is not named, so that runs which were stored without it can still be resumed.
    other_api = {endpoint.api} - {"responses"}
    baseline = _load(flags.against, flags) if flags.against is not None else Skills()
    # An earlier report gives the expected results away, just as the cases do.
    hidden = flags.within_skill(flags.cases_file, flags.junit, flags.html)
    # Both arms get the hosts and packages that either needs, so that only the skill differs.
    container = flags.container_options(
        Skills([*candidate, *baseline]), settings, offline=flags.offline
    )
    plan = Plan(
        contenders={
            "candidate": _contender(candidate, hidden, reports=flags.reports_within),
            "baseline": _contender(baseline, hidden, ref=flags.against),
        },
        cases=chosen,
        all_cases=len(chosen) == len(cases),
        trials=flags.trials,
        conditions=Conditions(
            model=model,
            grader=grader,
            container=container,
            agent=AgentOptions(
                limits=RunLimits(
                    steps=flags.max_steps, tokens=flags.max_tokens, seconds=flags.max_time
                ),
                context_window=endpoint.context_window,
                server_compaction=endpoint.server_compaction,
                native_shell=endpoint.native_shell,
            ),
        ),
        endpoint=(endpoint.base_url, endpoint.reasoning_effort, *other_api),
    )
    return plan, (model, grader)


def _load(ref: str | Path, flags: EvalFlags) -> Skills:
    skills = load(ref, registry=flags.registry, offline=flags.offline)
    for warning in skills.warnings:
        output.warn(warning)
    return skills


def _chosen(cases: Sequence[Case], names: Sequence[str]) -> Sequence[Case]:
    known = [case.name for case in cases]
    if unknown := [name for name in names if name not in known]:
        raise SkillkitError(
            f"there is no case called {unknown[0]!r}", hint=f"The cases are: {', '.join(known)}."
        )
    return [case for case in cases if case.name in names] if names else cases


def _contender(
    skills: Skills, hidden: Sequence[str], *, ref: str | None = None, reports: Sequence[str] = ()
) -> Contender:
    if not skills:
        return Contender(Arm(title="no skill", digest=None), skills)
    skill = skills[0]
    # A report that this command writes is no edit to the skill, and must not defeat --resume.
    digest = cached_bundle(skill).without(reports).digest if reports else skill.digest
    # A title may be published, so it holds no path or address of the author's.
    version = skill.label or digest.removeprefix("sha256:")[:8]
    title = f"{skill.name} {version}{' (baseline)' if ref else ''}"
    return Contender(Arm(title=title, digest=digest), without_evals(skills, hidden))
