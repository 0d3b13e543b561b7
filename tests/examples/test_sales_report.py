import csv
import re
import shutil
from collections import Counter
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from tests.examples.skills import EXAMPLES, follow_steps

SAMPLE = EXAMPLES / "sales-report/assets/sample-sales.csv"
HEADER = "date,product,amount\n"
UNFINISHED = HEADER + (
    "2025-01-01,Tea,900\n2025-04-01,Tea,100\n2025-06-30,Tea,500\n2025-07-15,Tea,80\n"
)


@pytest.fixture
def load(script, tmp_path):
    def run(text, *options, status=0, encoding="utf-8"):
        (tmp_path / "sales.csv").write_bytes(text.encode(encoding))
        return script("load.py", "sales.csv", *options, status=status)

    return run


@pytest.fixture
def query(script):
    return lambda sql: list(csv.reader(script("query.py", sql).splitlines()))[1:]


def chart_in(workspace):
    page = (workspace / "report.html").read_text()
    return ElementTree.fromstring(re.search(r"<svg.*</svg>", page, re.DOTALL)[0])


def test_the_steps_answer_the_question_and_chart_it(tmp_path):
    before, after = Counter(), Counter()
    for row in csv.DictReader(SAMPLE.read_text().splitlines()):
        if row["date"] >= "2025-04":
            (after if row["date"] >= "2025-07" else before)[row["product"]] += Decimal(
                row["amount"]
            )
    falls = (before - after).most_common()
    assert [name for name, _ in falls if name not in after] == ["Milk Frother"]

    shutil.copy(SAMPLE, tmp_path / "sales.csv")
    answer = follow_steps("sales-report", tmp_path)

    assert re.findall(r"^- (.+): (\S+) to (\S+) ", answer, re.MULTILINE) == [
        (name, f"{before[name]:,.2f}", f"{after[name]:,.2f}") for name, _ in falls
    ]
    assert f"All products: {before.total():,} to {after.total():,}" in answer
    widths = [
        float(bar.get("width")) for bar in chart_in(tmp_path).findall("g/rect[@class='fell']")
    ]
    assert [width / widths[0] for width in widths] == pytest.approx(
        [float(fall / falls[0][1]) for _, fall in falls], abs=0.002
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeffDate;Product;Amount\r\n03.04.2025;Tea;1.234,50 €\r\n25.04.2025;Tea;-2 €\r\n", ""),
        (HEADER + '4/3/2025 1:05 PM,Tea,"$1,234.50"\n4/25/2025,Tea,($2.00)\n', ""),
        ("Sales\n\ndate\titem\trevenue\n3 Apr 2025\t Tea \t1 234,5\n\t\t\n20250425\tTea\t2-\n", ""),
        (HEADER + '2025-04-03T23:30:00-05:00,Tea,EUR 1.2345E+03\n"April 25, 2025",Tea,-2\n', ""),
        (
            "Tag;Ware;Netto\n2025-04-03;Tea;1234,5\n2025-04-25;Tea;-2\nSumme;;1232,5\n",
            "--date-column Tag --product-column Ware --amount-column Netto --skip-line 4",
        ),
    ],
)
def test_files_as_people_save_them_load_alike(load, query, text, options):
    load(text, *options.split())
    assert query("SELECT * FROM sales") == [
        ["2025-04-03", "2025-Q2", "Tea", "1234.5"],
        ["2025-04-25", "2025-Q2", "Tea", "-2.0"],
    ]


@pytest.mark.parametrize(
    ("row", "option", "expected"),
    [
        ("03/04/2025,Tea,5", "--date-order dmy", ["2025-04-03", "5.0"]),
        ("03/04/2025,Tea,5", "--date-order mdy", ["2025-03-04", "5.0"]),
        ("25-04-03,Tea,5", "--date-order ymd", ["2025-04-03", "5.0"]),
        ('2025-04-03,Tea,"1,234"', "--decimal point", ["2025-04-03", "1234.0"]),
        ('2025-04-03,Tea,"1,234"', "--decimal comma", ["2025-04-03", "1.234"]),
    ],
)
def test_an_ambiguous_cell_needs_an_option(load, query, row, option, expected):
    message = load(HEADER + row, status=1)
    assert "line 2" in message
    assert option in message
    load(HEADER + row, *option.split())
    assert query("SELECT date, amount FROM sales") == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        ("date,product,net\n2025-04-03,Tea,5", "line 1.*--amount-column.*'net'"),
        ("date,product,sales,total\n2025-04-03,Tea,5,6", "more than one.*--amount-column"),
        (HEADER + "2025-04-03,Tea,5\n,Total,5", "line 3.*--skip-line 3"),
        (HEADER + "2025-04-03,Tea,1,234.50", "line 2: 4 cells"),
        (HEADER + "2025-02-30,Tea,5", "line 2.*not a date"),
        (HEADER + "2025-04-03,Tea,NaN", "line 2.*not an amount"),
        (HEADER + "25/04/2025,Tea,5\n04/26/2025,Tea,5", "line 3.*style of line 2"),
        (HEADER + "2025-04-03,Tea,$5\n2025-04-03,Tea,€5", "line 3.*one currency"),
        (HEADER + '2025-04-03,"Tea,5\n2025-04-03,Tea,5', "line 2.*quotes"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(load, tmp_path, text, message):
    assert re.search(message, load(text, status=1))
    assert not (tmp_path / "sales.db").exists()


def test_another_encoding_has_to_be_named(load, query):
    text = HEADER + "2025-04-03,Café,5"
    assert "--encoding" in load(text, encoding="cp1252", status=1)
    load(text, "--encoding", "cp1252", encoding="cp1252")
    assert query("SELECT product FROM sales") == [["Café"]]


def test_names_survive_an_ascii_locale(load, query, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    load(HEADER + "2025-04-03,Café,5")
    assert query("SELECT product FROM sales") == [["Café"]]


def test_an_unfinished_quarter_is_not_taken_for_a_fall(load, script):
    load(UNFINISHED)
    assert "--to-date" in script("report.py", status=1)
    assert "- Tea: 100.00 to 80.00 (-20.00, -20.0%)" in script("report.py", "--to-date")
    assert "- Tea: 900.00 to 600.00" in script("report.py", "--quarter", "2025-Q2")
    assert "2025-Q3 may be incomplete" in script("report.py", "--quarter", "2025-Q3")
    assert "no sales in 2024-Q4" in script("report.py", "--quarter", "2025-Q1", status=1)


def test_float_noise_across_a_new_year_is_not_a_fall(load, script):
    load(HEADER + "2024-10-01,Tea,0.1\n2024-12-31,Tea,0.2\n2025-03-31,Tea,0.3\n")
    assert "0 of 1 product in 2025-Q1, compared with 2024-Q4" in script("report.py")


def test_text_from_the_file_stays_text(load, script, query, tmp_path):
    name = "<b>$x</b>'); DROP TABLE sales;--"
    load(f'date,product,amount,a");--\n2025-04-01,{name},9,007\n2025-09-30,{name},5,007\n')
    script("report.py")
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert chart_in(tmp_path).findtext("g/title") == name
    assert query("SELECT DISTINCT product, a FROM sales") == [[name, "007"]]


def test_queries_need_loaded_data_and_cannot_change_it(load, script, query):
    assert "Run load.py" in script("query.py", "SELECT 1", status=1)
    load(UNFINISHED)
    load(UNFINISHED)
    assert "readonly" in script("query.py", "DELETE FROM sales", status=1)
    assert query("SELECT SUM(amount) FROM sales") == [["1580.0"]]
