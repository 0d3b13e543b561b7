"""An edit that repairs a fault in the frontmatter, and the record of one that was made."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from skillkit.bundle.frontmatter.header import Keys, Value
from skillkit.bundle.frontmatter.quoting import LINE_END


@dataclass(frozen=True)
class Fault:
    """A way in which a file breaks a rule, and what its repair does, in the words of `--fix`."""

    rule: str
    summary: str
    message: str = ""
    remedy: str = ""
    certain: bool = True
    """If this is False, the repair is good enough for reading the file but not for changing it."""


@dataclass(frozen=True)
class Edit:
    """A replacement of a span of the frontmatter with `new`."""

    fault: Fault
    start: int
    end: int
    new: str
    changes: Mapping[Keys, "Value | None"] = field(default_factory=dict)
    """The values that it means to change in valid YAML. None removes a key."""


def apply_edits(
    text: str, lines: Sequence[int], edits: Iterable[Edit]
) -> tuple[str, list[int], list[tuple[int, Fault]]]:
    """Return the edited text, the numbers of its lines, and the line of each fault.

    `lines` has the number that each line of `text` has in the file as it was saved.
    """
    starts = [match.end() for match in LINE_END.finditer(text)]
    pieces: list[str] = []
    numbers: list[int] = []
    faults, position, row = [], 0, 0
    for edit in sorted(edits, key=lambda each: each.start):
        if edit.start < position:  # An alias leads to the text of its anchor again.
            continue
        first, last = bisect_right(starts, edit.start), bisect_right(starts, edit.end)
        pieces += [text[position : edit.start], edit.new]
        numbers += lines[row:first]
        numbers += (lines[min(first + n, last)] for n in range(len(LINE_END.findall(edit.new))))
        faults.append((lines[first], edit.fault))
        position, row = edit.end, last
    return "".join([*pieces, text[position:]]), [*numbers, *lines[row:]], faults
