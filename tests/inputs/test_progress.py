import json
from itertools import count
from types import SimpleNamespace

import pytest
from openpyxl import Workbook

from skillkit.inputs import database, progress, stage_inputs

ROWS = [{"id": number, "name": "x"} for number in range(200)]
CSV = "id,name\n" + "".join(f"{row['id']},x\n" for row in ROWS)


@pytest.fixture
def watch(monkeypatch):
    """Load a file in small batches, on a clock by which each takes the given time."""
    monkeypatch.setattr(database, "_BATCH_CELLS", 30)

    def watch(path, seconds_per_batch=1):
        clock = count(step=seconds_per_batch)
        monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock.__next__))
        lines = []
        with stage_inputs([], [path], on_progress=lines.append):
            return lines

    return watch


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", CSV),
        ("t.csv", CSV.replace("\n", "\r")),
        ("t.json", json.dumps(ROWS)),
        ("t.jsonl", "\n".join(map(json.dumps, ROWS))),
    ],
    ids=["csv", "csv with CR", "json", "jsonl"],
)
def test_a_slow_load_counts_up(watch, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    lines = watch(tmp_path / name)
    percents = [int(line.removeprefix(f"Loading {name}: ").removesuffix("%")) for line in lines]
    assert percents == sorted(percents)
    assert percents[0] < 10
    assert 90 < percents[-1] <= 100


@pytest.mark.parametrize(("seconds_per_batch", "lines"), [(0.02, 0), (0.25, 10)])
def test_there_is_one_line_for_each_whole_second(watch, tmp_path, seconds_per_batch, lines):
    (tmp_path / "t.csv").write_text(CSV)  # It has 20 batches to read, and then to write.
    assert len(watch(tmp_path / "t.csv", seconds_per_batch)) == lines


@pytest.mark.parametrize(("sized", "state"), [(True, "35%"), (False, "row 11")])
def test_a_workbook_reports_each_sheet(watch, tmp_path, sized, state):
    workbook = Workbook(write_only=not sized)
    for title in "ab":
        sheet = workbook.create_sheet(title)
        for row in [["id", "name"], *([number, "x"] for number in range(21))]:
            sheet.append(row)
    workbook.save(tmp_path / "t.xlsx")
    lines = watch(tmp_path / "t.xlsx")
    assert {f"Loading t.xlsx: {state}", f"Loading t.xlsx (table t_b): {state}"} <= set(lines)
