"""Parse numbers and dates as people write them. Each parser raises ValueError on other text."""

import datetime as dt
import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from skillkit.inputs.source import DecimalMark

DateOrder = Literal["day", "month"]

# Longer whole numbers are identifiers, and a spreadsheet or a float would round them.
_MAX_DIGITS = 15
_MAX_LENGTH = 64
_CURRENCY = r"(?:R|US|[AC])?\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|kr|zł"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{_CURRENCY}) ?)?(?P<inner>-?)"
    rf"(?P<digits>[\d.,' ]*\d(?:[eE][-+]?\d{{1,3}})?)(?P<last>-?) ?(?P<after>{_CURRENCY}|%)?",
    re.ASCII,
)
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '") | {
    full_width: full_width - 0xFEE0 for full_width in range(0xFF01, 0xFF1A)
}
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>0?|[1-9]\d*|[1-9]\d{{0,2}}(?P<gap>[{gap}' ])\d{{3}}(?:(?P=gap)\d{{3}})*"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}})"  # Lakhs and crores.
        rf"(?:[{mark}](?P<fraction>\d+))?"
        rf"(?P<exponent>[eE](?(fraction)[-+]?|[-+])\d+)?"  # 12E3 is more often a code.
    )
    for mark, gap in (".,", ",.")
}
# Most numbers have no unit and no grouping, so Python reads them as they stand.
_BARE = {
    mark: re.compile(rf"-?(?:0|[1-9]\d{{0,{_MAX_DIGITS - 1}}})(?:[{mark}]\d{{1,30}})?", re.ASCII)
    for mark in ".,"
}
_TIME = r"(?:,?[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?: ?(?P<half>[AP])M)?)?"
_DATES = [
    re.compile(pattern + _TIME, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?P=gap)(?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<one>\d\d?)(?P<gap>[-/])(?P<two>\d\d?)(?P=gap)(?P<year>\d{4})",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})[- ](?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
# Not from `calendar`, whose names follow the locale.
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
SHORT_YEAR = re.compile(r"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?-[A-Za-z]{3}-\d\d")


def parse_number(text: str, mark: DecimalMark) -> tuple[int | float, str]:
    """Return the value and its unit: a currency, "%" or nothing."""
    if _BARE[mark].fullmatch(text):
        return (float(text.replace(",", ".")) if mark in text else int(text)), ""
    bracketed = text.startswith("(") and text.endswith(")")
    plain = text[1:-1] if bracketed else text
    if not plain.isascii():
        plain = plain.translate(_TYPOGRAPHY)
    amount = _AMOUNT.fullmatch(plain) if len(plain) <= _MAX_LENGTH else None
    if not amount or not (digits := _DIGITS[mark].fullmatch(amount["digits"])):
        raise ValueError(text)
    signs = amount["sign"] + amount["inner"] + amount["last"] + "-" * bracketed
    unit = (amount["before"] or "") + (amount["after"] or "")
    if len(signs) > 1:
        raise ValueError(text)
    whole = digits["whole"] or "0"
    if not whole.isdigit():
        whole = re.sub(r"\D", "", whole)
    sign = "-" * (signs == "-")
    if digits["fraction"] or digits["exponent"] or unit == "%":
        exact = f"{sign}{whole}.{digits['fraction'] or 0}{digits['exponent'] or ''}"
        if math.isinf(value := float(Decimal(exact).scaleb(-2) if unit == "%" else exact)):
            raise ValueError(text)
        return value, unit
    if len(whole) > _MAX_DIGITS or (signs == "+" and len(whole) > 6):  # That is a phone number.
        raise ValueError(text)
    return int(sign + whole), unit


@lru_cache(maxsize=1 << 14)  # Rows share their dates: this holds 22 years, read in both orders.
def parse_date(text: str, first: DateOrder) -> str:
    """Return the date in ISO 8601, which sorts and which SQLite's date functions read."""
    for pattern in _DATES:
        if match := pattern.fullmatch(text):
            break
    else:
        raise ValueError(text)
    parts = match.groupdict()
    if "one" in parts:
        pair = parts["one"], parts["two"]
        parts["day"], parts["month"] = pair if first == "day" else pair[::-1]
    month = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
    date = dt.date(int(parts["year"]), month, int(parts["day"]))
    if not parts["hour"]:
        return date.isoformat()
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "P")
    return f"{date} {dt.time(hour, int(parts['minute']), int(parts['second'] or 0))}"
