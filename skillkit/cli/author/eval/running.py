"""Runs an eval in each agent, and keeps what was found if it is stopped part of the way."""

import logging
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, TypeVar

from skillkit.cli import output
from skillkit.cli.model_options import announce_endpoint
from skillkit.cli.options import run_interruptibly
from skillkit.config import Endpoint
from skillkit.errors import SkillkitError

T = TypeVar("T")


def announce_agents(endpoints: Sequence[Endpoint], max_tokens: int | None) -> None:
    """Say where each agent's requests go, and how many tokens they may use between them."""
    for endpoint in endpoints:
        announce_endpoint(endpoint)
    if max_tokens and len(endpoints) > 1:
        total = max_tokens * len(endpoints)
        output.note(f"--max-tokens covers each agent, so {total:,} in all.", dim=True)


def collect_runs(
    start: Callable[[Callable[[T], None]], Coroutine[Any, Any, None]],
) -> tuple[list[T], BaseException | None]:
    """Return the runs that `start` hands to its callback, and what stopped it, if anything did.

    The caller reports the runs and then raises that. With no run to report, it is raised here.
    """
    # A trial can write only to a workspace that is then deleted, so nothing there runs later.
    logging.getLogger("skillkit.sandbox.guarded").setLevel(logging.ERROR)
    runs: list[T] = []
    try:
        run_interruptibly(lambda: start(runs.append))
    except (SkillkitError, OSError, KeyboardInterrupt) as stop:
        if not runs:
            raise
        return runs, stop
    return runs, None
