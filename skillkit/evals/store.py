"""Saves runs in the local database. A trial is saved as it ends, so an interruption loses none."""

from collections.abc import Iterator
from contextlib import closing
from typing import Literal

from skillkit.database import Database
from skillkit.evals.results import Run, Trial


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: Run, setup: str) -> None:
        """Save a new run. `setup` is the fingerprint of the plan whose later trials may join it."""
        row = run.id, run.candidate.digest, setup, run.model_dump_json(exclude={"trials"})
        self._database.write("INSERT INTO eval_runs VALUES (?, ?, ?, ?)", *row)
        for trial in run.trials:
            self.save(run, trial)

    def save(self, run: Run, trial: Trial) -> None:
        """Save a trial, in place of any earlier attempt at it."""
        row = run.id, trial.case, trial.number, trial.arm, trial.model_dump_json()
        self._database.write("INSERT OR REPLACE INTO eval_trials VALUES (?, ?, ?, ?, ?)", *row)

    def with_trials(self, run: Run) -> Run:
        """Return `run` with all its saved trials, in an order that does not depend on timing."""
        rows = self._database.rows(
            "SELECT trial FROM eval_trials WHERE run_id = ? ORDER BY case_name, number, arm DESC",
            run.id,
        )
        trials = [Trial.model_validate_json(trial) for (trial,) in rows]
        return run.model_copy(update={"trials": trials})

    def setups(self, digest: str) -> dict[str, str]:
        """Return the setup of each run of this content, by the run's ID."""
        return dict(self._database.rows("SELECT id, setup FROM eval_runs WHERE digest = ?", digest))

    def newest_first(self, column: Literal["digest", "setup"], value: str) -> Iterator[Run]:
        query = f"SELECT details FROM eval_runs WHERE {column} = ? ORDER BY rowid DESC"
        for (details,) in self._database.rows(query, value):
            yield self.with_trials(Run.model_validate_json(details))


def complete_runs(digest: str) -> Iterator[Run]:
    """Yield the runs of this exact content that took all its cases without errors, newest first."""
    with closing(Database()) as database:
        runs = Runs(database).newest_first("digest", digest)
        yield from (run for run in runs if run.all_cases and not run.missing)


def with_repeated_runs(digest: str) -> Iterator[tuple[Run, list[Run]]]:
    """Yield each of `complete_runs` with the earlier ones that had the same setup."""
    runs = list(complete_runs(digest))
    with closing(Database()) as database:
        setups = Runs(database).setups(digest)

    def kind(run: Run) -> tuple[str, str | None, bool]:
        return setups[run.id], run.agent_version, run.model_written

    for index, run in enumerate(runs, 1):
        yield run, [earlier for earlier in runs[index:] if kind(earlier) == kind(run)]
