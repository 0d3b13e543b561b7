"""What the reader of each format produces."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

from skillkit.inputs.limits import MAX_LINE_CHARACTERS, MIB, USE_FILE, InputError, past_limit


@dataclass(frozen=True, slots=True)
class Verbatim:
    """Text that its file marks as text, whatever it looks like."""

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
    """Where the user finds it: a line of the file, or a row of the sheet."""
    cells: Sequence[Cell]


@dataclass(kw_only=True)
class Source:
    """One table of a file. Its headings and warnings are complete once its rows are read."""

    label: str
    """What to name the table after."""
    place: str
    """How messages refer to it."""
    rows: Iterable[Row] = ()
    expected_rows: int = 0
    """The likely number of its last row, for showing progress. It is 0 if unknown."""
    headings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    usual_mark: DecimalMark | None = None
    """What files of this kind use, for when the numbers themselves do not tell."""


def quoted(value: object, limit: int = 40) -> str:
    """Users' text, short and unable to pass for anything but text in a terminal or a prompt."""
    text = str(value)
    literal = json.dumps(text if len(text) <= limit else text[:limit] + "…", ensure_ascii=False)
    return "".join(
        char if char.isprintable() and char not in "<>" else _escape(char) for char in literal
    )


def _escape(char: str) -> str:
    return f"\\u{ord(char):04x}" if char.isascii() else json.dumps(char)[1:-1]


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, with their ends."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for line in iter(partial(file.readline, MAX_LINE_CHARACTERS + 1), ""):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise past_limit(str(path), f"{MAX_LINE_CHARACTERS // MIB} MiB in one line")
                if "\0" in line:
                    raise not_utf8(path, "it has NUL bytes")
                yield line
    except UnicodeDecodeError as error:
        raise undecodable(path, error) from error


def count_lines(path: Path) -> int:
    """Estimate the number of lines in a file, without decoding it."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, MIB), b"")
        return 1 + sum(block.count(b"\n") or block.count(b"\r") for block in blocks)


def undecodable(path: Path, error: UnicodeDecodeError) -> InputError:
    nearby = error.object[max(error.start - 12, 0) : error.end + 12]
    return not_utf8(path, f"see {quoted(nearby.decode(errors='replace'))}")


def not_utf8(path: Path, evidence: str) -> InputError:
    return InputError(
        f"{path} is not UTF-8 text: {evidence}",
        hint=f'Save it with the UTF-8 encoding ("CSV UTF-8" in Excel) or as xlsx. {USE_FILE}',
    )
