"""Line-by-line differences between two texts, with a bound on the work that they may take."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from itertools import accumulate

NO_FINAL_NEWLINE = "\\ No newline at end of file"


@dataclass(frozen=True)
class Hunk:
    """A hunk of a unified diff. Each line starts with a space, `-`, `+` or a backslash."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    lines: tuple[str, ...]

    @property
    def heading(self) -> str:
        return f"@@ -{self.old_start},{self.old_count} +{self.new_start},{self.new_count} @@"


@dataclass
class Allowance:
    """A budget, such as of bytes or steps, that several files draw on."""

    left: int

    def take(self, amount: int) -> bool:
        if amount > self.left:
            return False
        self.left -= amount
        return True


def find_hunks(old: str, new: str, steps: Allowance) -> tuple[Hunk, ...]:
    """Return the hunks. Once `steps` run out they stay correct, but may be longer than needed."""
    # Not `splitlines`, which also splits at form feeds and would hide them.
    before, after = io.StringIO(old).readlines(), io.StringIO(new).readlines()
    hunks = []
    for group in _BoundedMatcher(before, after, steps).get_grouped_opcodes():
        lines: list[str] = []
        for tag, old_from, old_to, new_from, new_to in group:
            lines += _marked(" " if tag == "equal" else "-", before[old_from:old_to])
            if tag != "equal":
                lines += _marked("+", after[new_from:new_to])
        first, last = group[0], group[-1]
        hunks.append(Hunk(*_span(first[1], last[2]), *_span(first[3], last[4]), tuple(lines)))
    return tuple(hunks)


class _BoundedMatcher(SequenceMatcher[str]):
    """A matcher that draws on a budget, because difflib takes cubic time on crafted text."""

    b2j: dict[str, list[int]]

    def __init__(self, old: Sequence[str], new: Sequence[str], steps: Allowance) -> None:
        super().__init__(None, old, new)
        self._steps = steps
        self._cost_before = [0, *accumulate(1 + len(self.b2j.get(line, ())) for line in old)]

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        cost = self._cost_before[-1 if ahi is None else ahi] - self._cost_before[alo]
        if not self._steps.take(cost):
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield NO_FINAL_NEWLINE


def _span(start: int, end: int) -> tuple[int, int]:
    """Return a hunk's start, from 1, and length. An empty span starts at the line before it."""
    return start + (end > start), end - start
