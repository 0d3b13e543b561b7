"""`skillkit eval`."""

import asyncio
import logging
import math
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path
from typing import Any

import click

from skillkit.cli import output
from skillkit.cli.author.eval.plan import EvalFlags, make_plan
from skillkit.cli.author.eval.report import print_report
from skillkit.cli.container_options import access_options
from skillkit.cli.model_options import model_options
from skillkit.cli.options import Command, offline_option, registry_option
from skillkit.client.sources import opened
from skillkit.database import Database
from skillkit.errors import SkillkitError
from skillkit.evals.isolation import rehearse
from skillkit.evals.junit import as_junit
from skillkit.evals.page import as_html
from skillkit.evals.results import CheckResult, Run, Trial
from skillkit.evals.runner import Plan, Runner
from skillkit.evals.store import Runs
from skillkit.evals.summary import Summary, summarise
from skillkit.model import HttpModel

_REPORT = click.Path(path_type=Path, dir_okay=False, writable=True)
_RESUME = "To run the rest, repeat the command with --resume."


def _number(
    flag: str, default: int, most: int | None, text: str, *, unit: str = "N"
) -> Callable[[Command], Command]:
    kind = click.IntRange(1, most)
    return click.option(
        flag, type=kind, default=default, show_default=True, metavar=unit, help=text
    )


def _rate(text: str) -> float:
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = math.nan
    if not 0 <= rate <= 1:
        raise ValueError(f"{text!r} is not a rate. Write it like 0.8 or 80%.")
    return rate


@click.command("eval")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option(
    "--against",
    type=click.Path(readable=False),
    metavar="REF",
    help="Compare with this version, not with no skill.",
)
@click.option(
    "--cases",
    "cases_file",
    type=click.Path(path_type=Path, exists=True, dir_okay=False),
    help="The cases.  [default: the skill's evals/cases.yaml or evals/evals.json]",
)
@click.option("--case", "case_names", multiple=True, metavar="NAME", help="Run only this case.")
@_number("--trials", 5, 1000, "How often each case runs in each arm.")
@_number("--jobs", 4, 64, "How many trials run at once.")
@click.option(
    "--max-tokens",
    type=click.IntRange(min=1),
    metavar="N",
    help="Start no more trials once this many are used.",
)
@_number("--max-steps", 50, None, "Fail a trial that has no answer after this many replies.")
@_number("--max-time", 900, 86_400, "End a trial with an error after this long.", unit="SECONDS")
@click.option("--resume", is_flag=True, help="Keep the trials of the same eval's last run.")
@click.option("--min-pass", type=_rate, metavar="RATE", help="Fail below this rate, such as 80%.")
@click.option("--fail-on-regression", is_flag=True, help="Fail if the skill is shown to be worse.")
@output.json_option
@click.option("--junit", type=_REPORT, help="Write a JUnit XML report.")
@click.option("--html", type=_REPORT, help="Write a page with a chart and every transcript.")
@model_options
@click.option(
    "--grader-model",
    metavar="NAME",
    help="The model that judges the cases' `expect` checks, at the same endpoint.  "
    "[default: the agent's model]",
)
@access_options
@registry_option
@offline_option
def evaluate(**given: Any) -> None:
    """Run a skill's cases with it and without it, and compare.

    Exits with 1 if a gate fails, or if any trial is missing or ended in an error.
    """
    flags = EvalFlags(**given)
    plan, models = make_plan(flags)
    if flags.fail_on_regression:
        _require_enough_trials(plan)
    for report in filter(None, (flags.junit, flags.html)):
        report.parent.mkdir(parents=True, exist_ok=True)  # A fault shows before tokens are spent.

    # A trial can write only to a workspace that is then deleted, so nothing there runs later.
    logging.getLogger("skillkit.sandbox.guarded").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        run = asyncio.run(_run(plan, models, flags))
    except KeyboardInterrupt:
        output.note(f"The trials that ended are saved. {_RESUME}")
        raise

    summary = summarise(run)
    failures = list(_failures(run, summary, flags))
    _report(run, summary, failures, flags)
    _warn_if_unpublishable(run, flags)
    if failures:
        raise SkillkitError("; ".join(failures), hint=_RESUME if run.missing else None)


