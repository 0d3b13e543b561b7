"""Makes each request of a trigger run, and sees which skills the agent turns to first."""

import asyncio
import itertools
import json
import logging
import re
from collections.abc import Callable, Mapping
from contextlib import aclosing
from functools import cache

from skillkit.agent.relay import run_concurrently
from skillkit.errors import SkillkitError
from skillkit.evals.agents.builtin import BuiltInAgent
from skillkit.evals.agents.protocol import Ended, Recorded, Requested, Spent, Task, Used
from skillkit.evals.cases import Case
from skillkit.evals.isolation import check_isolation, fresh_workspace
from skillkit.evals.plan import trial_options
from skillkit.evals.runner import JOBS, Budget
from skillkit.evals.trial import check_ending, error_text, storable
from skillkit.evals.triggers import wording
from skillkit.evals.triggers.plan import TriggerPlan
from skillkit.evals.triggers.results import Competitor, TriggerCase, TriggerRun, TriggerTrial
from skillkit.evals.wording import NO_USAGE
from skillkit.loader import catalog_budget
from skillkit.model import ScriptedModel, open_model
from skillkit.model.items import Item
from skillkit.model.protocol import SupportsContextWindow
from skillkit.text import count

_ESCAPES_AND_PUNCTUATION = re.compile(r"\\.|\W")

logger = logging.getLogger(__name__)


async def run_triggers(
    plan: TriggerPlan,
    *,
    jobs: int = JOBS,
    on_warning: Callable[[str], None] = logger.warning,
    on_cancel: Callable[[TriggerRun], None] = lambda _: None,
) -> TriggerRun:
    """Run the plan's trials, `jobs` at a time. Nothing is saved.

    If the run is cancelled after some trials have ended, `on_cancel` gets those.
    Lines of progress go to the `on_progress` of the plan's container.
    """
    for warning in plan.warnings:
        on_warning(warning)
    # Its warnings are of packages that the skills lack, and no trial gets as far as those.
    await check_isolation(plan.offered, plan.cases_path, plan.container)
    version = await plan.agent.check(plan.container)
    if await _outgrows_catalog(plan):
        on_warning(
            f"{len(plan.offered):,} skills are too many for skillkit's catalog, which lists the "
            "first few by name and leaves the model to search for the rest"
        )
    note, model = plan.container.on_progress or logger.info, plan.agent.endpoint.model or ""
    planned, done = len(plan.cases) * plan.trials, itertools.count(1)
    note(f"Running {count(planned, 'trial')} in {plan.agent.name} on {model}")
    budget, warn_once = Budget(plan.limits.tokens), cache(on_warning)
    due = budget.due([(case, n)] for n in range(1, plan.trials + 1) for case in plan.cases)
    trials: dict[str, list[TriggerTrial]] = {case.name: [] for case in plan.cases}

    async def work() -> None:
        for case, number in due:
            trial = await _run_trial(plan, case, number, budget.spend, warn_once)
            trials[case.name].append(trial)
            budget.record(trial.error)
            if plan.limits.tokens and trial.steps and not trial.tokens:
                warn_once(NO_USAGE)
            progress = f"{next(done)}/{planned}, {budget.tokens:,} tokens"
            note(f"[{progress}] {case.name} #{number}: {wording.trial_outcome(trial)}")

    try:
        await run_concurrently(work() for _ in range(jobs))
    except asyncio.CancelledError:
        if any(trials.values()):
            on_cancel(_as_run(plan, version, trials))
        raise
    if budget.stopped_by:
        on_warning(f"stopped early: {budget.stopped_by}")
    return _as_run(plan, version, trials)


def _as_run(
    plan: TriggerPlan, version: str | None, trials: Mapping[str, list[TriggerTrial]]
) -> TriggerRun:
    model = plan.agent.endpoint.model or ""
    return TriggerRun(
        skill=plan.skill.name,
        description=plan.skill.description,
        agent=plan.agent.name,
        agent_version=version,
        model=model,
        scripted=model == ScriptedModel.name,
        planned=len(plan.cases) * plan.trials,
        competitors=[
            Competitor(name=each.name, description=each.description, digest=each.digest)
            for each in plan.competitors
        ],
        cases=[
            TriggerCase(
                name=case.name,
                prompt=case.prompt,
                should_trigger=bool(case.should_trigger),
                model_written=case.model_written,
                trials=sorted(trials[case.name], key=lambda trial: trial.number),
            )
            for case in plan.cases
        ],
    )


async def _outgrows_catalog(plan: TriggerPlan) -> bool:
    if not isinstance(plan.agent, BuiltInAgent):
        return False  # Another agent has its own budget, and its own way to keep to it.
    window = plan.agent.endpoint.context_window
    async with open_model(plan.agent.endpoint) as model:
        if not window and isinstance(model, SupportsContextWindow):
            window = await model.context_window()
    return not plan.offered.fits(catalog_budget(window))


async def _run_trial(
    plan: TriggerPlan,
    case: Case,
    number: int,
    spend: Callable[[int], None],
    on_warning: Callable[[str], None],
) -> TriggerTrial:
    used: list[str] = []
    transcript: list[Item] = []
    shown: list[bool] = []
    tokens, steps, ending, error = 0, 0, None, None
    try:
        with fresh_workspace() as workspace:
            case.place_files(workspace)
            task = Task(
                prompt=case.prompt,
                skills=plan.offered,
                workspace=workspace,
                container=plan.container,
                options=trial_options(plan.agent.endpoint, plan.limits),
                prepare=case.prepare,
                stop_at_use=True,
                on_warning=on_warning,
            )
            async with aclosing(plan.agent.work(task)) as reports:
                async for report in reports:
                    match report:
                        case Requested(body):
                            shown.append(_quotes(body, plan.skill.description))
                        case Recorded(items):
                            transcript += items
                        case Spent():
                            tokens, steps = tokens + report.tokens, steps + report.steps
                            spend(report.tokens)
                        case Used(skill):
                            used.append(skill)
                        case Ended(reason):
                            ending = reason
        if not used:
            check_ending(ending)
    except (SkillkitError, OSError) as failure:
        error = error_text(failure)
    return TriggerTrial(
        number=number,
        taken_by=tuple(sorted(used)),
        error=error,
        out_of_steps=ending == "step_limit" and not used,
        description_withheld=bool(shown) and not any(shown),
        tokens=tokens,
        steps=steps,
        transcript=storable(transcript),
    )


def _quotes(request: str, text: str) -> bool:
    """Return whether the JSON `request` has all the words of `text`, however they are spaced."""
    whole, part = (
        _ESCAPES_AND_PUNCTUATION.sub("", json.dumps(each, ensure_ascii=False))
        for each in (json.loads(request), text)
    )
    return part in whole
