"""Runs an eval's trials side by side, within a budget, and resumes one that was stopped."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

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

T = TypeVar("T")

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
    version = await plan.trial_agent.check(plan.container)
    async with open_model(plan.grader) as grader:
        with closing(Database()) as database:
            runs, note = Runs(database), plan.container.on_progress or logger.info
            earlier = runs.newest_first("setup", plan.fingerprint)
            if resume and (run := next((r for r in earlier if r.agent_version == version), None)):
                note(f"Resuming: {run.missing} of {run.planned:,} trials to go")
            else:
                if resume:
                    on_warning(_NOTHING_TO_RESUME)
                runs.add(run := plan.new_run(version), plan.fingerprint)
                arms = f"{run.candidate.title} against {run.baseline.title}"
                where = f" in {run.agent} {version}" if version else ""
                note(f"Running {run.planned:,} trials{where} on {run.model}: {arms}")
            budget, warn_once = Budget(plan.agent.limits.tokens), cache(on_warning)
            due = budget.due(_remaining_rounds(plan, run))
            done = itertools.count(run.planned - run.missing + 1)

            async def work() -> None:
                for planned in due:
                    trial = await run_trial(planned, plan, grader, budget.spend, warn_once)
                    runs.save(run, trial)
                    budget.record(trial.error)
                    progress = f"{next(done)}/{run.planned}, {budget.tokens:,} tokens"
                    note(f"[{progress}] {_describe(trial, plan)}")
                    on_trial(trial)

            await run_concurrently(work() for _ in range(jobs))
            if budget.stopped_by:
                on_warning(f"stopped early: {budget.stopped_by}")
            return runs.with_trials(run)


def _remaining_rounds(plan: EvalPlan, run: Run) -> Iterator[list[PlannedTrial]]:
    """Yield the plan's rounds, without the trials that `run` has."""
    had = {(each.case, each.number, each.arm) for each in run.trials if not each.error}
    for planned in plan.rounds():
        yield [each for each in planned if (each.case.name, each.number, each.arm) not in had]


def _describe(trial: Trial, plan: EvalPlan) -> str:
    usage = "skill used" if trial.skill_used else "skill not used"
    outcome = {True: "passed", False: "failed", None: usage}[trial.passed]
    error = trial.error and f"error: {' '.join(trial.error.split())}"
    return f"{trial.case} #{trial.number}, {plan.arms[trial.arm].title}: {error or outcome}"


@dataclass
class Budget:
    """Hands out trials until too many tokens are used, or too many errors come in a row."""

    most_tokens: int | None
    tokens: int = 0
    errors_in_a_row: int = 0
    stopped_by: str | None = None

    def spend(self, tokens: int) -> None:
        self.tokens += tokens

    def record(self, error: str | None) -> None:
        self.errors_in_a_row = self.errors_in_a_row + 1 if error else 0

    def due(self, rounds: Iterable[Sequence[T]]) -> Iterator[T]:
        """Yield each round's trials. Stop only between rounds, so that the arms match."""
        for trials in filter(None, rounds):
            if self.most_tokens is not None and self.tokens >= self.most_tokens:
                self.stopped_by = f"the budget of {self.most_tokens:,} tokens is spent"
            elif self.errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
                self.stopped_by = f"{self.errors_in_a_row} trials in a row ended in errors"
            if self.stopped_by:
                return
            yield from trials
