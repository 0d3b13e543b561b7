"""Tell the user how far a slow load has come."""

import time
from collections.abc import Callable

_INTERVAL_SECONDS = 1.0
_READING_SHARE = 0.7  # Roughly, of a table's time. Writing it takes the rest.


class Progress:
    """Reports a line once a second at most, and none in the first second."""

    def __init__(self, report: Callable[[str], None] | None) -> None:
        self.subject = ""
        self._report = report
        self._reported_at = time.monotonic()

    def reading(self, row: int, expected_rows: int) -> None:
        if row <= expected_rows:
            self._update(f"{_READING_SHARE * row / expected_rows:.0%}")
        else:  # Not every workbook gives its true size.
            self._update(f"row {row:,}")

    def writing(self, fraction: float) -> None:
        self._update(f"{_READING_SHARE + (1 - _READING_SHARE) * fraction:.0%}")

    def _update(self, state: str) -> None:
        now = time.monotonic()
        if self._report and now - self._reported_at >= _INTERVAL_SECONDS:
            self._reported_at = now
            self._report(f"Loading {self.subject}: {state}")
