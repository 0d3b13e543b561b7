"""Semantic version labels: their form, their order and the next one."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from semantic_version import Version

Part = Literal["major", "minor", "patch"]
PARTS: tuple[Part, ...] = ("major", "minor", "patch")

MAX_LABEL_LENGTH = 128

_NUMBER = "(?:0|[1-9][0-9]*)"
_WORD = "[0-9A-Za-z-]+"
_STAGE = rf"(?!0[0-9]+(?:[.+]|$)){_WORD}"
# Semantic Versioning, but for an optional "v" and a core that may stop short.
_LABEL = re.compile(
    rf"[vV]?(?P<core>{_NUMBER}(?:\.{_NUMBER}){{0,2}})"
    rf"(?P<suffix>(?:-{_STAGE}(?:\.{_STAGE})*)?(?:\+{_WORD}(?:\.{_WORD})*)?)"
)


def normalise_label(text: str) -> str | None:
    """Return `1.2.0` for `1.2` or `v1.2.0`, and None for text that is no semantic version."""
    match = _LABEL.fullmatch(text.strip())
    if not match or (match["suffix"] and "." not in match["core"]):  # 2025-12-01 is a date.
        return None
    label = match["core"] + ".0" * (2 - match["core"].count(".")) + match["suffix"]
    return label if len(label) <= MAX_LABEL_LENGTH else None


def _semver(label: str) -> "Version":
    # Slow to import, and most commands only read a label.
    from semantic_version import Version

    return Version(label)


def is_prerelease(label: str) -> bool:
    """Return whether a normalised label is a prerelease, such as `2.0.0-rc.1`."""
    return bool(_semver(label).prerelease)


def bump(label: str | None, part: Part) -> str:
    """Return the release after a normalised label. Having no label counts as `0.0.0`."""
    version = _semver(label or "0.0.0")
    steps = {"major": version.next_major, "minor": version.next_minor, "patch": version.next_patch}
    return str(steps[part]())


def is_at_least(label: str, other: str) -> bool:
    """Return whether a normalised label is `other`, a prerelease of it, or later."""
    return bool(_semver(label).truncate() >= _semver(other).truncate())


def next_prerelease(label: str) -> str:
    """Return the prerelease after a normalised one: `rc.2` for `rc.1`, and `beta.1` for `beta`."""
    stem, _, number = (plain := label.partition("+")[0]).rpartition(".")
    return f"{stem}.{int(number) + 1}" if "-" in stem and number.isdigit() else f"{plain}.1"


def highest_release(labels: Iterable[str]) -> str | None:
    return max((each for each in labels if not is_prerelease(each)), key=_semver, default=None)