def _require_enough_trials(plan: Plan) -> None:
    """A gate that even the clearest regression would pass is no gate."""
    worst = [
        Trial(
            case=slot.case.name,
            arm=slot.arm,
            number=slot.number,
            checks=[CheckResult(description="", passed=slot.arm == "baseline")],
        )
        for slots in plan.rounds()
        for slot in slots
    ]
    if not _is_regression(summarise(plan.new_run().model_copy(update={"trials": worst}))):
        raise SkillkitError(
            f"with --trials {plan.trials}, --fail-on-regression could never fail",
            hint="Raise --trials, or add cases.",
        )


async def _run(plan: Plan, models: Sequence[HttpModel], flags: EvalFlags) -> Run:
    async with AsyncExitStack() as stack:
        for model in models:
            await stack.enter_async_context(model)
        skills = plan.contenders["candidate"].skills
        for warning in await rehearse(skills, flags.cases_path, plan.conditions.container):
            output.warn(warning)
        runs = Runs(stack.enter_context(closing(Database())))
        run = _starting_point(plan, runs, resume=flags.resume)
        runner = Runner(plan, run, runs, budget=flags.max_tokens)

        def show_progress(trial: Trial) -> None:
            arm = plan.contenders[trial.arm].arm
            output.note(
                f"[{runner.done}/{run.planned}, {runner.tokens:,} tokens] "
                f"{trial.case} #{trial.number}, {arm.title}: {_outcome(trial)}"
            )

        run = await runner.finish(jobs=flags.jobs, on_trial=show_progress)
        if runner.stopped_by:
            output.warn(f"stopped early: {runner.stopped_by}")
        return run


def _starting_point(plan: Plan, runs: Runs, *, resume: bool) -> Run:
    if resume and (run := runs.newest_with(plan.setup)):
        output.note(f"Resuming: {run.missing} of {output.count(run.planned, 'trial')} to go")
        return run
    if resume:
        output.warn("no earlier run has these skills, cases, model and flags, so this one is new")
    run = plan.new_run()
    runs.add(run, plan.setup)
    output.note(
        f"Running {output.count(run.planned, 'trial')} on {run.model}: "
        f"{run.candidate.title} against {run.baseline.title}"
    )
    return run


def _outcome(trial: Trial) -> str:
    if trial.error:
        return f"error: {output.one_line(trial.error)}"
    if trial.passed is None:
        return "skill used" if trial.skill_used else "skill not used"
    return "passed" if trial.passed else "failed"


def _is_regression(summary: Summary) -> bool:
    return summary.difference.verdict == "worse"


def _failures(run: Run, summary: Summary, flags: EvalFlags) -> Iterator[str]:
    if run.missing:
        yield f"{run.missing} of {output.count(run.planned, 'trial')} did not run or had errors"
        return
    rate = summary.candidate.rate
    if rate is None:
        if flags.min_pass is not None or flags.fail_on_regression:
            yield "there is no pass rate to gate on, as the cases check only triggering"
        return
    if flags.min_pass is not None and rate < flags.min_pass:
        yield f"the pass rate, {rate:.1%}, is below --min-pass {flags.min_pass:.1%}"
    if flags.fail_on_regression and _is_regression(summary):
        yield f"regression: {run.candidate.title} does worse than {run.baseline.title}"


def _report(run: Run, summary: Summary, failures: Sequence[str], flags: EvalFlags) -> None:
    if flags.as_json:
        results = [trial.model_dump(mode="json") | {"passed": trial.passed} for trial in run.trials]
        output.print_json(
            summary.model_dump(mode="json") | {"failures": failures, "results": results}
        )
    else:
        print_report(run)
    for path, render in ((flags.junit, as_junit), (flags.html, as_html)):
        if path:
            path.write_text(render(run), encoding="utf-8")
            output.note(f"Wrote {path}")


def _warn_if_unpublishable(run: Run, flags: EvalFlags) -> None:
    with opened(flags.folder) as bundle:
        if bundle.digest == run.candidate.digest:
            return
        if bundle.without(flags.reports_within).digest == run.candidate.digest:
            output.warn(
                f"for `publish --eval` to take this run, move {' and '.join(flags.reports_within)} "
                f"out of {flags.folder}, or list reports in its .skillignore"
            )
        else:
            output.warn(
                f"{flags.folder} is no longer what was evaluated, so `publish --eval` will not "
                "take this run. Keep reports outside the folder, or list them in .skillignore."
            )
