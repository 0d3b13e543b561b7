"""Find the table in a grid that was laid out for people: under a title, above a total."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from statistics import median_high

from skillkit.inputs.source import Cell, Row, Source, quoted

_HEAD_ROWS = 50
_TAIL_ROWS = 5
_FIGURE = re.compile(r"[-+($€£]?\d[\d.,:/ T-]*[%)€]?")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totaal|totale) ?:?", re.IGNORECASE)


def find_table(grid: Iterable[Row], source: Source) -> Iterator[Row]:
    """Set the source's headings and return the rows under them, reporting all that is left out."""
    rows = (row for row in grid if row.cells.count(None) < len(row.cells))
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        return iter(())
    start = _count_titles(head)
    for title in head[:start]:
        _leave_out(title, "a title", source)
    if _groups_columns(head[start:]):
        _leave_out(head[start], "headings for groups of columns", source)
        start += 1
    header, *body = head[start:]
    if body and _is_data(header, body[0]):
        source.warnings.append(f"row {header.number} looks like data, so the columns are numbered")
        source.headings = [""] * max(len(row.cells) for row in head[start:])
        body.insert(0, header)
        return _without_footer(chain(body, rows), source)
    source.headings = ["" if cell is None else str(cell) for cell in header.cells]
    return _without_footer(_without_repeats(chain(body, rows), header, source), source)


def _filled(row: Row) -> list[Cell]:
    return [cell for cell in row.cells if cell is not None]


def _indent(row: Row) -> int:
    return next(index for index, cell in enumerate(row.cells) if cell is not None)


def _count_titles(head: Sequence[Row]) -> int:
    """Count the title rows. A title is one cell, or a label and value set off by an empty row."""
    widths = [len(_filled(row)) for row in head]
    if median_high(widths) == 1 and widths[-1] == 1:
        return 0
    count = 0
    pairs = False
    for index, (row, below) in enumerate(pairwise(head)):
        comment = str(row.cells[0]).startswith("# ") and widths[index] < widths[-1]
        if not comment and (widths[index] > min(2, max(widths) - 1)):
            break
        set_off = below.number > row.number + 1
        if _indent(row) > _indent(below) and not set_off and len(row.cells) > _indent(below) + 1:
            break  # A header whose first column has no name.
        pairs = (pairs or (widths[index] == 2 and not comment)) and not set_off
        if not pairs:
            count = index + 1
    # What stands directly above figures is their header, however short.
    if count and any(_is_figure(cell) for cell in head[count].cells):
        following = head[count + 1 : count + 2]
        if not following or _is_data(head[count], following[0]):
            return count - 1
    return count


def _groups_columns(rows: Sequence[Row]) -> bool:
    """Return whether the first row has gaps that a second row of headings fills, above figures."""
    if len(rows) < 3:
        return False
    upper, lower, data = (_filled(row) for row in rows[:3])
    return (
        len(upper) + 1 < len(lower) >= len(data)
        and not any(map(_is_figure, lower))
        and any(map(_is_figure, data))
    )


def _is_figure(cell: Cell) -> bool:
    return bool(_FIGURE.fullmatch(str(cell)))


def _is_data(row: Row, below: Row) -> bool:
    """Return whether `row` has figures just where the next has. Years count as headings."""
    if row.cells[_indent(below) : _indent(below) + 1] == [None]:
        return False
    pairs = [pair for pair in zip(row.cells, below.cells, strict=False) if None not in pair]
    return all(_is_figure(upper) == _is_figure(lower) for upper, lower in pairs) and any(
        _is_figure(upper) and not _YEAR.fullmatch(str(upper)) for upper, _ in pairs
    )


def _without_repeats(rows: Iterable[Row], header: Row, source: Source) -> Iterator[Row]:
    repeats = 0
    distinctive = len(_filled(header)) > 1
    for row in rows:
        if distinctive and row.cells == header.cells:
            repeats += 1
        else:
            yield row
    if repeats:
        source.warnings.append(f"left out rows that repeat the header: {repeats:,}")


def _without_footer(rows: Iterable[Row], source: Source) -> Iterator[Row]:
    tail: deque[Row] = deque()
    for row in rows:
        tail.append(row)
        if len(tail) > _TAIL_ROWS:
            yield tail.popleft()
    last = list(tail)
    end = _start_of_notes(last) if sum(map(bool, source.headings)) > 1 else len(last)
    if end > 1 and _is_total(last[end - 1]) and not any(map(_is_total, last[: end - 1])):
        end -= 1
        _leave_out(last[end], "a total", source)
        del last[end]
    for note in last[end:]:
        _leave_out(note, "a note", source)
    yield from last[:end]


def _start_of_notes(last: Sequence[Row]) -> int:
    """Return where the footnotes start. They are lone phrases at the end, after an empty row."""
    start = len(last)
    for index in range(len(last) - 1, 0, -1):
        first, *others = _filled(last[index])
        if others or not isinstance(first, str) or " " not in first:
            break
        if last[index].number > last[index - 1].number + 1:
            start = index
    return start


def _is_total(row: Row) -> bool:
    label, *figures = _filled(row)
    return bool(_TOTAL.fullmatch(str(label)) and figures and all(map(_is_figure, figures)))


def _leave_out(row: Row, kind: str, source: Source) -> None:
    text = " ".join(map(str, _filled(row)))
    source.warnings.append(f"left out row {row.number} as {kind}: {quoted(text)}")
