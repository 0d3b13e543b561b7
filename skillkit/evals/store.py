"""Runs in the local database. A trial is saved as it ends, so an interruption loses no other."""

from collections.abc import Iterator
from contextlib import closing

from skillkit.database import Database
from skillkit.evals.results import Run, Trial


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: Run, setup: str) -> None:
        """`setup` stands for all that must be the same for a later trial to join this run."""
        with self._database.transaction() as connection:
            connection.execute(
                "INSERT INTO eval_runs VALUES (?, ?, ?, ?)",
                (run.id, run.candidate.digest, setup, run.model_dump_json(exclude={"trials"})),
            )
        for trial in run.trials:
            self.save(run, trial)

    def save(self, run: Run, trial: Trial) -> None:
        """Takes the place of an earlier attempt at the same trial."""
        with self._database.transaction() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO eval_trials VALUES (?, ?, ?, ?, ?)",
                (run.id, trial.case, trial.number, trial.arm, trial.model_dump_json()),
            )

    def with_trials(self, run: Run) -> Run:
        """`run` with all that is saved for it, in an order that does not depend on timing."""
        rows = self._database.rows(
            "SELECT trial FROM eval_trials WHERE run_id = ? ORDER BY case_name, number, arm DESC",
            run.id,
        )
        trials = [Trial.model_validate_json(trial) for (trial,) in rows]
        return run.model_copy(update={"trials": trials})

    def newest_with(self, setup: str) -> Run | None:
        return next(self._newest_first("setup = ?", setup), None)

    def of(self, digest: str) -> Iterator[Run]:
        """The runs that had this candidate, newest first."""
        return self._newest_first("digest = ?", digest)

    def _newest_first(self, condition: str, value: str) -> Iterator[Run]:
        query = f"SELECT details FROM eval_runs WHERE {condition} ORDER BY rowid DESC"
        for (details,) in self._database.rows(query, value):
            yield self.with_trials(Run.model_validate_json(details))


def latest_run(digest: str) -> Run | None:
    """The newest run of exactly this content that took all its cases and ended without errors."""
    with closing(Database()) as database:
        runs = Runs(database).of(digest)
        return next((run for run in runs if run.all_cases and not run.missing), None)
