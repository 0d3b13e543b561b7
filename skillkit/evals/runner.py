"""Runs an eval's trials side by side, within a budget, and resumes one that was stopped."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from skillkit.agent.relay import together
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

logger = logging.getLogger(__name__)


async def run_eval(
    plan: EvalPlan,
    *,
    jobs: int = JOBS,
    resume: bool = False,
    on_start: Callable[[Run, bool], None] = lambda _run, _resumed: None,
    on_trial: Callable[[Trial, int], None] = lambda _trial, _tokens: None,
    on_warning: Callable[[str], None] = logger.warning,
) -> Run:
    """Run the plan's trials, `jobs` at a time, and save each in the local database as it ends.

    `resume` keeps the trials of the same plan's last run, except those that ended in errors.
    `on_start` gets the run and whether it is resumed, and `on_trial` the tokens used so far.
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
            runs = Runs(database)
            earlier = runs.newest_with(plan.fingerprint) if resume else None
            run = earlier or plan.new_run()
            if not earlier:
                runs.add(run, plan.fingerprint)
            on_start(run, bool(earlier))
            budget = _Budget(plan.agent.limits.tokens)
            due = budget.due(plan, run)

            async def work() -> None:
                for planned in due:
                    trial = await run_trial(planned, plan, model, grader, budget.spend)
                    runs.save(run, trial)
                    budget.errors_in_a_row = budget.errors_in_a_row + 1 if trial.error else 0
                    on_trial(trial, budget.tokens)

            await together(work() for _ in range(jobs))
            if budget.stopped_by:
                on_warning(f"stopped early: {budget.stopped_by}")
            return runs.with_trials(run)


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
