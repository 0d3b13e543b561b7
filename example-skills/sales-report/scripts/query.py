#!/usr/bin/env python3
"""Run one read-only SQL statement on the loaded sales and print the result as CSV."""

import argparse
import csv
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from database import open_read_only


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sql", help="a SQLite statement; the table is `sales`")
    parser.add_argument("--db", type=Path, default="sales.db", help="default: %(default)s")
    arguments = parser.parse_args()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    with closing(open_read_only(arguments.db)) as db:
        try:
            rows = db.execute(arguments.sql)
            writer.writerow(column[0] for column in rows.description or ())
            writer.writerows(rows)
        except (sqlite3.Error, sqlite3.Warning) as error:
            columns = ", ".join(row[1] for row in db.execute("PRAGMA table_info(sales)"))
            sys.exit(f"The query failed: {error}\nWrite one SELECT on sales({columns}).")


if __name__ == "__main__":
    main()
