#!/usr/bin/env python3
"""Run one read-only SQL query on the fetched issues, and print the rows as CSV."""

import argparse
import csv
import sqlite3
import sys
from contextlib import closing
from pathlib import Path


def open_issues(path: Path) -> sqlite3.Connection:
    if not path.is_file():
        sys.exit(f"There is no {path}. Run fetch_issues.py first.")
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sql")
    parser.add_argument("--database", type=Path, default="issues.db")
    args = parser.parse_args()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    try:
        with closing(open_issues(args.database)) as issues:
            rows = issues.execute(args.sql)
            writer.writerow(column[0] for column in rows.description or ())
            writer.writerows(rows)
    except (sqlite3.Error, sqlite3.Warning) as error:
        sys.exit(f"The query failed: {error}\nThe tables are issues, labels and assignees.")


if __name__ == "__main__":
    main()
