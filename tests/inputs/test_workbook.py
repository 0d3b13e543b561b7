import datetime as dt
import zipfile

import pytest
from openpyxl import Workbook

from skillkit.inputs import InputError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.xlsx"


def book(*rows):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def edit_sheet(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
    assert old in parts[sheet]
    parts[sheet] = parts[sheet].replace(old, new)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def test_cells_are_stored_as_the_sheet_shows_them(load, path):
    workbook = book(
        ["Report"],
        [],
        ["zip", "code", "day", "at", "took", "ok", "n"],
        [501, "007", dt.date(2024, 2, 1), dt.time(9, 30), dt.timedelta(hours=26), True, 1.5],
        [12345, "8", dt.date(2024, 2, 2), None, None, False, "#DIV/0!"],
    )
    for cell in ("A4", "A5", "J9"):
        workbook.active[cell].number_format = "00000"
    workbook.create_sheet("Empty")
    workbook.save(path)
    assert load(name=path.name).tables == {
        "t": [
            ("zip", "code", "day", "at", "took", "ok", "n"),
            ("00501", "007", "2024-02-01", "09:30:00", "26:00:00", 1, 1.5),
            ("12345", "8", "2024-02-02", None, None, 0, None),
        ]
    }


def test_each_sheet_is_a_table(load, path):
    workbook = book(["a"], [1])
    hidden = workbook.create_sheet("Q1 2024")
    hidden.append(["b"])
    hidden.sheet_state = "hidden"
    workbook.save(path)
    loaded = load(name=path.name)
    assert loaded.tables == {"t_sheet": [("a",), (1,)], "t_q1_2024": [("b",)]}
    assert "hidden" in loaded.warnings


def test_a_formula_needs_its_saved_value(load, path):
    book(["a", "b"], [2, "=A2*2"]).save(path)
    with pytest.raises(InputError, match="B2 has never been calculated"):
        load(name=path.name)
    edit_sheet(path, b"</f><v></v>", b"</f><v>4</v>")
    assert load(name=path.name).tables["t"][1] == (2, 4)


def test_a_wrong_declared_range_loses_nothing(load, path):
    book(["a", "b"], [1, 2]).save(path)
    edit_sheet(path, b'ref="A1:B2"', b'ref="A1:A1"')
    assert load(name=path.name).tables["t"] == [("a", "b"), (1, 2)]


@pytest.mark.parametrize(
    ("old", "start", "times", "cause"),
    [
        (b"<sheetData>", b" ", 20 << 20, "times its size"),
        (b"<worksheet", b'<!DOCTYPE w [<!ENTITY a "b">]>', 1, "damaged"),
        (b"</sheetData>", b"<", 1, "damaged"),
    ],
)
def test_bombs_and_damage_are_refused(load, path, old, start, times, cause):
    book(["a"], [1]).save(path)
    edit_sheet(path, old, start * times + old)
    with pytest.raises(InputError, match=cause):
        load(name=path.name)


def test_another_format_under_the_name_is_refused(load):
    with pytest.raises(InputError, match="not an xlsx workbook"):
        load("a,b\n", "t.xlsx")
