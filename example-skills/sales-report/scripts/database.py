"""Open the database that load.py made."""

import sqlite3
import sys
from pathlib import Path


def open_read_only(path: Path) -> sqlite3.Connection:
    try:
        db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        db.execute("SELECT 1 FROM sales, sales_source LIMIT 0")
    except sqlite3.Error as error:
        sys.exit(f"{path}: {error}. Run load.py on the CSV first, or pass --db.")
    return db
