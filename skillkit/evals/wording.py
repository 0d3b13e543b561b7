"""Puts a summary in words, so that the terminal, the page and JUnit say the same."""

from typing import Literal

from skillkit.evals.results import CheckResult, Run, Trial
from skillkit.evals.statistics import Interval
from skillkit.evals.summary import ArmSummary, Summary, Tally, Triggering, Verdict
from skillkit.text import count

NOTHING = "-"
SCRIPTED = "The model was scripted: this run is no evidence that the skill helps."
MODEL_WRITTEN = "The cases are model-written, and the author has not marked them as checked."
NO_USAGE = "the endpoint reports no tokens, so --max-tokens cannot stop this run"
ARM_HEADINGS = (
    "Arm",
    "Passed",
    "Rate",
    "95% interval",
    "Errors",
    "Tokens/trial",
    "Steps/trial",
    "Seconds/trial",
)


def percent(rate: float | None) -> str:
    """Format a rate, without ever rounding it to 0% or 100%."""
    if rate is None:
        return NOTHING
    return f"{min(max(rate, 0.01), 0.99) if 0 < rate < 1 else rate:.0%}"


def points(gap: float | None) -> str:
    if gap is None:
        return NOTHING
    return f"{gap * 100:+.{1 if abs(gap) < 0.01 else 0}f}" if gap else "0"


def span(interval: Interval | None) -> str:
    return " to ".join(map(percent, interval)) if interval else NOTHING


def tokens(spent: int) -> str:
    """Say how many tokens were spent. Some endpoints count none."""
    return count(spent, "token") if spent else "tokens not reported"


def passed(tally: Tally) -> str:
    return f"{tally.passes}/{tally.trials}" if tally.trials else NOTHING


def case_cell(tally: Tally) -> str:
    if not tally.errors:
        return passed(tally)
    errors = count(tally.errors, "error")
    return f"{passed(tally)}, {errors}" if tally.trials else errors


def used(tally: Tally) -> str:
    if not (seen := tally.triggering):
        return NOTHING
    if wanted := seen.hits + seen.misses:
        return f"{seen.hits}/{wanted} (wanted)"
    return f"{seen.false_alarms}/{seen.false_alarms + seen.rightly_unused} (unwanted)"


def arm_row(arm: ArmSummary, title: str) -> list[str]:
    means = [(arm.mean_tokens or None, ",.0f"), (arm.mean_steps, ".1f"), (arm.mean_seconds, ".1f")]
    costs = [NOTHING if mean is None else format(mean, style) for mean, style in means]
    return [title, passed(arm), percent(arm.rate), span(arm.interval), str(arm.errors), *costs]


def titles(summary: Summary) -> tuple[str, str]:
    """Return the candidate's and the baseline's titles, made to differ if they are the same."""
    candidate, baseline = summary.candidate.title, summary.baseline.title
    if candidate == baseline:
        return f"{candidate} (candidate)", f"{baseline} (baseline)"
    return candidate, baseline


def arms(summary: Summary) -> list[tuple[ArmSummary, str]]:
    return list(zip((summary.candidate, summary.baseline), titles(summary), strict=True))


def agent(run: Run | Summary) -> str:
    return f"{run.agent} {run.agent_version}" if run.agent_version else run.agent


def setting(run: Run | Summary) -> str:
    """Return the agent and the model, which is what tells the runs of one eval apart."""
    return f"{agent(run)} on {run.model}"


def unfinished(run: Run) -> str:
    return f"Incomplete: the eval stopped before {setting(run)} had finished."


def agent_headings(summary: Summary) -> tuple[str, ...]:
    return ("Agent", "Model", *titles(summary), "Points", "Skill used", "Tokens", "Verdict")


def agent_row(summary: Summary) -> list[str]:
    """Return a run's line in the table that sets several side by side."""
    return [
        agent(summary),
        summary.model,
        case_cell(summary.candidate),
        case_cell(summary.baseline),
        points(summary.difference.estimate),
        used(summary.candidate),
        f"{spent:,}" if (spent := summary.candidate.tokens + summary.baseline.tokens) else NOTHING,
        verdict(summary) + ", incomplete" * (not summary.complete),
    ]


def verdict(summary: Summary) -> Verdict | Literal["scripted"]:
    """Return the verdict to show. A script's figures say nothing about the skill."""
    return "scripted" if summary.scripted else summary.difference.verdict


