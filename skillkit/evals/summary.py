"""Computes a run's figures, from which every report is made."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from skillkit.evals import statistics
from skillkit.evals.results import Arm, ArmName, FrozenModel, Run, Trial
from skillkit.evals.statistics import Count, Interval, Pair

Verdict = Literal["better", "worse", "inconclusive"]


class Triggering(FrozenModel):
    """Counts of trials, by whether the skill should have been used and whether it was."""

    hits: int
    misses: int
    false_alarms: int
    rightly_unused: int
    precision: float | None
    recall: float | None


class Tally(FrozenModel):
    passes: int
    trials: int
    """The trials with an outcome, which leaves out errors and those that check only triggering."""
    errors: int
    rate: float | None
    interval: Interval | None
    tokens: int
    """This total includes the trials with errors, as do `steps` and `seconds`."""
    steps: int
    seconds: float
    mean_tokens: float | None
    """This mean per trial leaves out the trials with errors, as do the other means."""
    mean_steps: float | None
    mean_seconds: float | None
    triggering: Triggering | None


class ArmSummary(Tally, Arm):
    pass


class CaseSummary(FrozenModel):
    name: str
    candidate: Tally
    baseline: Tally
    difference: float | None
    model_graded: bool


class Difference(FrozenModel):
    """The candidate's pass rate less the baseline's."""

    estimate: float | None = None
    """This, the interval and the p-value are None when no case has an outcome in both arms."""
    interval: Interval | None = None
    p_value: float | None = None
    verdict: Verdict = "inconclusive"
    can_decide: bool = False
    """This is False when the trials are so few that no outcome would have given a verdict."""
    trials_needed: int | None = None
    """How many trials per case and arm would settle an inconclusive difference of this size."""


class Summary(FrozenModel):
    format: Literal[1] = 1
    id: str
    skill: str
    model: str
    scripted: bool
    model_graded: bool
    model_written: bool = False
    agent: str = "skillkit"
    agent_version: str | None = None
    started_at: int
    planned: int
    finished: int
    complete: bool
    errors: int
    candidate: ArmSummary
    baseline: ArmSummary
    difference: Difference
    cases: list[CaseSummary]


def summarise(run: Run) -> Summary:
    cases = [_case(name, trials) for name, trials in by_case(run).items()]
    candidate = ArmSummary(**dict(run.candidate), **dict(_tally(in_arm(run.trials, "candidate"))))
    baseline = ArmSummary(**dict(run.baseline), **dict(_tally(in_arm(run.trials, "baseline"))))
    return Summary(
        **run.model_dump(include=set(Summary.model_fields) - {"candidate", "baseline"}),
        model_graded=any(case.model_graded for case in cases),
        finished=len(run.trials),
        complete=len(run.trials) >= run.planned,
        errors=candidate.errors + baseline.errors,
        candidate=candidate,
        baseline=baseline,
        difference=_difference(cases),
        cases=cases,
    )


def by_case(run: Run) -> dict[str, list[Trial]]:
    """Return each case's trials, in an order that does not depend on which ended first."""
    cases: dict[str, list[Trial]] = {}
    for trial in sorted(run.trials, key=lambda trial: (trial.case, trial.number)):
        cases.setdefault(trial.case, []).append(trial)
    return cases


def in_arm(trials: Sequence[Trial], arm: ArmName) -> list[Trial]:
    return [trial for trial in trials if trial.arm == arm]


def _case(name: str, trials: Sequence[Trial]) -> CaseSummary:
    candidate, baseline = _tally(in_arm(trials, "candidate")), _tally(in_arm(trials, "baseline"))
    pair = _pair(candidate, baseline)
    return CaseSummary(
        name=name,
        candidate=candidate,
        baseline=baseline,
        difference=pair.gap if pair else None,
        model_graded=any(check.model_graded for trial in trials for check in trial.checks),
    )


def _tally(trials: Sequence[Trial]) -> Tally:
    sound = [trial for trial in trials if trial.error is None]
    outcomes = [trial.passed for trial in sound if trial.passed is not None]
    count = Count(sum(outcomes), len(outcomes))
    return Tally(
        passes=count.passes,
        trials=count.trials,
        errors=len(trials) - len(sound),
        rate=count.rate if outcomes else None,
        interval=statistics.wilson_interval(count) if outcomes else None,
        tokens=sum(trial.tokens for trial in trials),
        steps=sum(trial.steps for trial in trials),
        seconds=sum(trial.seconds for trial in trials),
        mean_tokens=fmean(trial.tokens for trial in sound) if sound else None,
        mean_steps=fmean(trial.steps for trial in sound) if sound else None,
        mean_seconds=fmean(trial.seconds for trial in sound) if sound else None,
        triggering=count_triggering([(trial.should_trigger, trial.skill_used) for trial in sound]),
    )


def count_triggering(seen: Sequence[tuple[bool | None, bool | None]]) -> Triggering | None:
    """Count pairs of whether the skill should have been used, and whether it was."""
    hits, misses = seen.count((True, True)), seen.count((True, False))
    false_alarms, rightly_unused = seen.count((False, True)), seen.count((False, False))
    if not (hits or misses or false_alarms or rightly_unused):
        return None
    return Triggering(
        hits=hits,
        misses=misses,
        false_alarms=false_alarms,
        rightly_unused=rightly_unused,
        precision=hits / (hits + false_alarms) if hits + false_alarms else None,
        recall=hits / (hits + misses) if hits + misses else None,
    )


def _pair(candidate: Tally, baseline: Tally) -> Pair | None:
    if not (candidate.trials and baseline.trials):
        return None
    return Pair(Count(candidate.passes, candidate.trials), Count(baseline.passes, baseline.trials))


def _difference(cases: Sequence[CaseSummary]) -> Difference:
    pairs = [pair for case in cases if (pair := _pair(case.candidate, case.baseline))]
    if not pairs:
        return Difference()
    estimate, p_value = statistics.difference(pairs), statistics.p_value(pairs)
    verdict: Verdict = "inconclusive"
    if p_value < statistics.SIGNIFICANCE:
        verdict = "better" if estimate > 0 else "worse"
    return Difference(
        estimate=estimate,
        interval=statistics.difference_interval(pairs),
        p_value=p_value,
        verdict=verdict,
        can_decide=statistics.can_decide(pairs),
        trials_needed=statistics.trials_needed(pairs) if verdict == "inconclusive" else None,
    )
