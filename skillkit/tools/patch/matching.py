"""Find the one place in a file that a hunk means, or explain why there is none.

A hunk goes at the first match below its `@@` lines. With none, it goes at its only match after the
last hunk, or else at its only match in the file. A hunk of only `+` lines goes right after its `@@`
line, or with none at the end.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from skillkit.tools.patch.parser import Hunk, quoted

PLACES_SHOWN = 5
LINES_COMPARED = 50

# Models often retype typographic punctuation as ASCII.
_PLAIN = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u201a\u201b", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


class _Index:
    """An index groups a file's lines by key, so that a search can start at a hunk's rarest line."""

    def __init__(self, lines: Sequence[str], key: Callable[[str], str]) -> None:
        self.key = key
        self.keys = [key(line) for line in lines]
        self._places: dict[str, list[int]] = defaultdict(list)
        for number, each in enumerate(self.keys):
            self._places[each].append(number)

    def places(self, line: str) -> list[int]:
        return self._places.get(self.key(line), [])

    def find(self, lines: Sequence[str]) -> list[int]:
        wanted = [self.key(line) for line in lines]
        offset = min(range(len(lines)), key=lambda number: len(self.places(lines[number])))
        starts = (place - offset for place in self.places(lines[offset]) if place >= offset)
        return [start for start in starts if self.keys[start : start + len(wanted)] == wanted]


class HunkMatcher:
    """A matcher places hunks in one file. Lines count from 0, except in messages."""

    def __init__(self, lines: Sequence[str], *, stray_bytes: bool) -> None:
        self._lines = lines
        self._stray_bytes = stray_bytes
        self._strict = _Index(lines, str.rstrip)

    def candidates(self, hunk: Hunk, cursor: int) -> list[int]:
        """Return each line where `hunk` could start. Those from `cursor` on win over the rest."""
        anchors = self._anchor_lines(hunk.anchors)
        if not (old := hunk.old):
            if hunk.at_end or not hunk.anchors:
                return [len(self._lines)]
            return [line + 1 for line in anchors]
        for index in self._indexes():
            starts = index.find(old)
            if hunk.at_end and len(self._lines) - len(old) in starts:
                return [len(self._lines) - len(old)]
            for allowed in (starts[bisect_left(starts, cursor) :], starts):
                # A hunk may repeat its anchor as context, so it only has to end below it.
                tops = [line - len(old) + 1 for line in anchors]
                if found := _first_from_each(tops, allowed) if anchors else allowed:
                    return found
        return []

    def lines_at(self, start: int, count: int) -> Sequence[str]:
        return self._lines[start : start + count]

    def explain(self, hunk: Hunk, candidates: Sequence[int]) -> str:
        """Say why `hunk` has no place or several, and what to send instead."""
        if candidates:
            lines = ", ".join(str(start + 1) for start in candidates[:PLACES_SHOWN])
            return (
                f"fits {len(candidates)} places (lines {lines}). Add context lines, or an "
                "'@@ ' line that quotes a unique line above it, such as its function's first"
            )
        if not (old := hunk.old):
            return f"has no context, and no line matches '@@ {hunk.anchors[-1]}'. Add context lines"
        if starts := self._loose.find(old):
            return f"fits line {starts[0] + 1}, which is above its '@@ ' line. Mend or drop that"
        new = [line.text for line in hunk.lines if line.mark != "-"]
        if new != old and any(line.mark == "+" for line in hunk.lines) and self._loose.find(new):
            return "does not match, and the file already has its new lines. Leave it out"
        return f"does not match: {self._difference(old)}. Read the file again and copy its lines"

    def _difference(self, old: Sequence[str]) -> str:
        """Name the first line that differs, at the place where most of `old` agrees."""
        votes = Counter(
            place - offset
            for offset, line in enumerate(old[:LINES_COMPARED])
            if line.strip()
            for place in self._loose.places(line)
            if place >= offset
        )
        for start, _ in votes.most_common(1):
            for number, line in enumerate(old, start):
                if number == len(self._lines):
                    return f"the file ends before {quoted(line)}"
                if self._loose.key(line) != self._loose.keys[number]:
                    return f"line {number + 1} is {quoted(self._lines[number])}, not {quoted(line)}"
        missing = next((line for line in old if not self._loose.places(line)), None)
        return "its lines are elsewhere" if missing is None else f"no line is {quoted(missing)}"

    def _anchor_lines(self, anchors: Sequence[str]) -> list[int]:
        """Return the lines that the innermost anchor could mean. Unknown anchors are ignored."""
        lines: list[int] = []
        for anchor in anchors:
            key = self._loose.key(anchor)
            places = self._loose.places(anchor) or [
                number for number, line in enumerate(self._loose.keys) if key in line
            ]
            if places:
                lines = _first_from_each([line + 1 for line in lines], places) or places
        return lines

    def _indexes(self) -> Iterator[_Index]:
        yield self._strict
        yield self._loose

    @cached_property
    def _loose(self) -> _Index:
        def key(line: str) -> str:
            if not line.isascii():
                line = line.translate(_PLAIN)
                # The model saw U+FFFD for such bytes, or the letters of some other encoding.
                line = _NOT_ASCII.sub("\ufffd", line) if self._stray_bytes else line
            return " ".join(line.split())

        return _Index(self._lines, key)


def _first_from_each(tops: Sequence[int], places: Sequence[int]) -> list[int]:
    """Return the first of `places` at or below each of `tops`, without repeats."""
    positions = sorted({bisect_left(places, top) for top in tops})
    return [places[position] for position in positions if position < len(places)]
