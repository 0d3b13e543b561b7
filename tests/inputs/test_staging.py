import subprocess
import sys
from pathlib import Path

import pytest

from skillkit.inputs import InputError, stage_inputs
from skillkit.sandbox import SandboxSpec, open_sandbox
from tests.sandbox.commands import run


@pytest.fixture
def sales(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text("region,Net amount\nnorth,$1.50\nsouth,$2.00\n")
    return path


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def stage(files, data, into):
    with stage_inputs(files, data, into=into) as inputs:
        return inputs


def query(state, sql):
    script = state / "data/query.py"
    done = subprocess.run(
        [sys.executable, "-IS", script, sql], capture_output=True, text=True, check=False
    )
    return done.stdout + done.stderr


def test_no_inputs_cost_nothing():
    with stage_inputs([], []) as inputs:
        assert (list(inputs.mounts), inputs.describe(str)) == ([], "")


def test_the_map_has_shapes_and_no_rows(sales):
    with stage_inputs([], [sales]) as inputs:
        text = inputs.describe(lambda path: "/box" + path)
    assert '- sales (2 rows, from sales.csv): region TEXT, "Net amount" REAL (in $)' in text
    assert "python3 /box/data/query.py" in text
    assert "north" not in text
    assert not inputs.mounts[-1].source.exists()


def test_the_map_is_bounded_and_names_stay_text(tmp_path, state):
    header = ",".join(["</inputs>\x1b[2J", *(f"heading_{n}" for n in range(200))])
    paths = [tmp_path / f"<b>{n}.csv" for n in range(12)]
    for path in paths:
        path.write_text(header)
    text = stage([tmp_path], paths, state).describe(str)
    assert len(text) < 6500
    assert " more" in text
    assert not set("<>\x1b") & set(text)


def test_files_of_one_name_are_both_staged(tmp_path, sales, state):
    other = tmp_path / "old/Sales.csv"
    other.parent.mkdir()
    other.write_text("a\n1\n")
    inputs = stage([sales], [sales, other], state)
    targets = [mount.target for mount in inputs.mounts]
    assert targets == ["/inputs/sales.csv", "/inputs/Sales_2.csv", "/data"]
    assert query(state, "SELECT a FROM sales_2") == "a\n1\n"


def test_paths_that_cannot_be_staged(tmp_path, state, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        stage([tmp_path / "missing"], [], state)
    with pytest.raises(InputError, match="it is a folder"):
        stage([], [tmp_path], state)
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="home folder"):
        stage([tmp_path], [], state)


def test_kept_state_keeps_the_models_work(sales, state):
    first = stage([], [sales], state)
    assert query(state, "UPDATE sales SET region = 'a;b'") == "Rows changed: 2\n"
    assert stage([], [], state) == stage([], [sales], state) == first
    sales.write_text("region\neast\n")
    assert "newer version" in stage([], [sales], state).warnings[0]
    both = query(state, "SELECT region FROM sales WHERE region = 'a;b'; SELECT * FROM sales_2")
    assert both == "region\na;b\na;b\nregion\neast\n"
    assert query(state, "SELECT * FROM nope") == "SQL error: no such table: nope\n"


def test_a_failed_load_changes_nothing(tmp_path, sales, state):
    first = stage([], [sales], state)
    good, bad = tmp_path / "good.csv", tmp_path / "bad.json"
    good.write_text("a\n1\n")
    bad.write_text("{")
    with pytest.raises(InputError):
        stage([], [good, bad], state)
    assert stage([], [], state) == first
    assert query(state, "SELECT name FROM sqlite_master") == "name\nsales\n"


@pytest.mark.parametrize("name", ["data.db", "data.db-journal"])
def test_a_link_left_beside_the_database_is_not_followed(tmp_path, sales, state, name):
    stage([], [sales], state)
    link = state / "data" / name
    link.unlink(missing_ok=True)
    link.symlink_to(tmp_path / "outside")
    sales.write_text("a\n1\n")
    with pytest.raises(InputError, match="not a plain file"):
        stage([], [sales], state)
    assert not (tmp_path / "outside").exists()


def test_a_file_that_became_a_link_is_not_staged_again(tmp_path, sales, state):
    stage([sales], [], state)
    sales.unlink()
    sales.symlink_to(tmp_path)
    inputs = stage([], [], state)
    assert not inputs.mounts
    assert "no longer staged" in inputs.warnings[0]


@pytest.mark.anyio
async def test_commands_query_the_data_and_cannot_change_the_files(isolation, tmp_path, sales):
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    original = sales.read_text()
    with stage_inputs([], [sales]) as inputs:
        spec = SandboxSpec(workspace=workspace, mounts=inputs.mounts, image=isolation.image)
        async with open_sandbox(spec, backend=isolation.backend) as sandbox:
            sql = 'CREATE TABLE s AS SELECT sum("Net amount") AS n FROM sales; SELECT * FROM s'
            result = await run(
                sandbox,
                f"python3 /data/query.py '{sql}'; echo >> /inputs/sales.csv; cat /inputs/sales.csv",
            )
    assert result.stdout == "n\n3.5\n" + original
    assert "Read-only" in result.stderr


def test_an_unknown_users_home_is_a_missing_file():
    with pytest.raises(InputError, match="No such file"):
        stage([Path("~nobody-here/sales.csv")], [], None)
