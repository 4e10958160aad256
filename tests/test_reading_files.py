"""No row is lost, whether it comes from a CSV file, a workbook or a folder."""

import csv
import gzip
import io
import random
import re
from dataclasses import replace
from datetime import datetime, time

import polars as pl
import pytest
import xlsxwriter

from fraudlab.datasets import limits, read_table, sources
from fraudlab.errors import FraudlabError
from tests.test_reading import AMOUNTS, CLEAN, HEADER, PAYERS, TIMES, export, read
from tests.worlds import MAPPING

TOP, *LINES = CLEAN.splitlines(keepends=True)
WITH_MEMO = replace(MAPPING, entities=MAPPING.entities | {"memo": "memo"})
HONEST = ["goods", '27" monitor', "a, b; c", "two\nlines", '"\n\n"', "C:\\", 'a\\"', "1,2\n3,4", ""]
HONEST += ["1 High St\nFlat 2, Wing 3, Floor 4, Soho, London, W1, England, UK, Earth"]
CARELESS = ['"', '5" tv', '"open', 'shut"', '"27\\" monitor"', '"a"b', ' "a', "a,b", "a\nb", '""x"']


def cells(number, memo, place):
    row = [f"t{number}", f"2024-01-02 09:{number:02}", "c1", "m1", str(number), "chip", "0"]
    return [*row[:place], memo, *row[place:]]


def with_memos(memos, place=2):
    """The memos are written as they are, quoted or not."""
    rows = [[*HEADER[:place], "memo", *HEADER[place:]]]
    rows += [cells(number, memo, place) for number, memo in enumerate(memos)]
    return "".join(",".join(row) + "\n" for row in rows)


def quoted(memo):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow([memo])
    return text.getvalue().removesuffix("\r\n")


@pytest.mark.parametrize("seed", range(4))
def test_every_row_is_read_or_a_faulty_line_is_named(tmp_path, seed):
    draw, outcomes = random.Random(seed), set()
    for _ in range(30):
        memos = [draw.choice(["goods", "goods", *map(quoted, HONEST)]) for _ in range(12)]
        faults = draw.sample(range(12), draw.choice([0, 1, 2, 2, 4]))
        for number in faults:
            memos[number] = draw.choice(CARELESS)
        try:
            table = read(tmp_path, with_memos(memos, draw.choice([0, 2, 7])))
        except FraudlabError as error:
            assert faults and re.search(r", (line|row) \d+", str(error)), error
            outcomes.add("refused")
        else:
            assert table.rows["id"].to_list() == [f"t{n}" for n in range(12)]
            assert table.rows["amount"].to_list() == list(range(12))
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("place", [0, 2, 7])
def test_quoted_cells_keep_their_text_and_stray_marks_swallow_nothing(tmp_path, place):
    table = read(tmp_path, with_memos(map(quoted, HONEST), place), WITH_MEMO)
    assert table.rows["memo"].to_list() == [memo or None for memo in HONEST]
    for memos in (['"open', "x", 'shut"'], ['"', '"'], ['"open'], ['5" tv', "x", '6" tv']):
        with pytest.raises(FraudlabError, match=r"line 3 .* stray quotation mark"):
            read(tmp_path, with_memos(["x", *memos, "x"], place))


def test_marks_escaped_by_a_backslash_or_paired_within_a_cell(tmp_path):
    memos = ['"27\\" monitor"', "x", '"a \\"b\\", c\\\\"', '"27\\" monitor"', 'The "Best" Shop']
    expected = ['27" monitor', "x", 'a "b", c\\', '27" monitor', 'The "Best" Shop']
    assert read(tmp_path, with_memos(memos), WITH_MEMO).rows["memo"].to_list() == expected
    with pytest.raises(FraudlabError, match=r"line 7 .* stray quotation mark"):
        read(tmp_path, with_memos([*memos, '"open']))


