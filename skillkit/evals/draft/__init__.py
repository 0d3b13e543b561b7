"""Has a model write a skill's first cases, for the author to check. See docs/evals.md."""
