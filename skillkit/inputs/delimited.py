"""Read CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from skillkit.inputs.grid import find_table
from skillkit.inputs.limits import MAX_LINE_CHARACTERS, USE_FILE, InputError
from skillkit.inputs.source import Cell, Row, Source, Verbatim, quoted, read_lines

# The first wins a tie: commas are common inside values, and tabs are not.
_DELIMITERS = "\t;,|"
_SAMPLE_LINES = 100
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


def read_delimited(path: Path) -> Iterator[Source]:
    # The limit belongs to the whole process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = read_lines(path)
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and (declared := _DECLARATION.fullmatch(sample[0])) and declared[1] not in '"\r':
        delimiter, sample[0] = declared[1], "\n"
    else:
        delimiter = _choose_delimiter(sample, "\t" if path.suffix.lower() == ".tsv" else ",")
    source = Source.of_lines(path)
    source.usual_mark = None if delimiter == ";" else "."
    rows = find_table(_parse(chain(sample, lines), delimiter, path), source)
    source.rows = _check_widths(rows, delimiter, source)
    yield source


def _choose_delimiter(sample: Sequence[str], default: str) -> str:
    """Return the delimiter that splits the most rows into the same number of cells."""

    def agreement(delimiter: str) -> int:
        try:
            rows = csv.reader(sample, delimiter=delimiter, skipinitialspace=True)
            widths = Counter(len(row) for row in rows if row)
        except csv.Error:
            return 0
        if widths.pop(1, 0) > 2 * widths.total():
            return 0
        return max(widths.values(), default=0) + widths.total()

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) else default


def _parse(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Row]:
    # Without `strict`, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for number, cells in enumerate(reader, 1):
            yield Row(number, list(map(_cell, cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}:{line}: a quoted value does not end where it should ({error})",
            hint=f'Close the quote, and write each quote inside a value as "". {USE_FILE}',
        ) from error


def _cell(text: str) -> Cell:
    text = text.strip()
    if '"' in text and text.startswith('="') and text.endswith('"') and text.count('"') == 2:
        return Verbatim(text[2:-1])  # How exports keep Excel from dropping leading zeros.
    return text.replace("\r\n", "\n").replace("\u00a0", " ") or None


def _check_widths(rows: Iterable[Row], delimiter: str, source: Source) -> Iterator[Row]:
    width = len(source.headings)
    needed = max((index for index, text in enumerate(source.headings, 1) if text), default=width)
    short = first_short = 0
    for row in rows:
        if len(row.cells) < needed:
            short += 1
            first_short = first_short or row.number
        elif len(row.cells) > width and any(row.cells[width:]):
            # Which of its values are in the wrong column cannot be known.
            raise InputError(
                f"{source.place}: row {row.number} has {len(row.cells)} values, "
                f"but the header has {width}",
                hint=f"Put quotes around values that contain {quoted(delimiter)}, "
                f"or give every column a heading. {USE_FILE}",
            )
        yield row
    if short:
        source.warnings.append(
            f"filled short rows with NULL: {short:,}, the first being row {first_short}"
        )
