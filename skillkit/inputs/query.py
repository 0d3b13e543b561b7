"""Run SQL on the database beside this script, and print the results as CSV.

Usage: query.py "SELECT ...; SELECT ..."     or     query.py < statements.sql
"""

# This file is copied into the container: it needs only the standard library of Python 3.8.

from __future__ import annotations

import csv
import signal
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path


def statements(script: str) -> Iterator[str]:
    pending = ""
    for piece in script.split(";"):
        pending += piece + ";"
        if sqlite3.complete_statement(pending):
            yield pending
            pending = ""
    if pending:
        yield pending


def run(database: sqlite3.Connection, script: str) -> None:
    output = csv.writer(sys.stdout, lineterminator="\n")
    for statement in statements(script):
        cursor = database.execute(statement)
        if cursor.description:
            output.writerow(column[0] for column in cursor.description)
            output.writerows(cursor)
        elif cursor.rowcount >= 0:
            sys.stderr.write(f"Rows changed: {cursor.rowcount}\n")


def main() -> None:
    script = " ".join(sys.argv[1:]) or sys.stdin.read()
    if script.strip() in ("", "-h", "--help"):
        sys.exit(__doc__)
    path = Path(__file__).with_name("data.db")
    try:
        # Commands run together, so one may have to wait for another's write.
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as database:
            run(database, script)
    except sqlite3.Error as error:
        sys.exit(f"SQL error: {error}")


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly when piped into `head`.
    main()
