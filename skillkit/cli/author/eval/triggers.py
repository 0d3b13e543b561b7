"""Runs `skillkit eval --triggers`, and prints who took each request."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import click
from click.core import ParameterSource

from skillkit.cli import output
from skillkit.cli.author.eval.modes import SHARED_FLAGS, refuse_other_flags
from skillkit.cli.author.eval.report import clipped
from skillkit.cli.author.eval.running import announce_agents, collect_runs
from skillkit.cli.container_options import take_container, take_limits
from skillkit.cli.output import count, one_line, result
from skillkit.errors import SkillkitError
from skillkit.evals.triggers import wording
from skillkit.evals.triggers.plan import TRIGGER_STEPS, TRIGGER_TRIALS, TriggerPlan, plan_triggers
from skillkit.evals.triggers.results import TriggerRun
from skillkit.evals.triggers.runner import run_triggers
from skillkit.evals.wording import percent, precision_and_recall, tokens
from skillkit.text import listing

_FLAGS = {
    *SHARED_FLAGS,
    *("path", "among", "agents", "case_names", "min_pass", "as_json", "install_deps"),
    *("trials", "jobs", "max_tokens", "max_steps", "max_time"),
}
_DEFAULTS = {"trials": TRIGGER_TRIALS, "max_steps": TRIGGER_STEPS}
_PROMPT_WIDTH, _DESCRIPTION_WIDTH, _COMPETITORS_SHOWN, _ERRORS_SHOWN = 50, 1024, 20, 5


def evaluate_triggers(context: click.Context) -> None:
    """Run the triggers with the parameters of `skillkit eval`, once for each agent."""
    plans, flags = _plan(context), context.params
    announce_agents([plan.agent.endpoint for plan in plans], plans[0].limits.tokens)
    runs, stop = collect_runs(partial(_run, plans, flags["jobs"]))
    by_run = [list(_failures(run, flags["min_pass"])) for run in runs]
    failures = [each for found in by_run for each in found]
    if len(runs) < len(plans):
        failures.append(f"{len(plans) - len(runs)} of the {len(plans)} agents did not finish")
    if flags["as_json"]:
        documents = [
            run.model_dump(mode="json") | {"failures": found}
            for run, found in zip(runs, by_run, strict=True)
        ]
        several = {"format": 1, "kind": "triggers", "runs": documents, "failures": failures}
        output.print_json(several if len(flags["agents"]) > 1 else documents[0])
    else:
        for run in runs:
            if run is not runs[0]:
                result()
            _print_report(run)
    if stop or failures:
        raise stop or SkillkitError("; ".join(failures))


def _plan(context: click.Context) -> list[TriggerPlan]:
    refuse_other_flags(context, "--triggers", _FLAGS)
    flags: dict[str, Any] = context.params | {
        name: value
        for name, value in _DEFAULTS.items()
        if context.get_parameter_source(name) is ParameterSource.DEFAULT
    }
    container, _ = take_container(flags)
    limits = take_limits(flags)
    printing = {"agents", "jobs", "min_pass", "as_json"}
    choices = {name: flags[name] for name in (flags.keys() & _FLAGS) - printing}
    plan = partial(plan_triggers, container=container, limits=limits, **choices)
    return [plan(agent=agent) for agent in dict.fromkeys(flags["agents"])] or [plan()]


async def _run(
    plans: Sequence[TriggerPlan], jobs: int, on_run: Callable[[TriggerRun], None]
) -> None:
    for plan in plans[1:]:  # A fault shows before the first agent has spent any tokens.
        await plan.agent.check(plan.container)
    warn = cache(output.warn)  # The plans have the same warnings.
    for plan in plans:
        on_run(await run_triggers(plan, jobs=jobs, on_warning=warn, on_cancel=on_run))


def _failures(run: TriggerRun, min_pass: float | None) -> Iterator[str]:
    where = f"in {run.agent} on {run.model}"
    if run.missing or run.rate is None:
        yield f"{where}, {run.missing} of {count(run.planned, 'trial')} did not run or had errors"
    elif min_pass is not None and run.rate < min_pass:
        yield f"{where}, the pass rate, {run.rate:.1%}, is below --min-pass {min_pass:.1%}"


def _print_report(run: TriggerRun) -> None:
    spent = tokens(sum(trial.tokens for trial in run.trials))
    agent = f"{run.agent} {run.agent_version or ''}"
    title = f"{run.skill} in {agent} on {run.model}: {count(len(run.trials), 'trial')}, {spent}"
    result(one_line(title), bold=True)
    names = listing([each.name for each in run.competitors], _COMPETITORS_SHOWN)
    result(f"Competitors: {names or 'none'}\n")
    rows = [
        (
            case.name,
            run.skill if case.should_trigger else f"not {run.skill}",
            wording.takers(case),
            wording.outcome(run, case),
            clipped(case.prompt, _PROMPT_WIDTH),
        )
        for case in run.cases
    ]
    output.print_table(("Case", "Expected", "Taken by", "Outcome", "Request"), rows)
    errors = Counter(one_line(trial.error) for trial in run.trials if trial.error is not None)
    for error, times in errors.most_common(_ERRORS_SHOWN):
        result(f"  {times}x error: {error}", fg="red")
    result()
    if run.triggering:
        right = f"{percent(run.rate)} of the trials went as expected"
        result(f"{right}: {precision_and_recall(run.triggering)}.", bold=True)
    _print_advice(run)
    for line in wording.caveats(run):
        result(line, fg="yellow")


def _print_advice(run: TriggerRun) -> None:
    def describe(name: str) -> None:
        result(f"  {name}: {clipped(wording.description_of(run, name), _DESCRIPTION_WIDTH)}")

    for name, finding in wording.rivals(run):
        result(one_line(finding))
        describe(name)
    for line in wording.own_faults(run):
        result(one_line(line))
    went_wrong = run.rate is not None and run.rate < 1
    if went_wrong and not any(trial.description_withheld for trial in run.trials):
        result("The description to reword:")
        describe(run.skill)
