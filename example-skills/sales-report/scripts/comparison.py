"""Compare each product's sales in one quarter with the quarter before."""

from __future__ import annotations

import sqlite3
from dataclasses import dataclass
from datetime import date, timedelta

from cells import InputError

# Summing both periods in one pass keeps a product that has rows in only one of them.
CHANGES = """\
SELECT product,
       ROUND(TOTAL(CASE WHEN date <= :before_end THEN amount END), 2) AS earlier,
       ROUND(TOTAL(CASE WHEN date >= :after_start THEN amount END), 2) AS later
FROM sales
WHERE date BETWEEN :before_start AND :before_end
   OR date BETWEEN :after_start AND :after_end
GROUP BY product
ORDER BY later - earlier, product"""


@dataclass(frozen=True)
class Period:
    start: date
    end: date

    @classmethod
    def quarter_of(cls, day: date) -> Period:
        start = date(day.year, day.month - (day.month - 1) % 3, 1)
        return cls(start, (start + timedelta(days=92)).replace(day=1) - timedelta(days=1))

    @property
    def name(self) -> str:
        return f"{self.start.year}-Q{(self.start.month + 2) // 3}"

    def previous(self) -> Period:
        return Period.quarter_of(self.start - timedelta(days=1))

    def cut(self, length: timedelta) -> Period:
        return Period(self.start, min(self.start + length, self.end))


@dataclass(frozen=True)
class Change:
    product: str
    before: float
    after: float

    @property
    def difference(self) -> float:
        return round(self.after - self.before, 2)

    @property
    def remark(self) -> str:
        if self.before <= 0:
            return "from none" if self.before == 0 else "from net refunds"
        return "no sales" if self.after == 0 else f"{self.difference / self.before:+.1%}"


@dataclass(frozen=True)
class Comparison:
    before: Period
    after: Period
    changes: list[Change]  # Largest fall first.
    notes: list[str]
    file: str
    currency: str

    @property
    def fallen(self) -> list[Change]:
        return [change for change in self.changes if change.difference < 0]

    @property
    def total(self) -> Change:
        before = sum(change.before for change in self.changes)
        return Change("All products", before, sum(change.after for change in self.changes))

    @property
    def headline(self) -> str:
        products = "product" if len(self.changes) == 1 else "products"
        return (
            f"Sales fell for {len(self.fallen)} of {len(self.changes)} {products} "
            f"in {self.after.name}, compared with {self.before.name}"
        )


def compare(db: sqlite3.Connection, *, quarter: Period | None, to_date: bool) -> Comparison:
    span = db.execute("SELECT MIN(date), MAX(date) FROM sales").fetchone()
    first, last = map(date.fromisoformat, span)
    after = quarter or Period.quarter_of(last)
    before = after.previous()
    quarters = [name for (name,) in db.execute("SELECT DISTINCT quarter FROM sales ORDER BY 1")]
    for period in (after, before):
        if period.name not in quarters:
            raise InputError(
                f"There are no sales in {period.name} to compare, only in {', '.join(quarters)}. "
                "Pass --quarter with the later of two adjacent quarters, or load a longer export."
            )

    notes = []
    if first > before.start:
        notes.append(f"The data starts on {first}, so {before.name} may be incomplete.")
    if last < after.end:
        if to_date:
            length = last - after.start
            before, after = before.cut(length), after.cut(length)
            notes.append(f"Only the first {length.days + 1} days of each quarter are counted.")
        elif quarter:
            notes.append(f"The data ends on {last}, so {after.name} may be incomplete.")
        else:
            raise InputError(
                f"The data ends on {last}, but {after.name} runs to {after.end}, "
                "so sales could seem to fall when they did not. Pass one of:\n"
                "  --to-date          to compare the same number of days in both quarters\n"
                f"  --quarter {before.name}  to report on the quarter before\n"
                f"  --quarter {after.name}  if the data does cover the whole quarter"
            )

    bounds = {
        "before_start": before.start.isoformat(),
        "before_end": before.end.isoformat(),
        "after_start": after.start.isoformat(),
        "after_end": after.end.isoformat(),
    }
    changes = [Change(*row) for row in db.execute(CHANGES, bounds)]
    notes += spelling_notes(changes)
    file, currency = db.execute("SELECT file, currency FROM sales_source").fetchone()
    return Comparison(before, after, changes, notes, file, currency)


def spelling_notes(changes: list[Change]) -> list[str]:
    """Point out names that differ only in case, which can pass for a fall and a rise."""
    spellings: dict[str, list[str]] = {}
    for change in changes:
        spellings.setdefault(change.product.casefold(), []).append(repr(change.product))
    return [
        f"{' and '.join(names)} are counted as different products."
        for names in spellings.values()
        if len(names) > 1
    ]
