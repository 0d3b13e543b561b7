"""Decides what a column holds. A notation is used only if every value in the column fits it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from skillkit.inputs.manifest import SqlType
from skillkit.inputs.notations import SHORT_YEAR, DateOrder, parse_date, parse_number
from skillkit.inputs.source import Cell, DecimalMark, Verbatim, quoted

Value = str | int | float | None

_SAMPLE = 50
_MISSING = frozenset(
    {"na", "n/a", "null", "none", "nan", "-", "\u2013", "\u2014", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d{1,5}E\+(1[1-9]|2\d)")


@dataclass(frozen=True)
class Reading:
    """How to store a column."""

    type: SqlType
    parse: Callable[[Cell], Value]
    note: str = ""
    warning: str = ""

    def convert(self, cell: Cell) -> Value:
        if cell is None or (self.parse is not _text and _is_missing(cell)):
            return None
        return self.parse(cell)


@dataclass
class _Notation:
    """One way to read a column, and how it has fared."""

    parse: Callable[[Cell], tuple[Value, str]]
    fitted: int = 0
    misfit: Cell = None
    fractions: bool = False
    units: set[str] = field(default_factory=set)

    @property
    def fits(self) -> bool:
        return self.misfit is None

    def attempt(self, cell: Cell) -> Value:
        if not self.fits:
            return None
        try:
            value, unit = self.parse(cell)
        except ValueError:
            self.misfit = cell
            return None
        self.fitted += 1
        self.fractions |= isinstance(value, float)
        self.units.add(unit)
        return value

    def accepts(self, cell: Cell) -> bool:
        try:
            self.parse(cell)
        except ValueError:
            return False
        return True

    def value(self, cell: Cell) -> Value:
        return self.parse(cell)[0]


class Profile:
    """What a column's values have shown so far, in constant memory."""

    def __init__(self) -> None:
        self.empty = True
        self._numbers = {
            ".": _Notation(partial(_number, mark=".")),
            ",": _Notation(partial(_number, mark=",")),
        }
        self._dates = {
            "day": _Notation(partial(_date, first="day")),
            "month": _Notation(partial(_date, first="month")),
        }
        self._boolean = _Notation(_boolean)
        self._notations = [*self._numbers.values(), *self._dates.values(), self._boolean]
        self._sample: list[Cell] = []
        self._ambiguous: Cell = None
        self._missing: Cell = None
        self._rounded: Cell = None

    def observe(self, cells: Iterable[Cell]) -> None:
        if len(self._sample) == _SAMPLE and not any(notation.fits for notation in self._notations):
            return
        # 1, 1.0 and True are equal, but say different things about a column.
        for _, cell in dict.fromkeys((type(cell), cell) for cell in cells if cell is not None):
            self.empty = False
            if _is_missing(cell):
                self._missing = self._missing or cell
                continue
            if len(self._sample) < _SAMPLE:
                self._sample.append(cell)
            values = {notation.attempt(cell) for notation in self._notations if notation.fits}
            if len(values - {None}) > 1:
                self._ambiguous = self._ambiguous or cell
            if isinstance(cell, str) and _ROUNDED_BY_EXCEL.fullmatch(cell):
                self._rounded = cell

    @property
    def mark(self) -> str | None:
        """The decimal mark, if only one of the two fits."""
        marks = [mark for mark, notation in self._numbers.items() if notation.fits]
        return marks[0] if len(marks) == 1 else None

    def decide(self, *, shown_mark: str | None, usual_mark: str | None) -> Reading:
        """`shown_mark` is the decimal mark that the table's columns agree on."""
        if not self._sample:
            return Reading("TEXT", _text)
        if self._boolean.fits:
            return self._reading("INTEGER", self._boolean, "1 is true, 0 is false")
        if dates := [notation for notation in self._dates.values() if notation.fits]:
            if len(dates) > 1 and self._ambiguous:
                return _as_written(
                    f"{quoted(self._ambiguous)} may have the day or the month first; "
                    "write dates as YYYY-MM-DD"
                )
            return self._reading("TEXT", dates[0], "ISO date")
        if any(notation.fits for notation in self._numbers.values()):
            return self._decide_number(self.mark or shown_mark, usual_mark)
        return self._decide_text()

    def _decide_number(self, mark: str | None, usual_mark: str | None) -> Reading:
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
                warning = f"read {example} as {notation.value(self._ambiguous)}"
        units = notation.units - {""}
        if len(units) > 1 or ("%" in units and "" in notation.units):
            return _as_written(f"its values are in different units ({', '.join(sorted(units))})")
        if self._rounded:
            warning = f"{quoted(self._rounded)} may be an ID whose digits a spreadsheet cut off"
        note = "".join("1 is 100%" if unit == "%" else f"in {unit}" for unit in units)
        return self._reading("REAL" if notation.fractions else "INTEGER", notation, note, warning)

    def _decide_text(self) -> Reading:
        first = self._sample[0]
        if isinstance(first, str) and SHORT_YEAR.fullmatch(first):
            return _as_written(f"{quoted(first)} has a two-digit year; write dates as YYYY-MM-DD")
        # A stray value among numbers or dates is worth a warning; a column of words is not.
        for notation in sorted(self._notations, key=lambda notation: -notation.fitted):
            if 2 * sum(map(notation.accepts, self._sample)) >= len(self._sample):
                if str(notation.misfit).isdigit():
                    break  # Codes, of which only some have leading zeros.
                return _as_written(f"{quoted(notation.misfit)} is unlike the other values")
        return Reading("TEXT", _text)

    def _reading(self, kind: SqlType, notation: _Notation, note: str, warning: str = "") -> Reading:
        missing = f"read {quoted(self._missing)} as NULL" if self._missing else ""
        return Reading(kind, notation.value, note, "; ".join(filter(None, (warning, missing))))


def _as_written(reason: str) -> Reading:
    return Reading("TEXT", _text, warning=f"kept as text, because {reason}")


def _is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in _MISSING


def _text(cell: Cell) -> str:
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _number(cell: Cell, mark: DecimalMark) -> tuple[Value, str]:
    if isinstance(cell, str):
        return parse_number(cell, mark)
    if isinstance(cell, bool | Verbatim):
        raise ValueError(cell)
    return cell, ""


def _date(cell: Cell, first: DateOrder) -> tuple[Value, str]:
    if not isinstance(cell, str):
        raise ValueError(cell)
    return parse_date(cell, first), ""


def _boolean(cell: Cell) -> tuple[Value, str]:
    if isinstance(cell, Verbatim):
        raise ValueError(cell)
    return ("false", "true").index(str(cell).lower()), ""
