"""Formats versions and times for the registry's commands."""

from collections.abc import Sequence
from datetime import UTC, datetime

from skillkit import wire
from skillkit.cli.output import one_line

SUMMARY_WIDTH = 60
OVERLAP_REMEDY = (
    "An agent that has both may pick either. Say in the description what sets the skill apart, "
    "or retire one with `skillkit deprecate`."
)


def states(version: wire.Version) -> list[str]:
    """Return what is unusual about a version, such as "rejected". Most have nothing."""
    rejected = str(version.rejection or "rejected")
    found = {"approved": [], "pending": ["waiting for review"], "rejected": [rejected]}
    reasons = {"quarantined": version.quarantined, "yanked": version.yanked}
    return found[version.review] + [f"{state}: {why}" for state, why in reasons.items() if why]


def pin_with_label(version: wire.Version) -> str:
    return f"{version.pin} ({version.shown_label})" if version.label else version.pin


def overlap_notice(skill: str, others: Sequence[str]) -> str:
    return f"{skill} seems to do the same job as {', '.join(others)}"


def summary(text: str) -> str:
    """Return the start of a text, to fit in a table's last column."""
    line = one_line(text)
    return line if len(line) <= SUMMARY_WIDTH else f"{line[: SUMMARY_WIDTH - 3]}..."


def format_time(unix_time: int) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M}"
