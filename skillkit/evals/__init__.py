"""Runs a skill's cases with it and without it, and compares. See docs/evals.md."""
