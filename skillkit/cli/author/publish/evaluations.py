"""The results that `skillkit publish --eval` attaches."""

import shlex
from collections.abc import Sequence

from pydantic import ValidationError

from skillkit import wire
from skillkit.cli import output
from skillkit.errors import ConfigError
from skillkit.evals.results import Run
from skillkit.evals.store import complete_runs
from skillkit.evals.summary import summarise
from skillkit.release.checks import Upload


def saved_results(uploads: Sequence[Upload]) -> dict[Upload, list[wire.NewEvaluation]]:
    """Return each upload's results, or raise an error that names all that have none."""
    runs = {each: _runs_to_attach(each.digest) for each in uploads}
    if missing := [each for each in uploads if not runs[each]]:
        commands = (shlex.join(["skillkit", "eval", str(each.path)]) for each in missing)
        raise ConfigError(
            "no complete eval of the present content of "
            f"{', '.join(each.name for each in missing)}, so nothing was published",
            hint=f"Any edit to a skill needs a new eval. Run: {' && '.join(commands)}",
        )
    results = {each: list(map(_as_reported, runs[each])) for each in uploads}
    for each, (result, *_) in results.items():
        if result.flaw:
            output.warn(f"{each.name}'s eval does not count where one is required: {result.flaw}")
        elif result.verdict == "worse":
            output.warn(f"{each.name}'s eval found it {result.finding}")
    return results


def _runs_to_attach(digest: str) -> list[Run]:
    """Return the newest run, preceded by an earlier regression that it would otherwise hide."""
    newest: list[Run] = []
    for run in complete_runs(digest):
        if not run.scripted and summarise(run).difference.verdict == "worse":
            return [run, *newest]
        newest = newest or [run]
    return newest


def _as_reported(run: Run) -> wire.NewEvaluation:
    """Return a run's figures alone. Its transcripts, case names and paths may be private."""
    summary = summarise(run)
    try:
        return wire.NewEvaluation(
            digest=run.candidate.digest or "",
            model=run.model,
            scripted=run.scripted,
            model_graded=summary.model_graded,
            started_at=run.started_at,
            cases=len(summary.cases),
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
