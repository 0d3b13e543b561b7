"""The results that `skillkit publish --eval` attaches."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path

from pydantic import ValidationError

from skillkit import wire
from skillkit.cli import output
from skillkit.errors import ConfigError, SkillkitError
from skillkit.evals.cases import read_cases
from skillkit.evals.checks import SkillUsed
from skillkit.evals.formats import DRAFT_MARK
from skillkit.evals.results import Run
from skillkit.evals.store import with_repeated_runs
from skillkit.evals.summary import summarise
from skillkit.release.checks import Upload
from skillkit.wire.gate import FOR_ONE_CASE


def saved_results(
    uploads: Sequence[Upload], gate_hints: Callable[[Sequence[Upload]], Mapping[Upload, str]]
) -> dict[Upload, list[wire.NewEvaluation]]:
    """Return each upload's results, newest first, or raise an error naming all that have none.

    `gate_hints` says what the namespaces ask of those, so that the first eval is the right one.
    """
    results = {each: _results_of(each.digest) for each in uploads}
    if missing := [each for each in uploads if not results[each]]:
        gated = gate_hints(missing)
        plain = [shlex.join(["skillkit", "eval", str(e.path)]) for e in missing if e not in gated]
        advice = [f"Run: {' && '.join(plain)}"] * bool(plain)
        raise ConfigError(
            "no complete eval of the present content of "
            f"{', '.join(each.name for each in missing)}, so nothing was published",
            hint="Any edit to a skill needs a new eval. " + "\n  ".join([*advice, *gated.values()]),
        )
    for each, found in results.items():
        output.warn_all(_warnings(each.name, wire.retained(reversed(found))))
    return results


def spread_over_cases(hint: str, folder: Path) -> str:
    """Divide the --trials of a gate's commands among the skill's cases, which no registry knows."""
    try:
        cases = sum(
            any(not isinstance(check, SkillUsed) for check in case.checks)
            for case in read_cases(folder)
        )
    except SkillkitError:
        return f"{hint}\n  It needs cases first, which `skillkit eval --draft` has a model write."
    hint = hint.replace(f"\n  {FOR_ONE_CASE}", "")
    return re.sub(r"(?<= --trials )\d+", lambda n: str(ceil(int(n[0]) / max(cases, 1))), hint)


def _results_of(digest: str) -> list[wire.NewEvaluation]:
    """Return every complete run as a result. One that no registry takes matters only if newest."""
    results = []
    for run, repeated in with_repeated_runs(digest):
        try:
            results.append(_as_reported(run, repeated))
        except ConfigError as refusal:
            if not results:
                raise
            output.warn(f"{refusal.message}, so that earlier run is left out")
    return results


def _warnings(name: str, results: Sequence[wire.NewEvaluation]) -> Iterator[str]:
    for result in results:
        if result.is_regression:
            yield f"{name}'s eval on {result.setting} found it {result.finding}"
    if all(result.flaw for result in results):
        yield f"{name}'s eval does not count where one is required: {results[-1].flaw}"
    elif all(result.flaw or result.unchecked_cases for result in results):
        yield (
            f"{name}'s eval will be shown as one of unchecked, model-written cases. Check them, "
            f"delete their {DRAFT_MARK} line, and run it again."
        )


def _pooled(runs: Sequence[Run]) -> wire.Score:
    trials = [trial for run in runs for trial in run.trials if trial.arm == "candidate"]
    outcomes = [trial.passed for trial in trials if trial.passed is not None]
    return wire.Score(passes=sum(outcomes), trials=len(outcomes), errors=0, interval=None)


def _as_reported(run: Run, repeated: Sequence[Run]) -> wire.NewEvaluation:
    """Return a run's figures alone. Its transcripts, case names and paths may be private."""
    summary = summarise(run)
    try:
        return wire.NewEvaluation(
            digest=run.candidate.digest or "",
            agent=run.agent,
            agent_version=run.agent_version,
            model=run.model,
            scripted=run.scripted,
            model_graded=summary.model_graded,
            started_at=run.started_at,
            cases=len(summary.cases),
            trials_per_case=max((trial.number for trial in run.trials), default=None),
            unchecked_cases=run.model_written,
            candidate=wire.Score.model_validate(summary.candidate, from_attributes=True),
            pooled=_pooled([run, *repeated]) if repeated else None,
            baseline=wire.Score.model_validate(summary.baseline, from_attributes=True),
            baseline_digest=run.baseline.digest,
            difference_interval=summary.difference.interval,
            p_value=summary.difference.p_value,
            verdict=summary.difference.verdict,
        )
    except ValidationError as error:
        fields = ", ".join(str(fault["loc"][0]) for fault in error.errors())
        raise ConfigError(
            f"a registry would refuse the eval of {run.skill}, for its {fields}",
            hint="Run the eval again. A model's name must be one line of up to 200 characters.",
        ) from error
