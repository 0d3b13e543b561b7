"""Define the table that each format's reader produces, and read text files for them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, Self

from skillkit.inputs.limits import MAX_LINE_CHARACTERS, MIB, USE_FILE, InputError, limit_error


@dataclass(frozen=True, slots=True)
class Verbatim:
    """The file marks this value as text, even if it looks like a number or a date."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type["Verbatim"], tuple[str]]:
        return Verbatim, (self.text,)  # A frozen dataclass's own pickling is several times slower.


Cell = str | Verbatim | int | float | bool | None
DecimalMark = Literal[".", ","]


@dataclass(slots=True)
class Row:
    number: int
    """The user finds the row by this: a line of the file, or a row of the sheet."""
    cells: Sequence[Cell]


@dataclass(kw_only=True)
class Source:
    """A source is one table of a file. Its headings and warnings are whole once it is read."""

    label: str
    """The table is named after this."""
    place: str
    """Messages refer to the table by this."""
    rows: Iterable[Row] = ()
    expected_rows: int = 0
    """This is the likely number of its last row, for showing progress, or 0 if unknown."""
    headings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    usual_mark: DecimalMark | None = None
    """Files of this kind use this decimal mark. It decides if the numbers do not."""

    @classmethod
    def of_lines(cls, path: Path) -> Self:
        """Start the table of a file with a row to a line, counting lines without decoding them."""
        with path.open("rb") as file:
            blocks = iter(partial(file.read, MIB), b"")
            lines = 1 + sum(block.count(b"\n") or block.count(b"\r") for block in blocks)
        return cls(label=path.stem, place=str(path), expected_rows=lines)


def quoted(value: object, limit: int = 40) -> str:
    """Quote and shorten a user's text, so that it cannot steer a terminal or a prompt."""
    text = str(value)
    literal = json.dumps(text if len(text) <= limit else text[:limit] + "…", ensure_ascii=False)
    return "".join(
        char if char.isprintable() and char not in "<>" else _escape(char) for char in literal
    )


def _escape(char: str) -> str:
    return f"\\u{ord(char):04x}" if char.isascii() else json.dumps(char)[1:-1]


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, with their ends."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for line in iter(partial(file.readline, MAX_LINE_CHARACTERS + 1), ""):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise limit_error(str(path), f"{MAX_LINE_CHARACTERS // MIB} MiB in one line")
                if "\0" in line:
                    raise _not_utf8(path, "it has NUL bytes")
                yield line
    except UnicodeDecodeError as error:
        raise _undecodable(path, error) from error


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise _undecodable(path, error) from error


def _undecodable(path: Path, error: UnicodeDecodeError) -> InputError:
    nearby = error.object[max(error.start - 12, 0) : error.end + 12]
    return _not_utf8(path, f"see {quoted(nearby.decode(errors='replace'))}")


def _not_utf8(path: Path, evidence: str) -> InputError:
    return InputError(
        f"{path} is not UTF-8 text: {evidence}",
        hint=f'Save it with the UTF-8 encoding ("CSV UTF-8" in Excel) or as xlsx. {USE_FILE}',
    )
