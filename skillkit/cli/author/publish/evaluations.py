"""The results that `skillkit publish --eval` attaches."""

import shlex
from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from skillkit import wire
from skillkit.cli import output
from skillkit.errors import ConfigError
from skillkit.evals.formats import DRAFT_MARK
from skillkit.evals.results import Run
from skillkit.evals.store import complete_runs
from skillkit.evals.summary import summarise
from skillkit.release.checks import Upload


def saved_results(uploads: Sequence[Upload]) -> dict[Upload, list[wire.NewEvaluation]]:
    """Return each upload's results, newest first, or raise an error naming all that have none."""
    results = {each: _results_of(each.digest) for each in uploads}
    if missing := [each for each in uploads if not results[each]]:
        commands = (shlex.join(["skillkit", "eval", str(each.path)]) for each in missing)
        raise ConfigError(
            "no complete eval of the present content of "
            f"{', '.join(each.name for each in missing)}, so nothing was published",
            hint=f"Any edit to a skill needs a new eval. Run: {' && '.join(commands)}",
        )
    for each, found in results.items():
        output.warn_all(_warnings(each.name, wire.retained(reversed(found))))
    return results


def _results_of(digest: str) -> list[wire.NewEvaluation]:
    """Return every complete run as a result. One that no registry takes matters only if newest."""
    results = []
    for run in complete_runs(digest):
        try:
            results.append(_as_reported(run))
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


def _as_reported(run: Run) -> wire.NewEvaluation:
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