@pytest.mark.parametrize("again", [TOP, "\ufeff" + TOP, TOP.upper(), TOP.replace("ref", '"ref"')])
def test_a_repeated_header_is_skipped(tmp_path, again):
    text = TOP + LINES[0] + again + LINES[1] + again + LINES[2]
    assert read(tmp_path, text).rows.equals(read(tmp_path, CLEAN).rows)
    with pytest.raises(FraudlabError, match="row 6: column 'value'"):
        read(tmp_path, text.replace("7.00", "seven"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + TOP.replace("payer,payee", "payee,payer") + LINES[0], "row 5: column 'when'"),
        (LINES[0] + TOP + LINES[1], "row 1 looks like data, but is above the header"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), 'encoding = "utf-16"'),
    ],
)
def test_rows_that_would_be_misread_or_dropped_are_named(tmp_path, text, message):
    with pytest.raises(FraudlabError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.zip", "t.xlsx", "t.tgz"])
def test_a_git_lfs_pointer_is_named(tmp_path, name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12\n"
    with pytest.raises(FraudlabError, match=r"Git LFS pointer.*git lfs pull"):
        read(tmp_path, pointer, name=name)


@pytest.fixture
def days(tmp_path):
    folder = tmp_path / "days"
    (folder / "later").mkdir(parents=True)
    frame = pl.read_csv(CLEAN.encode(), infer_schema=False)
    (folder / "day2.csv").write_text(TOP + LINES[0], encoding="utf-8")
    (folder / "day3.csv").write_text(TOP)
    frame[1].select(HEADER[::-1]).rename(str.upper).write_csv(folder / "day10.txt", separator=";")
    typed = frame[2].cast({"value": pl.Float64, "fraud": pl.Int8})
    typed.with_columns(pl.col("when").str.to_datetime()).write_parquet(folder / "later/a.parquet")
    for stray in (
        ".DS_Store",
        "._day2.csv",
        "~$day2.xlsx",
        "_SUCCESS",
        "notes.txt",
        "day2.csv.md5",
    ):
        (folder / stray).write_text("no table")
    return folder


def test_a_folder_is_one_table(tmp_path, days):
    assert read_table(days, MAPPING).rows.equals(read(tmp_path, CLEAN).rows)


def test_one_file_of_a_folder_settles_day_and_month_for_all(tmp_path):
    top, *lines = export("%d/%m/%Y %H:%M").splitlines(keepends=True)
    for number, line in enumerate(lines):
        (tmp_path / f"{number}.csv.gz").write_bytes(gzip.compress((top + line).encode()))
    assert read_table(tmp_path, MAPPING).rows["time"].to_list() == TIMES


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("day4.csv", CLEAN.replace("-20.25", "x"), r"day4\.csv, row 3: column 'value'"),
        ("day4.csv", CLEAN.replace("fraud", "is_fraud"), r"day4\.csv has no column 'fraud'"),
        ("day4.csv", "", r"day4\.csv is empty"),
        ("day4.json", "{}", r"day4\.json is not a CSV"),
        ("shops.csv", "shop,town\n1,Ayr\n", r"shops\.csv has no column 'when'"),
    ],
)
def test_a_folders_faulty_file_is_named(days, name, text, message):
    (days / name).write_text(text, encoding="utf-8")
    with pytest.raises(FraudlabError, match=message):
        read_table(days, MAPPING)


@pytest.mark.parametrize(("limit", "value"), [("MOST_ROWS", 8), ("MOST_BYTES", 3 * len(CLEAN) - 1)])
def test_limits_hold_for_a_folders_total(tmp_path, monkeypatch, limit, value):
    with pytest.raises(FraudlabError, match="holds no CSV"):
        read_table(tmp_path, MAPPING)
    monkeypatch.setattr(limits, limit, value)
    for name in "ab":
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert len(read_table(tmp_path, MAPPING)) == 6
    (tmp_path / "c.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with pytest.raises(FraudlabError, match="over the limit"):
        read_table(tmp_path, MAPPING)


def test_an_oversized_folder_is_refused_from_its_first_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "FORECAST_AFTER", 1)
    monkeypatch.setattr(limits, "MOST_ROWS", 10)
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "b.csv").write_bytes(b"\xff" * 10 * len(CLEAN))
    with pytest.raises(FraudlabError, match="over the limit of 10 rows"):
        read_table(tmp_path, MAPPING)


