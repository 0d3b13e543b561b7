"""Infer a column's type. A notation is used only if every value in the column fits it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product, zip_longest
from typing import get_args

from skillkit.inputs.manifest import SqlType
from skillkit.inputs.notations import SHORT_YEAR, DateOrder, parse_date, parse_number
from skillkit.inputs.source import Cell, DecimalMark, Verbatim, quoted

Value = str | int | float | None
Parser = Callable[[Cell], tuple[Value, str]]
"""A parser returns a cell's value and its unit, or raises ValueError."""

_SAMPLE = 50
_MISSING_WORDS = (
    *("na", "n/a", "null", "none", "nan", "-", "\u2013", "\u2014", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
# In every mix of cases, so that a cell is checked by one look-up.
_MISSING = frozenset(
    "".join(letters)
    for word in _MISSING_WORDS
    for letters in product(*({letter, letter.upper()} for letter in word))
)
_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d{1,5}E\+(1[1-9]|2\d)")


@dataclass(frozen=True)
class Converter:
    """A converter turns a column's cells into the values to store."""

    type: SqlType
    parse: Parser | None = None
    """With None, the cells are kept as they were written."""
    note: str = ""
    warning: str = ""

    def convert(self, cells: Sequence[Cell]) -> list[Value]:
        if (parse := self.parse) is None:
            return [cell if cell is None or type(cell) is str else _text(cell) for cell in cells]
        return [None if cell is None or cell in _MISSING else parse(cell)[0] for cell in cells]


@dataclass
class _Notation:
    """A notation is one way to parse a column, with a tally of the cells that fitted it."""

    parse: Parser
    fitted: int = 0
    misfit: Cell = None
    fractions: bool = False
    units: set[str] = field(default_factory=set)

    @property
    def fits(self) -> bool:
        return self.misfit is None

    def attempt(self, cells: Sequence[Cell]) -> list[Value]:
        """Return the values of the cells before the first that does not fit."""
        values = []
        try:
            for cell in cells:
                value, unit = self.parse(cell)
                values.append(value)
                self.units.add(unit)
        except ValueError:
            self.misfit = cell
        self.fitted += len(values)
        self.fractions = self.fractions or float in map(type, values)
        return values

    def accepts(self, cell: Cell) -> bool:
        try:
            self.parse(cell)
        except ValueError:
            return False
        return True


class Profile:
    """A profile gathers what a column's values have shown so far, in constant memory."""

    def __init__(self) -> None:
        self.empty = True
        self._numbers = {mark: _Notation(partial(_number, mark)) for mark in get_args(DecimalMark)}
        self._dates = [_Notation(partial(_date, order)) for order in get_args(DateOrder)]
        self._boolean = _Notation(_boolean)
        self._notations = [*self._numbers.values(), *self._dates, self._boolean]
        self._sample: list[Cell] = []
        self._ambiguous: Cell = None
        self._missing: Cell = None
        self._rounded: Cell = None

    def observe(self, cells: Sequence[Cell]) -> None:
        fitting = [notation for notation in self._notations if notation.fits]
        if len(self._sample) == _SAMPLE and not fitting:
            return
        cells = _distinct(cells)
        self.empty = self.empty and not cells
        if not _MISSING.isdisjoint(cells):
            self._missing = self._missing or next(cell for cell in cells if cell in _MISSING)
            cells = [cell for cell in cells if cell not in _MISSING]
        self._sample += cells[: _SAMPLE - len(self._sample)]
        attempts = [notation.attempt(cells) for notation in fitting]
        self._ambiguous = self._ambiguous or _first_ambiguous(cells, attempts)
        for cell in cells:
            if isinstance(cell, str) and "E+" in cell and _ROUNDED_BY_EXCEL.fullmatch(cell):
                self._rounded = cell

    @property
    def mark(self) -> str | None:
        """Return the column's decimal mark, if only one of the two fits."""
        marks = [mark for mark, notation in self._numbers.items() if notation.fits]
        return marks[0] if len(marks) == 1 else None

    def decide(self, *, shown_mark: str | None, usual_mark: str | None) -> Converter:
        """Choose how to store the column. `shown_mark` is the other columns' decimal mark."""
        if not self._sample:
            return Converter("TEXT")
        if self._boolean.fits:
            return self._as_type("INTEGER", self._boolean, "1 is true, 0 is false")
        if dates := [notation for notation in self._dates if notation.fits]:
            if len(dates) > 1 and self._ambiguous:
                return _as_written(
                    f"{quoted(self._ambiguous)} may have the day or the month first; "
                    "write dates as YYYY-MM-DD"
                )
            return self._as_type("TEXT", dates[0], "ISO date")
        if any(notation.fits for notation in self._numbers.values()):
            return self._decide_number(self.mark or shown_mark, usual_mark)
        return self._decide_text()

    def _decide_number(self, mark: str | None, usual_mark: str | None) -> Converter:
        notation = self._numbers[mark or usual_mark or "."]
        warning = ""
        if self._ambiguous and not mark:
            example = quoted(self._ambiguous)
            if not usual_mark:
                return _as_written(
                    f"the mark in {example} may set off decimals or thousands; "
                    "save the numbers without thousands separators, or as xlsx"
                )
            if "," in example:
                warning = f"read {example} as {notation.parse(self._ambiguous)[0]}"
        units = notation.units - {""}
        if len(units) > 1 or ("%" in units and "" in notation.units):
            return _as_written(f"its values are in different units ({', '.join(sorted(units))})")
        if self._rounded:
            warning = f"{quoted(self._rounded)} may be an ID whose digits a spreadsheet cut off"
        note = "".join("1 is 100%" if unit == "%" else f"in {unit}" for unit in units)
        return self._as_type("REAL" if notation.fractions else "INTEGER", notation, note, warning)

    def _decide_text(self) -> Converter:
        first = self._sample[0]
        if isinstance(first, str) and SHORT_YEAR.fullmatch(first):
            return _as_written(f"{quoted(first)} has a two-digit year; write dates as YYYY-MM-DD")
        # A stray value among numbers or dates is worth a warning; a column of words is not.
        for notation in sorted(self._notations, key=lambda notation: -notation.fitted):
            if 2 * sum(map(notation.accepts, self._sample)) >= len(self._sample):
                if str(notation.misfit).isdigit():
                    break  # Codes, of which only some have leading zeros.
                return _as_written(f"{quoted(notation.misfit)} is unlike the other values")
        return Converter("TEXT")

    def _as_type(
        self, kind: SqlType, notation: _Notation, note: str, warning: str = ""
    ) -> Converter:
        missing = f"read {quoted(self._missing)} as NULL" if self._missing else ""
        return Converter(kind, notation.parse, note, "; ".join(filter(None, (warning, missing))))


def _as_written(reason: str) -> Converter:
    return Converter("TEXT", warning=f"kept as text, because {reason}")


def _distinct(cells: Sequence[Cell]) -> list[Cell]:
    # 1, 1.0 and True are equal, but say different things about a column.
    typed = dict.fromkeys(zip(map(type, cells), cells, strict=True))
    return [cell for _, cell in typed if cell is not None]


def _first_ambiguous(cells: Sequence[Cell], attempts: Sequence[list[Value]]) -> Cell:
    """Return the first cell that two notations read as different values, if there is one."""
    if all(values == attempts[0] for values in attempts[1:]):
        return None
    for cell, values in zip(cells, zip_longest(*attempts), strict=False):
        if len(set(values) - {None}) > 1:
            return cell
    return None


def _text(cell: Cell) -> str:
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _number(mark: DecimalMark, cell: Cell) -> tuple[Value, str]:
    if isinstance(cell, str):
        return parse_number(cell, mark)
    if isinstance(cell, bool | Verbatim):
        raise ValueError(cell)
    return cell, ""


def _date(first: DateOrder, cell: Cell) -> tuple[Value, str]:
    if not isinstance(cell, str):
        raise ValueError(cell)
    return parse_date(cell, first), ""


def _boolean(cell: Cell) -> tuple[Value, str]:
    if isinstance(cell, Verbatim):
        raise ValueError(cell)
    return ("false", "true").index(str(cell).lower()), ""
