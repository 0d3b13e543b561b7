"""Runs one trial: an agent works on a case in a fresh workspace, and what it leaves is graded."""

import json
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path

from skillkit.agent import events, open_container
from skillkit.errors import SkillkitError
from skillkit.evals.agents.protocol import Ended, Recorded, Report, Spent, Started, Task, Used
from skillkit.evals.cases import Case
from skillkit.evals.checks import Evidence
from skillkit.evals.grading import grade
from skillkit.evals.isolation import for_trial, fresh_workspace
from skillkit.evals.plan import EvalPlan, PlannedTrial
from skillkit.evals.results import CheckResult, Trial
from skillkit.loader import Skills
from skillkit.model import Model
from skillkit.model.items import Item, encodable


async def run_trial(
    planned: PlannedTrial,
    plan: EvalPlan,
    grader: Model,
    spend: Callable[[int], None],
    on_warning: Callable[[str], None],
) -> Trial:
    """Run and grade one trial, telling `spend` of its tokens. A failure becomes `Trial.error`."""
    case, number, arm = planned
    attempt = _Attempt(case, plan, spend, on_warning)
    checks, error = [], None
    try:
        with fresh_workspace() as workspace:
            case.place_files(workspace)
            await attempt.work(workspace, plan.skills[arm])
            checks = await attempt.check(workspace, grader)
    except (SkillkitError, OSError) as failure:
        error = error_text(failure)
    return Trial(
        case=case.name,
        arm=arm,
        number=number,
        error=error,
        checks=checks,
        skill_used=attempt.skill_used,
        should_trigger=case.should_trigger,
        answer=encodable(attempt.answer),
        tokens=attempt.tokens,
        steps=attempt.steps,
        seconds=attempt.seconds,
        transcript=storable(attempt.transcript),
    )


@dataclass
class _Attempt:
    """An agent's work on a case. What it has recorded outlasts both a compaction and an error."""

    case: Case
    plan: EvalPlan
    spend: Callable[[int], None]
    on_warning: Callable[[str], None]
    transcript: list[Item] = field(default_factory=list)
    tokens: int = 0
    steps: int = 0
    started: float = 0
    seconds: float = 0
    answer: str = ""
    ending: events.Ending | None = None
    used: set[str] = field(default_factory=set)
    skill_used: bool | None = None

    async def work(self, workspace: Path, skills: Skills) -> None:
        task = Task(
            prompt=self.case.prompt,
            skills=skills,
            workspace=workspace,
            container=for_trial(self.plan.container),
            options=self.plan.agent,
            prepare=self.case.prepare,
            on_warning=self.on_warning,
        )
        async with aclosing(self.plan.trial_agent.work(task)) as reports:
            async for report in reports:
                self._observe(report)
        if skills:
            self.skill_used = skills[0].name in self.used
        check_ending(self.ending)

    async def check(self, workspace: Path, grader: Model) -> list[CheckResult]:
        # In a new container, no process of the agent's can watch a check or answer for it.
        async with open_container(Skills(), workspace, self.plan.container) as container:
            container.sandbox.set_environment(self.case.env)
            evidence = Evidence(self.answer, self.skill_used, container, self.transcript)
            checks, usage = await grade(self.case, evidence, grader=grader)
        self.spend(usage.total_tokens)
        if self.ending == "step_limit" and not all(check.about_triggering for check in checks):
            description = f"answers within {self.steps} steps"
            checks.append(CheckResult(description=description, passed=False))
        return checks

    def _observe(self, report: Report) -> None:
        match report:
            case Started():
                self.started = time.monotonic()
            case Recorded(items):
                self.transcript += items
            case Spent(tokens, steps):
                self.tokens += tokens
                self.steps += steps
                self.spend(tokens)
            case Used(skill):
                self.used.add(skill)
            case Ended(reason, answer):
                self.answer, self.ending = answer, reason
                self.seconds = time.monotonic() - self.started


def check_ending(ending: events.Ending | None) -> None:
    """Raise `SkillkitError` if this ending leaves a trial without an outcome."""
    # These two say more about the endpoint's speed and the budget than about the skill.
    if ending == "time_limit":
        raise SkillkitError("the trial ran out of time", hint="Raise --max-time.")
    if ending == "token_limit":
        raise SkillkitError("the trial alone used up the budget", hint="Raise --max-tokens.")


def error_text(failure: SkillkitError | OSError) -> str:
    """Return a trial's error, whose hint still reads as a sentence where reports join the lines."""
    if isinstance(failure, SkillkitError) and failure.hint:
        return encodable(f"{failure.message.removesuffix('.')}.\n  {failure.hint}")
    return encodable(str(failure))


def storable(transcript: list[Item]) -> list[Item]:
    """Return `transcript` without the lone surrogates that stand for stray bytes."""
    cleaned: list[Item] = json.loads(encodable(json.dumps(transcript, ensure_ascii=False)))
    return cleaned
