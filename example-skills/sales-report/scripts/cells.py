"""Read a column of dates or amounts, in the one way that fits all of its cells."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import TypeVar

T = TypeVar("T")

TIME_OF_DAY = re.compile(
    r"(T|,? +)\d\d?:\d\d[\d:.]* ?([AP]M)? ?(Z|UTC|[+-][\d:]+)?$", re.IGNORECASE
)
PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
DATE_ORDERS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
DECIMAL_MARKS = {"point": ".", "comma": ","}
CURRENCY = re.compile(r"[A-Z]{0,2}[$£¥\u20a0-\u20bf]|[A-Z]{3}|kr\.?|zł|Kč")


class InputError(Exception):
    """A fault in the user's file. The message gives the place and the way out."""


def parse_date(text: str, order: str) -> date | None:
    """Return the day as written, whatever time and zone follow it."""
    day = TIME_OF_DAY.sub("", unicodedata.normalize("NFKC", text))
    day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day)
    day = re.sub(r"[-/., ]+", " ", day).strip()
    for pattern in PLAIN_DATES + DATE_ORDERS[order]:
        with suppress(ValueError):
            return datetime.strptime(day, pattern).date()  # noqa: DTZ007
    return None


def parse_amount(text: str, decimal: str) -> float | None:
    number = unicodedata.normalize("NFKC", CURRENCY.sub("", text, count=1)).strip()
    number = number.replace("\N{MINUS SIGN}", "-").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # Accounts write a refund as (12.50) or 12.50-.
    number = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", number)
    mark = DECIMAL_MARKS[decimal]
    group = "[, ']" if mark == "." else "[. ']"
    whole = rf"\d{{0,15}}|[1-9]\d{{0,2}}(?:{group}\d{{2,3}}){{0,3}}{group}\d{{3}}"
    match = re.fullmatch(rf"([-+]?) *({whole})(?:[{mark}](\d+))?([Ee][-+]?\d\d?)? *", number)
    if not match or not (match[2] or match[3]):
        return None
    digits = re.sub(r"\D", "", match[2])
    return float(f"{match[1]}{digits}.{match[3] or 0}{match[4] or ''}")


def read_column(
    cells: Mapping[str, int],
    parse: Callable[[str, str], T | None],
    *,
    styles: list[str],
    kind: str,
    option: str,
) -> dict[str, T]:
    """Map each text in `cells` (text to line number) to its value.

    One cell such as 25/03/2025 settles the style for the whole column. If none
    does and the style matters, the user has to choose.
    """
    readings: dict[str, dict[str, T]] = {style: {} for style in styles}
    settled_by = f"{option} {styles[0]}"
    for text, line in cells.items():
        values = {style: value for style in readings if (value := parse(text, style)) is not None}
        if not values:
            like = f" in the style of {settled_by}" if len(readings) == 1 else ""
            raise InputError(
                f"line {line}: {text!r} is not {kind}{like}. "
                f"Correct it, or leave the row out with --skip-line {line}."
            )
        if len(values) < len(readings):
            settled_by = f"line {line} ({text!r})"
            readings = {style: readings[style] for style in values}
        for style, value in values.items():
            readings[style][text] = value

    first, *others = readings.values()
    for text, line in cells.items():
        if any(other[text] != first[text] for other in others):
            choices = " or ".join(f"{option} {s} for {readings[s][text]}" for s in readings)
            raise InputError(f"line {line}: {text!r} can be read two ways. Pass {choices}.")
    return first


def common_currency(cells: Mapping[str, int]) -> str:
    """Return the currency named in the cells, or "" if they name none."""
    currency = ""
    for text, line in cells.items():
        if match := CURRENCY.search(text):
            if currency not in ("", match[0]):
                raise InputError(
                    f"line {line}: {text!r} is not in {currency} like the rows before it. "
                    "Convert the amounts to one currency, or load one currency at a time."
                )
            currency = match[0]
    return currency
