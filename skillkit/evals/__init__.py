"""Runs a skill's cases with it and without it, and compares. See docs/evals.md."""

from skillkit.errors import needing_full_install

with needing_full_install():
    import re2  # noqa: F401
