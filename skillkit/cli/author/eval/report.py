"""Prints an eval's report in the terminal."""

from collections import Counter

from skillkit.cli.output import count, one_line, print_table, result
from skillkit.evals import wording
from skillkit.evals.results import Run, Trial
from skillkit.evals.summary import Summary, by_case, summarise

_COLOURS = {"better": "green", "worse": "red", "inconclusive": "yellow", "scripted": "yellow"}
_REASONS_PER_CASE = 5
_DETAIL_WIDTH = 200


def print_report(*runs: Run) -> None:
    """Print the report with its verdicts last, where the eye is when the command ends."""
    summaries = list(map(summarise, runs))
    if len(runs) == 1:
        _print_run(runs[0], summaries[0])
        return
    for run, summary in zip(runs, summaries, strict=True):
        _print_run(run, summary)
        result()
    result(one_line(f"{runs[0].skill} by agent and model"), bold=True)
    result()
    print_table(wording.agent_headings(summaries[0]), map(wording.agent_row, summaries))
    if runs[0].model_written:
        result(wording.MODEL_WRITTEN, fg="yellow")


def clipped(text: str, width: int) -> str:
    """Return `text` as one line of at most `width` characters."""
    line = one_line(text)
    return line if len(line) <= width else f"{line[: width - 3]}..."


def _print_run(run: Run, summary: Summary) -> None:
    tokens = wording.tokens(summary.candidate.tokens + summary.baseline.tokens)
    trials = count(summary.finished, "trial")
    result(one_line(f"{run.skill} in {wording.setting(run)}: {trials}, {tokens}"), bold=True)
    if summary.cases:
        result()
        _print_cases(summary)
    for name, of_case in by_case(run).items():
        _print_reasons(name, of_case)
    result()
    print_table(wording.ARM_HEADINGS, [wording.arm_row(*arm) for arm in wording.arms(summary)])
    for line in wording.triggering(summary):
        result(line)
    result()
    result(wording.headline(summary), fg=_COLOURS[wording.verdict(summary)], bold=True)
    for line in wording.evidence(summary):
        result(line)
    for line in wording.caveats(summary):
        result(line, fg="yellow")


def _print_cases(summary: Summary) -> None:
    rows = [
        (
            case.name + " (model-graded)" * case.model_graded,
            wording.case_cell(case.candidate),
            wording.case_cell(case.baseline),
            wording.points(case.difference),
            wording.used(case.candidate),
        )
        for case in summary.cases
    ]
    print_table(("Case", *wording.titles(summary), "Points", "Skill used"), rows)


def _print_reasons(case: str, trials: list[Trial]) -> None:
    """Print each error in either arm, and each failed check of the candidate, once."""
    reasons: Counter[str] = Counter()
    details: dict[str, str] = {}
    for trial in trials:
        if trial.error is not None:
            reasons[f"error: {trial.error}"] += 1
        elif trial.arm == "candidate":
            for check in wording.failed_checks(trial):
                reason = f"failed: {wording.label(check)}"
                reasons[reason] += 1
                details.setdefault(reason, check.detail)
    if not reasons:
        return
    result()
    result(one_line(case), bold=True)
    for reason, times in reasons.most_common(_REASONS_PER_CASE):
        result(f"  {times}x {one_line(reason)}", fg="red")
        if detail := clipped(details.get(reason, ""), _DETAIL_WIDTH):
            result(f"     {detail}")
    if len(reasons) > _REASONS_PER_CASE:
        result(f"  and {len(reasons) - _REASONS_PER_CASE} more, which --html shows")