def headline(summary: Summary) -> str:
    candidate, baseline = titles(summary)
    return {
        "scripted": f"Scripted: this run gives no verdict on {candidate} against {baseline}.",
        "better": f"Better: {candidate} passes these cases more often than {baseline}.",
        "worse": f"Worse: {candidate} passes these cases less often than {baseline}.",
        "inconclusive": f"Inconclusive: these trials cannot tell {candidate} from {baseline}.",
    }[verdict(summary)]


def evidence(summary: Summary) -> list[str]:
    """Return the figures behind the verdict, and what it would take to get one."""
    found = summary.difference
    if found.interval is None or found.p_value is None:
        return ["No case has an outcome in both arms, so there is nothing to compare."]
    low, high = map(points, found.interval)
    chance = "p < 0.001" if found.p_value < 0.001 else f"p = {found.p_value:.3f}"
    lines = [
        f"Difference: {points(found.estimate)} points (95% interval {low} to {high}), {chance}."
    ]
    if summary.scripted:  # More trials of a script would show nothing.
        return lines
    if summary.candidate.rate == summary.baseline.rate == 0:
        return [*lines, "Every trial failed in both arms. Mend the cases or the skill first."]
    if summary.baseline.rate == 1 and found.verdict == "inconclusive":
        lines.append(
            "The baseline passed every trial, so these cases cannot show a gain. "
            "That takes harder cases, not more trials."
        )
    if not found.can_decide:
        lines.append("With so few trials, no outcome could have given a verdict.")
    if found.trials_needed:
        lines.append(f"If these rates hold, --trials {found.trials_needed} would probably show it.")
    elif found.verdict == "inconclusive" and summary.baseline.rate != 1:
        lines.append("That does not show that the two are equal.")
    return lines


def triggering(summary: Summary) -> list[str]:
    return [
        f"Triggering of {title}: {precision_and_recall(seen)}."
        for arm, title in arms(summary)
        if (seen := arm.triggering)
    ]


def precision_and_recall(seen: Triggering) -> str:
    # With no request that the skill should leave alone, precision could be nothing but 100%.
    uses = seen.hits + seen.false_alarms if seen.false_alarms or seen.rightly_unused else 0
    return (
        f"precision {_share(seen.hits, uses)}, recall {_share(seen.hits, seen.hits + seen.misses)}"
    )


def _share(part: int, whole: int) -> str:
    return f"{percent(part / whole)} ({part}/{whole})" if whole else "not measured"


def caveats(summary: Summary) -> list[str]:
    lines = []
    if summary.scripted:
        lines.append(SCRIPTED)
    if summary.model_written:
        lines.append(MODEL_WRITTEN)
    if not summary.complete:
        lines.append(f"Incomplete: {summary.finished} of {summary.planned} trials ran.")
    if summary.errors:
        lines.append(
            f"{summary.errors} of {summary.finished} trials ended in an error. "
            "Errors count as neither passes nor failures."
        )
    if summary.model_graded:
        lines.append("Some checks are model-graded, and a model can grade wrongly.")
    return lines


def outcomes(trial: Trial) -> list[tuple[str, str]]:
    """Return a trial's outcomes, each as its kind and its words.

    Triggering does not count toward the pass rate, so it has an outcome of its own.
    """
    if trial.error is not None:
        return [("error", "error")]
    found = []
    if trial.passed is not None:
        kind = "passed" if trial.passed else "failed"
        found.append((kind, kind))
    triggers = {check_outcome(trial, check) for check in trial.checks if check.about_triggering}
    if "failed" in triggers:
        found.append(("failed", "trigger check failed"))
    elif "passed" in triggers and not found:
        found.append(("passed", "trigger check passed"))
    return found or [("unscored", "unscored")]


def check_outcome(trial: Trial, check: CheckResult) -> Literal["passed", "failed", "unscored"]:
    """In an arm with no skill, a check on triggering can neither pass nor fail."""
    if check.about_triggering and trial.skill_used is None:
        return "unscored"
    return "passed" if check.passed else "failed"


def failed_checks(trial: Trial) -> list[CheckResult]:
    return [check for check in trial.checks if check_outcome(trial, check) == "failed"]


def label(check: CheckResult) -> str:
    kinds = " (model-graded)" * check.model_graded + " (triggering)" * check.about_triggering
    return check.description + kinds


def explain(check: CheckResult) -> str:
    return f"{label(check)}: {check.detail}" if check.detail else label(check)
