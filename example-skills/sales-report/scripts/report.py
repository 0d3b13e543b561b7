#!/usr/bin/env python3
"""Print which products' sales fell from one quarter to the next, and write an HTML report."""

import argparse
import re
import sys
from contextlib import closing
from datetime import date
from pathlib import Path

import page
from cells import InputError
from comparison import Change, Comparison, Period, compare
from database import open_read_only

MOST_LINES = 25


def quarter(text: str) -> Period:
    match = re.fullmatch(r"([12]\d{3})-?Q([1-4])", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"write it like 2025-Q3, not {text!r}")
    return Period.quarter_of(date(int(match[1]), int(match[2]) * 3, 1))


def describe(change: Change) -> str:
    name = change.product if change.product.isprintable() else repr(change.product)
    return (
        f"{name}: {change.before:,.2f} to {change.after:,.2f} "
        f"({change.difference:+,.2f}, {change.remark})"
    )


def answer(comparison: Comparison) -> str:
    fallen = comparison.fallen
    lines = [f"- {describe(change)}" for change in fallen[:MOST_LINES]]
    if len(fallen) > MOST_LINES:
        lines.append(f"- and {len(fallen) - MOST_LINES} smaller falls, listed in the report")
    unit = f" Amounts are in {comparison.currency}." if comparison.currency else ""
    paragraphs = [
        f"{comparison.headline}.{unit}",
        "\n".join(lines),
        describe(comparison.total),
        *(f"Note: {note}" for note in comparison.notes),
    ]
    return "\n\n".join(filter(None, paragraphs))


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, default="sales.db", help="default: %(default)s")
    parser.add_argument("--output", type=Path, default="report.html", help="default: %(default)s")
    parser.add_argument("--quarter", type=quarter, help="such as 2025-Q3; default: the latest")
    parser.add_argument(
        "--to-date",
        action="store_true",
        help="compare an unfinished quarter with as many days of the one before",
    )
    arguments = parser.parse_args()
    try:
        with closing(open_read_only(arguments.db)) as db:
            comparison = compare(db, quarter=arguments.quarter, to_date=arguments.to_date)
        arguments.output.write_text(page.render(comparison), encoding="utf-8")
    except InputError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{arguments.output}: {error.strerror}. Pass another path with --output.")
    print(f"{answer(comparison)}\n\nThe report, with a chart, is in {arguments.output}.")


if __name__ == "__main__":
    main()
