import pytest

from skillkit.inputs import InputError, limits

CLEAN = "name,zip,amount\nZoë,01234,1234.5\nBo,98765,-7.25\n"
TABLE = [("name", "zip", "amount"), ("Zoë", "01234", 1234.5), ("Bo", "98765", -7.25)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n") + ",,,,\n",
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("01234", '="01234"'),
        "name;zip;amount\nZoë;01234;1.234,50\nBo;98765;-7,25\n",
        "\ufeffsep=;\r\n" + CLEAN.replace(",", ";"),
        ",name,zip,amount\n,Zoë,01234,1234.5\n,Bo,98765,-7.25\n",
    ],
)
def test_a_table_is_the_same_however_it_was_saved(load, text):
    loaded = load(text)
    assert (loaded.tables, loaded.warnings) == ({"t": TABLE}, "")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Sales report,,\n,,\n" + CLEAN, 'row 1 as a title: "Sales report"'),
        ("Account:,42\nOwner:,Al\n\n" + CLEAN, "row 2 as a title"),
        ("# made today, by hand\n" + CLEAN, "row 1 as a title"),
        ("Who,,\n" + CLEAN, "row 1 as a title"),
        (CLEAN + "Total,,1227.25\n", "row 4 as a total"),
        (CLEAN + "Total,,1227.25\n\nSource: the shop,,\n", "row 6 as a note"),
        (CLEAN.replace("Bo,", "name,zip,amount\nBo,"), "repeat the header"),
    ],
)
def test_what_surrounds_a_table_is_left_out_and_reported(load, text, warning):
    loaded = load(text)
    assert loaded.tables == {"t": TABLE}
    assert warning in loaded.warnings
    assert warning in loaded.map


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("a,A,,b\n1,2,3,4\n", [("a", "A_2", "column_3", "b"), (1, 2, 3, 4)]),
        (",v\n0,x\n1,y\n", [("column_1", "v"), (0, "x"), (1, "y")]),
        ("x,1\ny,2\n", [("column_1", "column_2"), ("x", 1), ("y", 2)]),
        ("land,2023,2024\nx,1,2\n", [("land", "2023", "2024"), ("x", 1, 2)]),
        ("a,b,c\n1,2\n3,4,5\n", [("a", "b", "c"), (1, 2, None), (3, 4, 5)]),
        ("P,,Q,,R,\na,b,c,d,e,f\n1,2,3,4,5,6\n", [tuple("abcdef"), (1, 2, 3, 4, 5, 6)]),
        ("a,b\n", [("a", "b")]),
        ('a\n"x, y"\nz;w\nv\n', [("a",), ("x, y",), ("z;w",), ("v",)]),
        ('"a\n""b",c\n"x\r\ny",1\n', [('a "b', "c"), ("x\ny", 1)]),
    ],
)
def test_shapes(load, text, table):
    assert load(text).tables == {"t": table}


@pytest.mark.parametrize(
    ("written", "stored", "warning"),
    [
        (["007", "12"], None, ""),
        (["12", "12345678901234567890"], None, ""),
        (["+4915112345678", "+15551234567"], None, ""),
        (["12E3", "14E1"], None, ""),
        (["NA", "DE"], None, ""),
        (["1", "N/A", "0"], [1, None, 0], '"N/A" as NULL'),
        (["1", "2.5", "1e-05"], [1.0, 2.5, 0.00001], ""),
        (["$1,234.50", "($7.00)", "-$3"], [1234.5, -7.0, -3.0], ""),
        (["1\u00a0234,5 €", "\u22122,5 €"], [1234.5, -2.5], ""),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5], ""),
        (["7%", "12,5 %"], [0.07, 0.125], ""),
        (["\uff11\uff0e\uff15", "2"], [1.5, 2.0], ""),
        (["kg", "1", "2"], None, '"kg" is unlike'),
        (["-0", "-999999999999999", "nUlL"], [0, -999999999999999, None], '"nUlL" as NULL'),
        (["-0,10", "1234567890123456,5"], [-0.1, 1234567890123456.5], ""),
        (["1_000", "\u0661"], None, ""),
        (["TRUE", "false"], [1, 0], ""),
        (["$1", "€2"], None, "different units"),
        (["1.234", "5"], None, "decimals or thousands"),
        (["1", "about 2"], None, '"about 2" is unlike'),
        (["1,23457E+17"], [1.23457e17], "cut off"),
        (["01/02/2024", "31/01/2024"], ["2024-02-01", "2024-01-31"], ""),
        (["1/2/2024", "1/31/2024 1:05 PM"], ["2024-01-02", "2024-01-31 13:05:00"], ""),
        (["1.2.2024", "Mar 5, 2024"], ["2024-02-01", "2024-03-05"], ""),
        (["01/02/2024"], None, "day or the month first"),
        (["1/31/24"], None, "two-digit year"),
    ],
)
def test_values(load, written, stored, warning):
    loaded = load("k;v\n" + "".join(f"x;{value}\n" for value in written))
    assert repr([row[1] for row in loaded.tables["t"][1:]]) == repr(stored or written)
    assert warning in loaded.warnings if warning else not loaded.warnings


