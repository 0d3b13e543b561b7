"""Finds one version's section in a skill's changelog."""

import re
from itertools import pairwise

from skillkit.bundle import Bundle, normalise_label
from skillkit.bundle.files.limits import MB

_FILE_NAME = re.compile(r"(?i)(?:change-?log|changes|history|news|release[-_]?notes)(?:\.md)?")
_VERSION = re.compile(r"(?<![\w.])[vV]?\d+(?:\.\d+){1,2}(?:-[\w.-]+)?(?:\+[\w.-]+)?")
_LINK_DEFINITION = re.compile(r"^\[[^\]\n]+\]: .*$", re.MULTILINE)


def changelog_section(bundle: Bundle, label: str) -> str | None:
    """Return the text under the heading that names a version, as `## [1.2.0] - 2025-06-01` does."""
    for file in bundle.files:
        if _FILE_NAME.fullmatch(file.path) and file.size <= MB:
            text = file.read().decode("utf-8-sig", errors="replace")
            if section := _section(re.sub(r"\r\n?", "\n", text), label):
                return section
    return None


def _section(text: str, label: str) -> str | None:
    from markdown_it import MarkdownIt  # Slow to import, and most skills have no changelog.

    lines, tokens = text.split("\n"), MarkdownIt().disable("inline").parse(text)
    start, end, rank = None, None, ""
    for opening, title in pairwise(tokens):
        if opening.type != "heading_open" or not opening.map:
            continue
        version = normalise_label(named[0]) if (named := _VERSION.search(title.content)) else None
        if start is None:
            if version == label:
                start, rank = opening.map[1], opening.tag
        # Some tools give a patch release a lower heading than the release after it.
        elif opening.tag <= rank or _VERSION.match(title.content.lstrip("[")):
            end = opening.map[0]
            break
    if start is None:
        return None
    return _LINK_DEFINITION.sub("", "\n".join(lines[start:end])).strip()
