"""Plans and runs the same eval in several agents, or on several models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from skillkit.agent import ContainerOptions
from skillkit.agent.consent import Consent, apply_grants
from skillkit.evals.plan import EvalPlan, plan_eval
from skillkit.evals.results import Run, Trial
from skillkit.evals.runner import run_eval
from skillkit.evals.wording import NO_USAGE
from skillkit.loader import Skills


def plan_evals(
    path: str | Path, agents: Sequence[str], *, consent: Consent = apply_grants, **choices: Any
) -> list[EvalPlan]:
    """Return a plan for each of `agents`, with the `choices` of `plan_eval`. Consent is asked once.

    Two ways of naming the same agent and model give one plan.
    """
    granted: ContainerOptions | None = None

    def consent_once(skills: Skills, options: ContainerOptions) -> ContainerOptions:
        nonlocal granted
        granted = granted or consent(skills, options)
        return granted

    plans = [plan_eval(path, agent=agent, consent=consent_once, **choices) for agent in agents]
    first, *others = {plan.fingerprint: plan for plan in plans}.values()
    return [first, *(replace(plan, warnings=()) for plan in others)]


async def run_evals(
    plans: Sequence[EvalPlan],
    on_run: Callable[[Run], None],
    *,
    jobs: int,
    resume: bool,
    on_warning: Callable[[str], None],
) -> None:
    """Run the plans one after another, each with its own budget, and hand over each as it ends."""
    for plan in plans[1:]:  # An agent that cannot start shows before the first spends anything.
        await plan.trial_agent.check(plan.container)
    warn_once = cache(on_warning)  # The agents' sandboxes lack the same programs.

    def check_usage(trial: Trial) -> None:
        if plans[0].agent.limits.tokens and trial.steps and not trial.tokens:
            warn_once(NO_USAGE)

    run = partial(run_eval, jobs=jobs, resume=resume, on_trial=check_usage, on_warning=warn_once)
    for plan in plans:
        on_run(await run(plan))
