import gzip

import openpyxl
import pandas as pd
import pytest

from doable.data import tables
from doable.data.cells import labels, numbers
from doable.data.columns import column
from doable.data.tables import read_table
from doable.errors import InputError

WANTED = ["arm", "ad spend", "day.weekday", "absent"]
CLEAN = "arm,ad spend,day\nNA,1.5,2025-01-26\n007,,2025-01-27\nno,1200.25,2025-01-28\n"
FRAME = pd.DataFrame(
    {
        "arm": ["NA", "007", "no"],
        "ad spend": [1.5, None, 1200.25],
        "day": pd.date_range("2025-01-26", periods=3),
    }
)


def assert_clean(table):
    assert table.index.tolist() == [0, 1, 2]
    assert labels(column(table, "arm", "UTC")).tolist() == ["NA", "007", "no"]
    assert numbers(column(table, "ad spend", "UTC")) == pytest.approx(
        [1.5, float("nan"), 1200.25], nan_ok=True
    )
    assert column(table, "day.weekday", "UTC").tolist() == ["sunday", "monday", "tuesday"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", wanted=WANTED):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, wanted)

    return read


@pytest.fixture
def read_sheets(tmp_path):
    def read_sheets(merged=None, **sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merged:
            sheet.merge_cells(merged)
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx", WANTED)

    return read_sheets


SAVED = {
    "clean": CLEAN,
    "european": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Spend; by arm\nExported by,Ann,today\n\n" + CLEAN,
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("day,", "day"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": CLEAN.replace("1200.25", ' "$1,200.25"'),
    "other case": CLEAN.replace("ad spend", "Ad_Spend"),
    "notes": CLEAN.replace("007", "# checked, twice\n007") + "\nSource: the shop,,\n",
    "units": CLEAN.replace("day\n", "day\n,(EUR),-\n"),
    "joined": CLEAN.replace("007", "arm,ad spend,day\n007"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_text_as_people_save_it(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv.gz", lambda path: FRAME.to_csv(path)),
        ("T.TSV", lambda path: FRAME.to_csv(path, sep="\t", index=False)),
        ("t.xlsx", lambda path: FRAME.to_excel(path, startrow=2, startcol=1)),
        ("t.parquet", lambda path: FRAME.set_index("arm").to_parquet(path)),
        ("t.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso")),
    ],
)
def test_each_format(tmp_path, name, write):
    write(tmp_path / name)
    assert_clean(read_table(str(tmp_path / name), WANTED))


def test_a_frame_is_left_as_it_was():
    frame = FRAME.set_axis([7, 3, 3]).assign(extra=1).rename(columns={"extra": 0})
    before = frame.copy()
    table = read_table(frame, WANTED)
    assert_clean(table)
    table.loc[0, "0"] = 2
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arm,day,arm\na,1,b\n", "line 1 names two different columns 'arm'"),
        (CLEAN.replace("1.5", "1,5"), "line 2, 'NA . 1 . 5 . 2025-01-26', has 4 cells"),
        (CLEAN + "\nno,1,5,\n", "line 6.*has 4 cells"),
        (CLEAN + "no,2\n", "line 5.*has 2 cells"),
        (CLEAN.replace("007", '"007'), "line 3.*Close each quote"),
        (CLEAN + "Total,1201.75,\n", "line 5, 'Total . 1201.75', looks like a row of totals"),
        ("arm,ad spend\n" + "a,2\n" * 6 + ",12\n", "line 8.*totals"),
        (CLEAN + "day,arm,ad spend\n", "line 5.*another order"),
        ("", "no rows"),
        ("arm,day\n", "no rows"),
        ("arm,day\nZürich,1\n".encode("cp1252"), "not UTF-8.*Save it as"),
    ],
)
def test_doubtful_text_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_level_may_be_called_total_or_like_a_wanted_column(read):
    table = read("kind,y\ntotal,1\narm,2\ntotal,3\n")
    assert table["kind"].tolist() == ["total", "arm", "total"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("x,y\n1.234,1\n", 1.234), ("x;y\n1.234;0,5\n", 1234), ("x;y\n1.234;0.5\n", 1.234), ("x\n1,5\n", 1.5)],
)
def test_other_columns_settle_an_ambiguous_number(read, text, expected):
    assert numbers(read(text, wanted=["x"])["x"]) == [expected]


@pytest.mark.parametrize("text", ["x;y\n1.234;1\n", 'x,y\n"1,234",1\n'])
def test_without_evidence_an_ambiguous_number_is_refused(read, text):
    with pytest.raises(InputError, match="decimals or thousands"):
        numbers(read(text)["x"])


def test_the_sheet_that_fits_is_read(read_sheets):
    data = [["Spend"], ["arm", "ad spend", 0], ["a", 1.234, 1, "a remark"], [None, 2, 1]]
    table = read_sheets(about=[["arm", "the group"], ["day", "when"]], data=data, merged="A3:A4")
    assert table.to_dict("list") == {"arm": ["a", "a"], "ad spend": [1.234, 2], "0": [1, 1]}


def test_numbers_stored_as_text_follow_the_other_text_of_their_sheet(read_sheets):
    table = read_sheets(data=[["x", "y", "z"], ["2.000", "0,5", 1.5], [1.234, "1", 2]])
    assert numbers(table["x"]).tolist() == [2000, 1.234]


def test_two_sheets_that_fit_are_refused(read_sheets):
    with pytest.raises(InputError, match="'may' and 'june'"):
        read_sheets(may=[["arm", "day"], ["a", 1]], june=[["arm", "day"], ["b", 2]])


def test_json_lines_keep_long_ids_and_open_nested_objects(read):
    table = read('{"id": 9007199254740993, "a": {"b": 1}}\n\n{"a": {"b": 2}}\n', "t.jsonl")
    assert labels(table["id"]).tolist() == ["9007199254740993", None]
    assert table["a.b"].tolist() == [1, 2]


@pytest.mark.parametrize("line", ['{"a": 1', "[1]", '{"a": 1, "a": 2}'])
def test_a_bad_json_line_is_named(read, line):
    with pytest.raises(InputError, match="line 2"):
        read('{"a": 1}\n' + line, "t.jsonl")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.pdf"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(InputError, match=name):
        read(CLEAN, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="Check the path"):
        read_table(tmp_path / "t.csv", WANTED)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_limits_hold_after_unpacking(read, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 1000)
    with pytest.raises(InputError, match="over 1,000"):
        read(gzip.compress(b"a,b\n" * 1000), "t.csv.gz")
