"""Defines the `skillkit eval` command."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from skillkit.bundle.files.disk import open_named
from skillkit.cli import output
from skillkit.cli.author.eval.report import print_report
from skillkit.cli.author.eval.running import announce_agents, collect_runs
from skillkit.cli.container_options import access_options, take_container, take_limits
from skillkit.cli.help import SectionedCommand, section
from skillkit.cli.model_options import model_options
from skillkit.cli.options import number, offline_option, registry_option, repeated
from skillkit.cli.rates import rate
from skillkit.errors import SkillkitError
from skillkit.evals import wording
from skillkit.evals.agents.choice import AGENTS
from skillkit.evals.comparison import plan_evals, run_evals
from skillkit.evals.formats import DRAFT_MARK
from skillkit.evals.junit import as_junit
from skillkit.evals.page import as_html
from skillkit.evals.plan import TRIAL_SECONDS, TRIAL_STEPS, TRIALS, EvalPlan
from skillkit.evals.results import Run
from skillkit.evals.runner import JOBS
from skillkit.evals.summary import summarise

_REPORT = click.Path(path_type=Path, dir_okay=False, writable=True)
_RESUME = "To run the rest, repeat the command with --resume."
_UNCHECKED = (
    "the cases are an unchecked draft, so this run can meet no eval gate, even once they are "
    f"checked.\n  For a result to publish, stop now, check them and delete their {DRAFT_MARK} line."
)


@click.command("eval", cls=SectionedCommand)
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--draft", is_flag=True, help="Have a model write cases, for you to check.")
@click.option("--triggers", is_flag=True, help="Only test which skill takes each request.")
@repeated(
    "--agent NAME",
    "agents",
    f"One of {', '.join(AGENTS)}. NAME=MODEL or NAME@PROFILE gives it a model of its own.",
)
@click.option(
    "--against",
    type=click.Path(readable=False),
    metavar="REF",
    help="Compare with this version, not with no skill.",
)
@number("--trials N", "Runs of each case in each arm.", TRIALS, most=1000)
@click.option("--html", type=_REPORT, help="Write a page with a chart and every transcript.")
@section(
    "Cases",
    click.option(
        "--cases",
        "cases_file",
        type=click.Path(path_type=Path, dir_okay=False),
        help="The cases, or with --draft a new file for them.  "
        "[default: the skill's evals/cases.yaml or evals/evals.json]",
    ),
    repeated("--case NAME", "case_names", "Run only this case."),
    repeated("--among REF", "among", "With --triggers, a skill or skills to compete with."),
    click.option("--resume", is_flag=True, help="Keep the trials of the same eval's last run."),
)
@section(
    "Limits",
    number("--jobs N", "How many trials run at once.", JOBS, most=64),
    number("--max-tokens N", "Start no more of an agent's trials once it has used this many."),
    number(
        "--max-steps N", "Fail a trial that has no answer after this many replies.", TRIAL_STEPS
    ),
    number(
        "--max-time SECONDS",
        "End a trial with an error after this long.",
        TRIAL_SECONDS,
        most=86_400,
    ),
)
@section(
    "For CI",
    click.option(
        "--min-pass", type=rate, metavar="RATE", help="Fail below this rate, such as 80%."
    ),
    click.option(
        "--fail-on-regression", is_flag=True, help="Fail if the skill is shown to be worse."
    ),
    output.json_option,
    click.option("--junit", type=_REPORT, help="Write a JUnit XML report."),
)
@model_options
@section(
    "Model",
    click.option(
        "--grader-model",
        metavar="NAME",
        help="The model that judges the cases' `expect` checks, for every agent.  "
        "[default: --model]",
    ),
)
@section("Software", access_options)
@section("Skills", registry_option, offline_option)
def evaluate(draft: bool, triggers: bool, among: Sequence[str], **flags: Any) -> None:
    """Run a skill's cases with it and without it, and compare.

    Exits with 1 if a gate fails, or a trial is missing or had an error.

    \b
      skillkit eval my-skill --draft
      skillkit eval my-skill --agent codex --agent claude
    """
    context, cases_file = click.get_current_context(), flags["cases_file"]
    if draft:
        from skillkit.cli.author.eval.draft import draft_cases

        draft_cases(context)
    elif cases_file and not cases_file.exists():
        raise click.BadParameter(f"{cases_file} does not exist.", param_hint="--cases")
    elif triggers:
        from skillkit.cli.author.eval.triggers import evaluate_triggers

        evaluate_triggers(context)
    elif among:
        raise click.UsageError("--among needs --triggers.")
    else:
        _compare(**flags)


def _compare(
    agents: Sequence[str],
    jobs: int,
    resume: bool,
    min_pass: float | None,
    fail_on_regression: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    paths = {as_junit: flags.pop("junit"), as_html: flags.pop("html")}
    reports = {path: render for render, path in paths.items() if path}
    container, consent = take_container(flags)
    flags |= {"limits": take_limits(flags), "container": container, "reports": [*reports]}
    plans = plan_evals(agents=agents or AGENTS[:1], consent=consent, **flags)
    _prepare(plans, reports, fail_on_regression=fail_on_regression)

    runs, stop = _run(plans, jobs, resume)
    by_run = [list(_failures(run, min_pass, fail_on_regression)) for run in runs]
    failures = [
        f"{wording.setting(run)}: {failure}" if len(plans) > 1 else failure
        for run, found in zip(runs, by_run, strict=True)
        for failure in found
    ]
    if stop:
        failures.append(f"{len(plans) - len(runs)} of the {len(plans)} agents did not finish")
    if as_json:
        documents = list(map(_as_json, runs, by_run))
        several = {"format": 1, "runs": documents, "failures": failures}
        output.print_json(several if len(agents) > 1 else documents[0])
    elif not _errors_alone(runs):  # Tables of dashes would only bury the cause.
        print_report(*runs)
    unfinished = [plan.new_run() for plan in plans[len(runs) :]]
    for path, render in reports.items():
        path.write_text(render(*runs, unfinished=unfinished), encoding="utf-8")
        output.note(f"Wrote {path}")
    _warn_if_unpublishable(runs[0], plans[0])
    if stop:
        raise stop
    if errors := _errors_alone(runs):
        raise SkillkitError(f"every trial ended in an error. The last was: {errors[-1]}")
    if failures:
        is_cut_short = any(run.missing for run in runs)
        raise SkillkitError("; ".join(failures), hint=_RESUME if is_cut_short else None)


def _prepare(
    plans: Sequence[EvalPlan], reports: Iterable[Path], *, fail_on_regression: bool
) -> None:
    """Raise or warn of whatever would make the run useless, before any tokens are spent."""
    announce_agents([plan.endpoint for plan in plans], plans[0].agent.limits.tokens)
    if fail_on_regression and not plans[0].can_show_regression():
        raise SkillkitError(
            f"with --trials {plans[0].trials}, --fail-on-regression could never fail",
            hint="Raise --trials, or add cases.",
        )
    for report in reports:
        report.parent.mkdir(parents=True, exist_ok=True)
    if any(case.model_written for case in plans[0].cases):
        output.warn(_UNCHECKED)


def _run(
    plans: Sequence[EvalPlan], jobs: int, resume: bool
) -> tuple[list[Run], BaseException | None]:
    """Return the runs that ended, and what stopped the others. Raise that if none ended."""
    try:
        runs, stop = collect_runs(
            partial(run_evals, plans, jobs=jobs, resume=resume, on_warning=output.warn)
        )
    except KeyboardInterrupt:
        output.note(f"The trials that ended are saved. {_RESUME}")
        raise
    if stop:
        output.note(f"The trials that ended are saved. {_RESUME}")
    return runs, stop


def _errors_alone(runs: Sequence[Run]) -> list[str]:
    """Return the errors of the trials if every one had an error, and else nothing."""
    errors = [trial.error for run in runs for trial in run.trials]
    return [error for error in errors if error] if all(errors) else []


def _as_json(run: Run, failures: Sequence[str]) -> dict[str, Any]:
    results = [trial.model_dump(mode="json") | {"passed": trial.passed} for trial in run.trials]
    return summarise(run).model_dump(mode="json") | {"failures": failures, "results": results}


def _failures(run: Run, min_pass: float | None, fail_on_regression: bool) -> Iterator[str]:
    summary = summarise(run)
    if run.missing:
        yield f"{run.missing} of {output.count(run.planned, 'trial')} did not run or had errors"
        return
    passed = summary.candidate.rate
    if passed is None:
        if min_pass is not None or fail_on_regression:
            yield "there is no pass rate to gate on, as the cases check only triggering"
        return
    if min_pass is not None and passed < min_pass:
        yield f"the pass rate, {passed:.1%}, is below --min-pass {min_pass:.1%}"
    if fail_on_regression and summary.difference.verdict == "worse":
        yield f"regression: {run.candidate.title} does worse than {run.baseline.title}"


def _warn_if_unpublishable(run: Run, plan: EvalPlan) -> None:
    with open_named(plan.folder) as bundle:
        if bundle.digest == run.candidate.digest:
            return
        if bundle.without(plan.reports).digest == run.candidate.digest:
            output.warn(
                f"for `publish --eval` to take this run, move {' and '.join(plan.reports)} "
                f"out of {plan.folder}, or list reports in its .skillignore"
            )
        else:
            output.warn(
                f"{plan.folder} is no longer what was evaluated, so `publish --eval` will not "
                "take this run. Keep reports outside the folder, or list them in .skillignore."
            )
