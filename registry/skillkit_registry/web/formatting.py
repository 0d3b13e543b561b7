"""Formats text, times and links for the pages."""

import html
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice
from urllib.parse import quote

from markupsafe import Markup, escape

from skillkit import wire
from skillkit.bundle.scan.hidden import hidden_spans
from skillkit.text import count

# Controls, line separators, surrogates and private use. The scan allows them, but none has a glyph.
_NO_GLYPH = re.compile(
    r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\uf8ff\ufdd0-\ufdef\ufffe\uffff"
    r"\U000f0000-\U0010ffff]"
)
_OPENERS = ("a", "an", "no", "nothing", "only", "rejected", "the", "there", "this", "you")
_UNITS = (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


def reveal(text: str) -> Markup:
    """Escape text, and spell out what the scan calls hidden, and characters with no glyph."""
    return reveal_parts([text])[0]


def reveal_parts(parts: Sequence[str], *, verbatim: bool = False) -> list[Markup]:
    """Reveal each part of one text. Whether a character is hidden depends on its neighbours.

    With `verbatim`, a mark also holds its character, so that a copy of the text is exact.
    """
    text = "".join(parts)
    hidden = {match.start() for match in _NO_GLYPH.finditer(text)}
    hidden.update(place for span in hidden_spans(text) for place in range(*span))
    if not hidden:
        return [escape(part) for part in parts]
    shown = (
        _spell(character, verbatim) if place in hidden else html.escape(character)
        for place, character in enumerate(text)
    )
    return [Markup("".join(islice(shown, len(part)))) for part in parts]


def sentence(message: str) -> str:
    """Turn an error's message, which is written to follow `error: `, into a sentence."""
    article, space, rest = message.partition(" ")
    # Any other first word may be a name, whose case matters.
    first = article.capitalize() if article in _OPENERS else article
    return f"{first}{space}{rest.removesuffix('.')}."


def version_state(version: wire.Version) -> str:
    """Return all that has been decided on a version, such as `yanked: Too slow`."""
    review = {"pending": ["awaiting review"], "rejected": [str(version.rejection or "rejected")]}
    reasons = {"yanked": version.yanked, "quarantined": version.quarantined}
    marks = [f"{mark}: {reason}" for mark, reason in reasons.items() if reason]
    return ", and ".join(review.get(version.review, []) + marks) or "approved and in use"


def timestamp(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def relative_time(seconds: int) -> str:
    """Return text such as `3 hours ago` or `in 90 days`."""
    age = time.time() - seconds
    for unit, length in _UNITS:
        if abs(age) >= length:
            span = count(round(abs(age) / length), unit)
            return f"{span} ago" if age > 0 else f"in {span}"
    return "just now" if age > 0 else "in a moment"


def _spell(character: str, verbatim: bool) -> str:
    # HTML would read a bare CR as a line end.
    kept = "&#13;" if character == "\r" else character
    mark = f'<mark title="A hidden character">U+{ord(character):04X}</mark>'
    return f'<span class="verbatim">{kept}</span>{mark}' if verbatim else mark


def skill_url(item: wire.Skill | wire.Version) -> str:
    return f"/ui/skills/{item.namespace}/{quote(item.name)}"


def version_url(version: wire.Version, page: str = "") -> str:
    return f"{skill_url(version)}{'/' if page else ''}{page}?version={version.version}"


def file_url(version: wire.Version, path: str, page: str = "files") -> str:
    return version_url(version, f"{page}/{quote(path)}")


def action_url(version: wire.Version, action: str) -> str:
    return f"{skill_url(version)}/versions/{version.version}/{action}"


def namespace_url(namespace: str) -> str:
    return f"/ui/namespaces/{namespace}"


def user_url(user: str) -> str:
    return f"/ui/users/{quote(user)}"


def group_url(group: str) -> str:
    return f"/ui/users?group={quote(group)}"


def tokens_url(user: str) -> str:
    return f"/ui/tokens?user={quote(user)}"
