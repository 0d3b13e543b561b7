"""How commands word a version's state, and a time."""

from datetime import UTC, datetime

from skillkit import wire


def states(version: wire.Version) -> list[str]:
    """Empty for a version in ordinary use."""
    found = {"approved": [], "pending": ["waiting for review"], "rejected": ["rejected"]}
    reasons = {"quarantined": version.quarantined, "yanked": version.yanked}
    return found[version.review] + [f"{state}: {why}" for state, why in reasons.items() if why]


def titled(version: wire.Version) -> str:
    return f"{version.pin} ({version.label})" if version.label else version.pin


def moment(unix_time: int) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%d %H:%M}"
