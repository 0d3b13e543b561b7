import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from skillkit.inputs import stage_inputs


@pytest.fixture
def load(tmp_path):
    """Load a file, written first if there is content, and read back what SQLite holds."""

    def load(content=None, name="t.csv"):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with (
            stage_inputs([], [path]) as inputs,
            closing(sqlite3.connect(inputs.mounts[-1].source / "data.db")) as database,
        ):
            tables = {}
            for (table,) in database.execute("SELECT name FROM sqlite_master").fetchall():
                cursor = database.execute(f'SELECT * FROM "{table}"')
                tables[table] = [tuple(column[0] for column in cursor.description), *cursor]
            return SimpleNamespace(
                tables=tables, warnings="\n".join(inputs.warnings), map=inputs.describe(str)
            )

    return load
