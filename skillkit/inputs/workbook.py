"""Read xlsx workbooks."""

import datetime as dt
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell

from skillkit.inputs import limits
from skillkit.inputs.grid import find_table
from skillkit.inputs.limits import MIB, USE_FILE, InputError, limit_error
from skillkit.inputs.source import Cell, Row, Source, Verbatim, quoted

_EXCEL_ROWS = 1 << 20
_EXACT_INTEGERS = 2**53
_ZERO_PADDED = re.compile(r"00+")


def read_workbook(path: Path) -> Iterator[Source]:
    with _reading(path):
        _check_size(path)
        values = load_workbook(path, read_only=True, data_only=True, keep_links=False)
        formulas = load_workbook(path, read_only=True, keep_links=False)
    with closing(values), closing(formulas):
        if len(values.worksheets) > limits.MAX_TABLES:
            raise limit_error(str(path), f"{limits.MAX_TABLES} tables")
        sources = []
        for sheet in values.worksheets:
            source = Source(
                label=f"{path.stem}_{sheet.title}",
                place=f"{path}, sheet {quoted(sheet.title)}",
                expected_rows=sheet.max_row or 0,
            )
            grid = _read_sheet(sheet, formulas[sheet.title], path, source.place)
            source.rows = find_table(grid, source)
            if sheet.sheet_state != "visible":
                source.warnings.append("the sheet is hidden in the workbook")
            if source.headings:
                sources.append(source)
        if len(sources) == 1:
            sources[0].label = path.stem
        yield from sources


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # They are about styles and extensions, which a table does not need.
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except InputError:
        raise
    except Exception as error:  # openpyxl lets out whatever its parsers raise.
        raise InputError(
            f"{path} is damaged, has a password, or is not an xlsx workbook: {quoted(error, 80)}",
            hint="Open it in a spreadsheet program and save it as xlsx, without a password.",
        ) from error


def _check_size(path: Path) -> None:
    """Refuse a zip bomb. Declared sizes can be trusted, as zipfile never returns more."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    total = sum(part.file_size for part in parts)
    held = sum(
        part.file_size for part in parts if not re.search("/(worksheets|media)/", part.filename)
    )
    if total > limits.MAX_SHEET_BYTES:
        raise limit_error(str(path), f"{limits.MAX_SHEET_BYTES // MIB} MiB unpacked")
    if held > limits.MAX_WORKBOOK_PART_BYTES:
        raise limit_error(str(path), f"{limits.MAX_WORKBOOK_PART_BYTES // MIB} MiB of shared text")
    if total > max(16 * MIB, path.stat().st_size * limits.MAX_COMPRESSION_RATIO):
        raise limit_error(str(path), f"{limits.MAX_COMPRESSION_RATIO} times its size when unpacked")


def _read_sheet(values: Any, formulas: Any, path: Path, place: str) -> Iterator[Row]:
    # Some programs declare a range that is smaller than what they wrote.
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows = values.iter_rows()
    formula_rows = enumerate(formulas.iter_rows(), 1)
    scanned = 0
    for number in range(1, _EXCEL_ROWS + 2):
        with _reading(path):
            if (cells := next(rows, None)) is None:
                return
            # The formulas take a second parse, so it goes only as far as a missing value.
            if any(map(_lacks_value, cells)):
                written = next(row for at, row in formula_rows if at == number)
                _check_calculated(cells, written, place)
            row = [_cell(cell) for cell in cells]
        scanned += len(row)
        if scanned > limits.MAX_CELLS:
            raise limit_error(place, f"{limits.MAX_CELLS:,} cells")
        while row and row[-1] is None:
            row.pop()
        yield Row(number, row)
    raise limit_error(place, f"{_EXCEL_ROWS:,} rows")


def _lacks_value(cell: Any) -> bool:
    return isinstance(cell, ReadOnlyCell) and cell.value is None and cell.data_type == "n"


def _check_calculated(cells: Any, written: Any, place: str) -> None:
    for cell, original in zip(cells, written, strict=True):
        if original.data_type == "f" and _lacks_value(cell):
            raise InputError(
                f"{place}: the formula in {original.coordinate} has never been calculated",
                hint=f"Open the workbook in a spreadsheet program and save it. {USE_FILE}",
            )


def _cell(cell: Any) -> Cell:
    match value := cell.value:
        case None | bool():
            return value
        case str():
            return value.strip().replace("\u00a0", " ") or None
        case dt.datetime():
            date_only = value.time() == dt.time() and "h" not in cell.number_format.lower()
            return value.date().isoformat() if date_only else value.isoformat(" ")
        case dt.date() | dt.time():
            return value.isoformat()
        case dt.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        case int() if _ZERO_PADDED.fullmatch(cell.number_format):
            return Verbatim(f"{value:0{len(cell.number_format)}}")
        case int():
            return value if abs(value) <= _EXACT_INTEGERS else Verbatim(str(value))
    return float(value)
