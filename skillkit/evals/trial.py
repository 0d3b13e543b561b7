"""One trial: an agent works on a case in a fresh workspace, and what it leaves is graded."""

import json
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path

from skillkit.agent import agent_in, events
from skillkit.agent.container import open_container
from skillkit.agent.history import Entry, History
from skillkit.agent.prompt.attachments import injected_name
from skillkit.errors import SkillkitError
from skillkit.evals.cases import Case
from skillkit.evals.checks import Evidence
from skillkit.evals.grading import grade
from skillkit.evals.isolation import fresh_workspace
from skillkit.evals.plan import EvalPlan, PlannedTrial
from skillkit.evals.results import CheckResult, Trial
from skillkit.loader import LoadedSkill, Skills
from skillkit.loader.catalog import CONTAINER_ROOT
from skillkit.model import Model, Usage
from skillkit.model.items import OUTPUTS, Item

# A shorter line of a SKILL.md could turn up in a command's output by chance.
_DISTINCTIVE_CHARACTERS = 40


@dataclass(kw_only=True)
class _Log:
    """What has happened so far. It outlasts both a compaction and an error."""

    on_tokens: Callable[[int], None]
    transcript: list[Item] = field(default_factory=list)
    tokens: int = 0
    steps: int = 0
    seconds: float = 0
    answer: str = ""
    ending: events.Ending | None = None
    skill_used: bool | None = None

    def record(self, entry: Entry) -> None:
        if entry.kind != "restart":  # That is the context, and a summary of what we already have.
            self.transcript += entry.items

    def observe(self, event: events.Event) -> None:
        if isinstance(event, events.ModelReplied | events.Compacted):
            self.tokens += event.usage.total_tokens
            self.steps += isinstance(event, events.ModelReplied)
            self.on_tokens(event.usage.total_tokens)
        elif isinstance(event, events.TurnEnded):
            self.answer, self.ending = event.answer, event.reason


async def run_trial(
    planned: PlannedTrial,
    plan: EvalPlan,
    model: Model,
    grader: Model,
    on_tokens: Callable[[int], None],
) -> Trial:
    """Run and grade one trial. A failure is not raised, but becomes `Trial.error`."""
    case, number, arm = planned
    log = _Log(on_tokens=on_tokens)
    checks: list[CheckResult] = []
    error = None
    try:
        with fresh_workspace() as workspace:
            _place_files(case, workspace)
            await _work(planned, plan, model, workspace, log)
            checks, usage = await _check(case, plan, grader, workspace, log)
            on_tokens(usage.total_tokens)
    except (SkillkitError, OSError) as failure:
        error = str(failure)
    return Trial(
        case=case.name,
        arm=arm,
        number=number,
        error=error and _encodable(error),
        checks=checks,
        skill_used=log.skill_used,
        should_trigger=case.should_trigger,
        answer=_encodable(log.answer),
        tokens=log.tokens,
        steps=log.steps,
        seconds=log.seconds,
        transcript=json.loads(_encodable(json.dumps(log.transcript, ensure_ascii=False))),
    )


def _place_files(case: Case, workspace: Path) -> None:
    for place, source in case.files.items():
        target = workspace / place
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


async def _work(
    planned: PlannedTrial, plan: EvalPlan, model: Model, workspace: Path, log: _Log
) -> None:
    case, skills, history = planned.case, plan.skills[planned.arm], History(record=log.record)
    async with open_container(skills, workspace, plan.container) as container:
        await case.prepare(container)
        async with (
            agent_in(container, model, options=plan.agent, history=history) as agent,
            aclosing(agent.run(case.prompt)) as stream,
        ):
            start = time.monotonic()
            async for event in stream:
                log.observe(event)
            log.seconds = time.monotonic() - start
        if skills:
            root = container.sandbox.locate(CONTAINER_ROOT)
            log.skill_used = was_used(skills[0], root, log.transcript)
    # These two say more about the endpoint's speed and the budget than about the skill.
    if log.ending == "time_limit":
        raise SkillkitError("the trial ran out of time", hint="Raise --max-time.")
    if log.ending == "token_limit":
        raise SkillkitError("the trial alone used up the budget", hint="Raise --max-tokens.")


async def _check(
    case: Case, plan: EvalPlan, grader: Model, workspace: Path, log: _Log
) -> tuple[list[CheckResult], Usage]:
    # In a new container, no process of the agent's can watch a check or answer for it.
    async with open_container(Skills(), workspace, plan.container) as container:
        container.sandbox.set_environment(case.env)
        evidence = Evidence(
            answer=log.answer,
            skill_used=log.skill_used,
            container=container,
            transcript=log.transcript,
        )
        graded = await grade(case, evidence, grader=grader)
    checks = list(graded.checks)
    if log.ending == "step_limit" and not all(check.about_triggering for check in checks):
        checks.append(CheckResult(description=f"answers within {log.steps} steps", passed=False))
    return checks, graded.usage


def was_used(skill: LoadedSkill, root: str, transcript: Sequence[Item]) -> bool:
    """Whether the prompt brought the skill in, a call named its files, or one printed its text."""
    named = re.compile(rf"{re.escape(f'{root}/{skill.name}')}(?![\w-])")
    # A path can be spelled in any way, such as /skills/*/SKILL.md, but the text gives it away.
    # The line is from the frontmatter, since the body may quote the very files that are given.
    frontmatter, _, _ = skill.read_text().partition("\n---")
    longest_line = max(map(str.strip, frontmatter.splitlines()), key=len)
    quoted = json.dumps(longest_line)[1:-1]
    is_distinctive = len(longest_line) >= _DISTINCTIVE_CHARACTERS

    def shows_use(item: Item) -> bool:
        if item["type"] in OUTPUTS:
            return is_distinctive and quoted in json.dumps(item)
        if item["type"].endswith("_call"):
            return bool(named.search(json.dumps(item, ensure_ascii=False)))
        return injected_name(item) == skill.name

    return any(map(shows_use, transcript))


def _encodable(text: str) -> str:
    """An endpoint's JSON can hold half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
