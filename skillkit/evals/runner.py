"""Runs an eval's trials side by side, within a budget, and picks up where it was stopped."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from skillkit.agent.relay import together
from skillkit.evals.cases import Case
from skillkit.evals.results import Arm, ArmName, Run, Trial
from skillkit.evals.store import Runs
from skillkit.evals.trial import Conditions, Slot, run_trial
from skillkit.loader import Skills
from skillkit.model import ScriptedModel

# By then the endpoint is down or the key is wrong, and every other trial would only wait to fail.
MOST_ERRORS_IN_A_ROW = 4


@dataclass(frozen=True)
class Contender:
    """One arm. `skills` is what its agent gets: the skill, then those that it requires."""

    arm: Arm
    skills: Skills


@dataclass(frozen=True, kw_only=True)
class Plan:
    contenders: Mapping[ArmName, Contender]
    cases: Sequence[Case]
    all_cases: bool
    trials: int
    """Of each case, in each arm."""
    conditions: Conditions
    endpoint: Sequence[str | None] = ()
    """What else tells this model from another of its name, such as the address."""

    def rounds(self) -> Iterator[list[Slot]]:
        """A case in both arms. Every case has one round before any has its next."""
        for number in range(1, self.trials + 1):
            # Going first can cost time, such as to fill the endpoint's cache, so they take turns.
            arms = list(self.contenders)[:: 1 if number % 2 else -1]
            for case in self.cases:
                yield [Slot(case, number, arm) for arm in arms]

    @property
    def setup(self) -> str:
        """Equal for two plans only if their trials can be counted together."""
        conditions, container = self.conditions, self.conditions.container
        packages = {need.requirement for need in container.packages}
        other_access = [mount.target for mount in container.mounts]
        other_access += ["packages"] * container.allow_packages
        facts = [
            [
                [each.arm.digest, *(skill.digest for skill in each.skills)]
                for each in self.contenders.values()
            ],
            [[case.name, case.fingerprint] for case in self.cases],
            [self.trials, self.all_cases],
            [conditions.model.name, conditions.grader.name, *self.endpoint],
            [conditions.agent.limits.steps, conditions.agent.context_window],
            [container.backend, container.image, *container.requirements, *sorted(packages)],
            [*map(str, container.network.allowed), *other_access],
        ]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def new_run(self) -> Run:
        models = (self.conditions.model.name, self.conditions.grader.name)
        return Run(
            id=str(uuid.uuid4()),
            skill=self.contenders["candidate"].skills[0].name,
            model=self.conditions.model.name,
            scripted=ScriptedModel.name in models,
            started_at=int(time.time()),
            candidate=self.contenders["candidate"].arm,
            baseline=self.contenders["baseline"].arm,
            planned=len(self.cases) * self.trials * len(self.contenders),
            all_cases=self.all_cases,
        )


class Runner:
    """Gives `run`, which is already in `runs`, the trials that it lacks or that ended in errors."""

    def __init__(self, plan: Plan, run: Run, runs: Runs, *, budget: int | None = None) -> None:
        self._plan = plan
        self._run = run
        self._runs = runs
        self._budget = budget
        self._errors_in_a_row = 0
        self.done = run.planned - run.missing
        self.tokens = 0
        """Used by this runner, the grader's included."""
        self.stopped_by: str | None = None
        """Why some trials were not started."""

    async def finish(self, *, jobs: int, on_trial: Callable[[Trial], None]) -> Run:
        slots = self._due()

        async def work() -> None:
            for slot in slots:
                on_trial(await self._take(slot))

        await together(work() for _ in range(jobs))
        return self._runs.with_trials(self._run)

    def _due(self) -> Iterator[Slot]:
        """Stops only between rounds, which leaves both arms with the same trials."""
        had = {(each.case, each.number, each.arm) for each in self._run.trials if not each.error}
        for slots in self._plan.rounds():
            if due := [
                slot for slot in slots if (slot.case.name, slot.number, slot.arm) not in had
            ]:
                self.stopped_by = self._reason_to_stop()
                if self.stopped_by:
                    return
                yield from due

    def _reason_to_stop(self) -> str | None:
        if self._budget is not None and self.tokens >= self._budget:
            return f"the budget of {self._budget:,} tokens is spent"
        if self._errors_in_a_row >= MOST_ERRORS_IN_A_ROW:
            return f"{self._errors_in_a_row} trials in a row ended in errors"
        return None

    async def _take(self, slot: Slot) -> Trial:
        skills = self._plan.contenders[slot.arm].skills
        trial = await run_trial(slot, skills, self._plan.conditions, self._spend)
        self._runs.save(self._run, trial)
        self._errors_in_a_row = self._errors_in_a_row + 1 if trial.error else 0
        self.done += 1
        return trial

    def _spend(self, tokens: int) -> None:
        self.tokens += tokens