def test_another_column_settles_the_decimal_mark(load):
    assert load("a;b\n1.234;2,5\n").tables["t"][1] == (1234, 2.5)


def test_the_last_row_can_decide_a_type(load):
    rows = load("zip\n" + "12345\n" * 9000 + "01234\n").tables["t"]
    assert (len(rows), rows[1], rows[-1]) == (9002, ("12345",), ("01234",))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '\ufeff[{"a": "1", "b": true}, {"a": "2", "c": {"d": [1]}}]'),
        ("t.json", '{"items": [{"a": "1", "b": true}, {"a": "2", "c": {"d": [1]}}]}'),
        ("t.json", '{"a": "1", "b": true}\n{"a": "2", "c": {"d": [1]}}\n'),
        ("t.jsonl", '{"a": "1", "b": true}\r\n\r\n{"a": "2", "c": {"d": [1]}}'),
    ],
)
def test_json_keeps_its_types(load, name, text):
    rows = [("a", "b", "c"), ("1", 1, None), ("2", None, '{"d": [1]}')]
    assert load(text, name).tables == {"t": rows}


def test_a_key_that_appears_late_is_null_in_earlier_rows(load):
    rows = load("{}\n" * 5000 + '{"a": 1}\n' * 2500 + '{"b": 2}\n', "t.jsonl").tables["t"]
    assert rows == [("a", "b"), *[(None, None)] * 5000, *[(1, None)] * 2500, (None, 2)]


def test_equal_values_of_different_types_stay_apart(load):
    assert load("[1, 1.0, true]", "t.json").tables["t"][1:] == [("1",), ("1.0",), ("true",)]


def test_each_list_in_a_reply_is_a_table(load):
    assert load(f'{{"x": [{{"a": {2**70}}}], "y": [{{"b": 2}}], "page": 3}}', "t.json").tables == {
        "t_x": [("a",), (str(2**70),)],
        "t_y": [("b",), (2,)],
        "t_meta": [("page",), (3,)],
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", CLEAN.encode("cp1252"), "not UTF-8 text: see .*Zo"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("t.csv", "a,b".encode("utf-16-le"), "not UTF-8"),
        ("t.csv", "", "no rows or columns"),
        ("t.csv", "a,b\n1,2\n3,4,5\n", "row 3 has 3 values"),
        ("t.csv", "price\n1,5\n2,5\n", "row 2 has 2 values"),
        ("t.csv", 'a,b\n1,"x\n2,y\n', "t.csv:2: a quoted value"),
        ("t.csv", "a," * 2001, "2,000 columns"),
        ("t.json", '[\n{"a": 1,}]', "t.json:2:"),
        ("t.json", "[" * 200_000, "nested too deeply"),
        ("t.json", "[]", "no rows or columns"),
        ("t.json", r'["\ud800"]', "half of a Unicode character"),
        ("t.jsonl", '{"a": 1}\n{"a": \n', "t.jsonl:2:"),
        ("t.xls", "x", "does not end in"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_refusals_name_the_cause(load, name, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load(content, name)
    assert refusal.value.hint


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_CELLS"])
def test_limits(load, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="past the limit"):
        load(CLEAN)