ROWS = [[f"t{n}", TIMES[n], PAYERS[n], "Café", AMOUNTS[n], "Chip", n == 1] for n in range(3)]


def workbook(tmp_path, sheets, **options):
    with xlsxwriter.Workbook(
        tmp_path / "t.xlsx", {"default_date_format": "d/m/yy"} | options
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                for column, cell in enumerate(row):
                    if str(cell).startswith("#"):
                        sheet.write_formula(number, column, "=1/0", None, cell)
                    else:
                        sheet.write(number, column, cell)
            if name == "hidden":
                sheet.hide()
    return tmp_path / "t.xlsx"


def with_column(name, values):
    at = HEADER.index(name)
    rows = [[*row[:at], value, *row[at + 1 :]] for row, value in zip(ROWS, values, strict=True)]
    return {"data": [HEADER, *rows]}


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_workbook_gives_the_table_of_its_csv_file(tmp_path, date_1904):
    data = [[], ["Payments"], [], HEADER, ROWS[0], [], *ROWS[1:]]
    sheets = {"notes": [["note"]] * 20, "data": data, "empty": [], "hidden": data}
    path = workbook(tmp_path, sheets, date_1904=date_1904)
    for mapping in (MAPPING, replace(MAPPING, time_format="%m/%d/%Y", decimal=",")):
        assert read_table(path, mapping).rows.equals(read(tmp_path, CLEAN).rows)
    clocks = [[*row[:1], row[1].date(), *row[2:], time(row[1].hour, row[1].minute)] for row in ROWS]
    path = workbook(tmp_path, {"data": [[*HEADER, "clock"], *clocks]}, date_1904=date_1904)
    table = read_table(path, replace(MAPPING, time=["when", "clock"]))
    assert table.rows["time"].to_list() == TIMES


@pytest.mark.parametrize(
    ("name", "values", "column", "expected"),
    [
        ("value", [1.234, 1e-12, "#N/A"], "amount", [1.234, 1e-12, None]),
        ("value", [1.234, 2.125, 3.375], "amount", [1.234, 2.125, 3.375]),
        ("value", ["1.234", "2,5", 4], "amount", [1234, 2.5, 4]),
        ("value", [1e20, 1, 2], "amount", [1e20, 1, 2]),
        ("payer", [7, "007", 4111111111111111], "card", ["7", "007", "4111111111111111"]),
        ("when", [1704067200000000] * 3, "time", [datetime(2024, 1, 1)] * 3),
    ],
)
def test_a_workbooks_numbers_are_exact(tmp_path, name, values, column, expected):
    table = read_table(workbook(tmp_path, with_column(name, values)), MAPPING)
    assert table.rows[column].to_list() == expected


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        (with_column("payer", ["c", 3527213246127876953, 1]), "row 3: column 'payer'.*rounded"),
        (with_column("payer", [1, 2, 4111111111111110]), "row 4: column 'payer'.*rounded"),
        (with_column("value", [1, "#DIV/0!", 2]), "row 3: column 'value' has '#ERROR!'"),
        ({"Jan": [HEADER, *ROWS], "Feb": [HEADER, *ROWS]}, "several sheets .'Jan', 'Feb'"),
        ({"data": [HEADER]}, "no rows"),
        ({"data": []}, "is empty"),
    ],
)
def test_what_a_workbook_has_lost_or_leaves_open_is_named(tmp_path, sheets, message):
    with pytest.raises(FraudlabError, match=message):
        read_table(workbook(tmp_path, sheets), MAPPING)


def test_a_damaged_or_oversized_workbook(tmp_path, monkeypatch):
    path = workbook(tmp_path, {"data": [HEADER, *ROWS]})
    with pytest.raises(FraudlabError, match="cut short"):
        read(tmp_path, path.read_bytes()[:-40], name="half.xlsx")
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "ref")
        sheet.write("XFD4000", "stray")
    with pytest.raises(FraudlabError, match="stray cells far from the table"):
        read_table(tmp_path / "far.xlsx", MAPPING)
    monkeypatch.setattr(limits, "MOST_WORKBOOK_BYTES", 1_000)
    with pytest.raises(FraudlabError, match="over the limit"):
        read_table(path, MAPPING)
