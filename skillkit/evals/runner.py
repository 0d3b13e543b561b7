"""Runs an eval's trials side by side, within a budget, and resumes one that was stopped."""

import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from skillkit.agent.relay import run_concurrently
from skillkit.database import Database
from skillkit.evals.isolation import check_isolation
from skillkit.evals.plan import EvalPlan, PlannedTrial
from skillkit.evals.results import Run, Trial
from skillkit.evals.store import Runs
from skillkit.evals.trial import run_trial
from skillkit.model import open_model

JOBS = 4
# By then the endpoint is down or the key is wrong, and every other trial would only wait to fail.
MOST_ERRORS_IN_A_ROW = 4
_NOTHING_TO_RESUME = "no earlier run has these skills, cases, model and flags, so this one is new"

logger = logging.getLogger(__name__)


async def run_eval(
    plan: EvalPlan,
    *,
    jobs: int = JOBS,
    resume: bool = False,
    on_trial: Callable[[Trial], None] = lambda _: None,
    on_warning: Callable[[str], None] = logger.warning,
) -> Run:
    """Run the plan's trials, `jobs` at a time, and save each in the local database as it ends.

    `resume` keeps the trials of the same plan's last run, except those that ended in errors.
    Lines of progress go to the `on_progress` of the plan's container.
    """
    for warning in plan.warnings:
        on_warning(warning)
    for warning in await check_isolation(plan.skills["candidate"], plan.cases_path, plan.container):
        on_warning(warning)
    async with (
        open_model(plan.endpoint) as model,
        open_model(replace(plan.endpoint, model=plan.grader_model)) as grader,
    ):
        with closing(Database()) as database:
            runs, note = Runs(database), plan.container.on_progress or logger.info
            if resume and (run := next(runs.newest_first("setup", plan.fingerprint), None)):
                note(f"Resuming: {run.missing} of {run.planned:,} trials to go")
            else:
                if resume:
                    on_warning(_NOTHING_TO_RESUME)
                runs.add(run := plan.new_run(), plan.fingerprint)
                arms = f"{run.candidate.title} against {run.baseline.title}"
                note(f"Running {run.planned:,} trials on {run.model}: {arms}")
            budget = _Budget(plan.agent.limits.tokens)
            due, done = budget.due(plan, run), itertools.count(run.planned - run.missing + 1)

            async def work() -> None:
                for planned in due:
                    trial = await run_trial(planned, plan, model, grader, budget.spend)
                    runs.save(run, trial)
                    budget.errors_in_a_row = budget.errors_in_a_row + 1 if trial.error else 0
                    progress = f"{next(done)}/{run.planned}, {budget.tokens:,} tokens"
                    note(f"[{progress}] {_describe(trial, plan)}")
                    on_trial(trial)

            await run_concurrently(work() for _ in range(jobs))
            if budget.stopped_by:
                on_warning(f"stopped early: {budget.stopped_by}")
            return runs.with_trials(run)


def _describe(trial: Trial, plan: EvalPlan) -> str:
    usage = "skill used" if trial.skill_used else "skill not used"
    outcome = {True: "passed", False: "failed", None: usage}[trial.passed]
    error = trial.error and f"error: {' '.join(trial.error.split())}"
    return f"{trial.case} #{trial.number}, {plan.arms[trial.arm].title}: {error or outcome}"


@dataclass
class _Budget:
    """Hands out trials until too many tokens are used, or too many errors come in a row."""

    most_tokens: int | None
    tokens: int = 0
    errors_in_a_row: int = 0
    stopped_by: str | None = None

    def spend(self, tokens: int) -> None:
        self.tokens += tokens

    def due(self, plan: EvalPlan, run: Run) -> Iterator[PlannedTrial]:
        """Yield the trials that `run` lacks. Stop only between rounds, so that the arms match."""
        had = {(each.case, each.number, each.arm) for each in run.trials if not each.error}
        for planned in plan.rounds():
            if due := [it for it in planned if (it.case.name, it.number, it.arm) not in had]:
                if self.most_tokens is not None and self.tokens >= self.most_tokens:
                    self.stopped_by = f"the budget of {self.most_tokens:,} tokens is spent"
                elif self.errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
                    self.stopped_by = f"{self.errors_in_a_row} trials in a row ended in errors"
                if self.stopped_by:
                    return
                yield from due
