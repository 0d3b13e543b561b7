"""Tests a skill's description among the skills that compete with it. See docs/evals.md."""
