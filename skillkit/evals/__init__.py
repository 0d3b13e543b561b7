"""Runs a skill's cases with it and without it, and compares. See docs/evals.md."""

from skillkit.evals.results import Run, Trial
from skillkit.evals.store import latest_run

__all__ = ["Run", "Trial", "latest_run"]
