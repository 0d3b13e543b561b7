"""Find the header and the rows of a sales CSV."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from cells import InputError

DELIMITERS = ",;\t|"
HEADER_SEARCH_ROWS = 20
USUAL_NAMES = {
    "date": {"date", "order_date", "sale_date", "invoice_date"},
    "product": {"product", "product_name", "item", "item_name"},
    "amount": {"amount", "revenue", "sales", "net_sales", "total"},
}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: dict[int, list[str]]  # By line number.
    positions: dict[str, int]  # Of the date, product and amount columns.

    def distinct(self, position: int) -> dict[str, int]:
        """Return a column's texts, each with the line where it first appears."""
        lines: dict[str, int] = {}
        for line, row in self.rows.items():
            lines.setdefault(row[position], line)
        return lines


def sql_name(heading: str) -> str:
    return re.sub(r"\W+", "_", unicodedata.normalize("NFC", heading).casefold()).strip("_")


def read_table(text: str, *, columns: Mapping[str, str | None], skip: Collection[int]) -> Table:
    """Read `text`. `columns` has the heading that the user chose for each role, if any."""
    wanted = {
        role: {sql_name(heading)} if heading else USUAL_NAMES[role]
        for role, heading in columns.items()
    }
    delimiter, header_line, header = find_header(text, wanted)
    positions = {role: find_column(header, role, wanted[role], header_line) for role in wanted}
    named_width = max(position for position, heading in enumerate(header) if heading) + 1
    rows = {}
    for line, row in records(text, delimiter, strict=True):
        if line <= header_line or line in skip or row == header:
            continue
        way_out = f"Correct it, or leave the row out with --skip-line {line}."
        if len(row) < named_width or any(row[len(header) :]):
            raise InputError(
                f"line {line}: {len(row)} cells, but the header has {len(header)}. {way_out}"
            )
        for role, position in positions.items():
            if not row[position]:
                raise InputError(f"line {line}: the {role} is empty. {way_out}")
        rows[line] = row + [""] * (len(header) - len(row))
    if not rows:
        raise InputError(f"line {header_line}: no rows follow the header. Export the file again.")
    return Table(header, rows, positions)


def records(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the line where it starts."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: not valid CSV ({error}). Check its quotes.") from error


def find_header(text: str, wanted: Mapping[str, set[str]]) -> tuple[str, int, list[str]]:
    """Return the delimiter, line and cells of the row that names the most wanted columns."""

    def likeness(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int]:
        _, line, row = candidate
        names = {sql_name(cell) for cell in row}
        return sum(bool(names & usual) for usual in wanted.values()), min(len(row), 3), -line

    candidates = [
        (delimiter, line, row)
        for delimiter in DELIMITERS
        for line, row in islice(records(text, delimiter, strict=False), HEADER_SEARCH_ROWS)
    ]
    if not candidates:
        raise InputError("the file is empty. Export it again.")
    return max(candidates, key=likeness)


def find_column(header: list[str], role: str, names: set[str], line: int) -> int:
    found = [position for position, heading in enumerate(header) if sql_name(heading) in names]
    if len(found) == 1:
        return found[0]
    headings = ", ".join(repr(header[position]) for position in found or range(len(header)))
    problem = "more than one column could be" if found else "no column is known to be"
    raise InputError(
        f"line {line}: {problem} the {role}. Pass --{role}-column with one of: {headings}."
    )
