#!/usr/bin/env python3
"""Load a sales CSV into the table `sales` of a SQLite database, replacing that table."""

from __future__ import annotations

import argparse
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import cells
from table import USUAL_NAMES, Table, read_table, sql_name


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, help="separated by commas, semicolons, tabs or bars")
    parser.add_argument("--db", type=Path, default="sales.db", help="default: %(default)s")
    for role, names in USUAL_NAMES.items():
        usual = ", ".join(sorted(names))
        parser.add_argument(f"--{role}-column", metavar="NAME", help=f"default: one of {usual}")
    parser.add_argument("--date-order", choices=cells.DATE_ORDERS, help="of day, month and year")
    parser.add_argument("--decimal", choices=cells.DECIMAL_MARKS, help="the decimal mark")
    parser.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    parser.add_argument(
        "--skip-line", type=int, action="append", default=[], metavar="N", help="may be repeated"
    )
    return parser.parse_args()


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding=encoding)
    except (UnicodeError, LookupError) as error:
        raise cells.InputError(
            f"{error}. Name the file's encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error


def other_columns(table: Table) -> dict[str, int]:
    """Give each remaining column a SQL name of its own."""
    columns: dict[str, int] = {}
    for position, heading in enumerate(table.header):
        if position not in table.positions.values():
            name = sql_name(heading) or "column"
            while name in columns or name in ("date", "quarter", "product", "amount"):
                name += f"_{position + 1}"
            columns[name] = position
    return columns


def load(table: Table, arguments: argparse.Namespace) -> str:
    """Write the database and return a summary of what is in it."""
    date_at, product_at, amount_at = (table.positions[role] for role in USUAL_NAMES)
    others = other_columns(table)
    dates = cells.read_column(
        table.distinct(date_at),
        cells.parse_date,
        styles=[arguments.date_order] if arguments.date_order else list(cells.DATE_ORDERS),
        kind="a date such as 2025-09-30",
        option="--date-order",
    )
    amounts = cells.read_column(
        table.distinct(amount_at),
        cells.parse_amount,
        styles=[arguments.decimal] if arguments.decimal else list(cells.DECIMAL_MARKS),
        kind="an amount",
        option="--decimal",
    )
    currency = cells.common_currency(table.distinct(amount_at))
    if "currency" in others:
        codes = {text.upper(): line for text, line in table.distinct(others["currency"]).items()}
        currency = cells.common_currency(codes) or currency

    quarters = {text: f"{day.year}-Q{(day.month + 2) // 3}" for text, day in dates.items()}
    rows = (
        [
            dates[row[date_at]].isoformat(),
            quarters[row[date_at]],
            row[product_at],
            amounts[row[amount_at]],
            *(row[position] for position in others.values()),
        ]
        for row in table.rows.values()
    )
    # sql_name leaves only word characters, so a heading cannot end its quotes.
    columns = ["date TEXT", "quarter TEXT", "product TEXT", "amount REAL"]
    columns += [f'"{name}" TEXT' for name in others]
    with closing(sqlite3.connect(arguments.db)) as db, db:
        db.execute("BEGIN")
        db.execute("DROP TABLE IF EXISTS sales")
        db.execute("DROP TABLE IF EXISTS sales_source")
        db.execute(f"CREATE TABLE sales ({', '.join(columns)})")
        db.executemany(f"INSERT INTO sales VALUES ({', '.join('?' * len(columns))})", rows)
        db.execute("CREATE TABLE sales_source (file TEXT, currency TEXT)")
        db.execute("INSERT INTO sales_source VALUES (?, ?)", (arguments.csv.name, currency))
    return (
        f"Loaded {len(table.rows):,} rows, {min(dates.values())} to {max(dates.values())}, "
        f"into {arguments.db}. Amounts are from {table.header[amount_at]!r}.\n"
        f"Table: sales({', '.join(columns)})"
    )


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    arguments = parse_arguments()
    columns = {role: getattr(arguments, f"{role}_column") for role in USUAL_NAMES}
    try:
        text = read_text(arguments.csv, arguments.encoding)
        print(load(read_table(text, columns=columns, skip=arguments.skip_line), arguments))
    except cells.InputError as error:
        sys.exit(f"{arguments.csv}: {error}")
    except OSError as error:
        sys.exit(f"{arguments.csv}: {error.strerror}. Pass the path of a CSV file.")
    except sqlite3.Error as error:
        sys.exit(f"{arguments.db}: {error}. Pass another path with --db.")


if __name__ == "__main__":
    main()
