"""Opening and migrating the local database."""

import subprocess
import sys
from contextlib import closing

import pytest

from skillkit.database import MIGRATIONS, Database, DatabaseError

FIRST = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept')"
SECOND = "ALTER TABLE notes ADD COLUMN stars INTEGER DEFAULT 5"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "skillkit.db"


def test_each_migration_is_applied_once_and_keeps_the_rows(path):
    Database(path, [FIRST]).close()
    Database(path, [FIRST, SECOND]).close()
    with closing(Database(path, [FIRST, SECOND])) as database:
        assert database.rows("SELECT * FROM notes") == [("kept", 5)]


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(DatabaseError, match="no such table"):
        Database(path, [FIRST, "DELETE FROM notes; DROP TABLE missing"])
    with closing(Database(path, [FIRST])) as database:
        assert database.rows("SELECT * FROM notes") == [("kept",)]


def test_a_newer_format_is_refused_untouched(path):
    Database(path, [FIRST, SECOND]).close()
    before = path.read_bytes()
    with pytest.raises(DatabaseError, match=r"has format 2.*\n.*Upgrade skillkit"):
        Database(path, [FIRST])
    assert path.read_bytes() == before


def test_a_damaged_file_is_reported_and_kept(path):
    path.parent.mkdir()
    path.write_text("not a database\n" * 100)
    with pytest.raises(DatabaseError, match="It is damaged"):
        Database(path)
    assert path.read_text() == "not a database\n" * 100


def test_a_folder_that_cannot_be_made_is_reported(path):
    path.parent.touch()
    with pytest.raises(DatabaseError, match="SKILLKIT_HOME"):
        Database(path)


def test_a_transaction_that_fails_writes_nothing(path):
    def write(database):
        with database.transaction() as sql:
            sql.execute("DELETE FROM notes")
            raise KeyboardInterrupt

    with closing(Database(path, [FIRST])) as database:
        with pytest.raises(KeyboardInterrupt):
            write(database)
        assert database.rows("SELECT * FROM notes") == [("kept",)]


def test_only_the_user_can_read_it(path):
    with closing(Database(path)):
        modes = {file.name: file.stat().st_mode & 0o777 for file in path.parent.glob("*.db*")}
    assert modes == dict.fromkeys(["skillkit.db", "skillkit.db-wal", "skillkit.db-shm"], 0o600)


def test_processes_can_create_it_and_write_to_it_together():
    script = """
import sys, uuid
from skillkit.database import Database
print(flush=True)
sys.stdin.read()
database = Database()
for _ in range(100):
    with database.transaction() as sql:
        sql.execute("INSERT INTO threads VALUES (?, 0, 0, '', '{}', '{}')", [uuid.uuid4().hex])
assert "sqlite_utils" not in sys.modules
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    with closing(Database()) as database:
        assert database.rows("SELECT count(*) FROM threads") == [(300,)]
        assert database.rows("PRAGMA user_version") == [(len(MIGRATIONS),)]
