"""The table in an Excel workbook, with each cell as the text that a CSV file would hold."""

import fnmatch
import re
import zipfile
from functools import reduce
from pathlib import Path
from typing import Any

import polars as pl

from fraudlab.datasets import limits
from fraudlab.datasets.delimited import HEADER_LINES, Header, choose_header, distinct_names
from fraudlab.datasets.mapping import folded
from fraudlab.errors import FraudlabError, first_line

EXCEL_DIGITS = 15  # of a longer number, Excel turns the rest to zeros
LAST_ROW = 1_048_576


def read_workbook(path: Path, wanted: list[str], total: limits.Total) -> tuple[pl.LazyFrame, int]:
    """The sheet that shows the `wanted` names, or else the largest, and its first row's number."""
    import fastexcel  # only here, as servers and GPU hosts do without it

    size = _checked_size(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        name, header, text = _choose_sheet(book, wanted, str(path))
        total.add(size, text.height - header.lines_above - 1)
        # fastexcel gives a column one type, so the cells that hold numbers take two more looks.
        numbers, is_number = (_load(book, name, kind).to_polars() for kind in ("float", "boolean"))
    except fastexcel.FastExcelError as error:
        raise FraudlabError(f"{path} is cut short or damaged ({first_line(error)}).") from None
    if text.height == LAST_ROW:
        raise FraudlabError(
            f"{path} fills a sheet to its last row, so Excel has probably dropped the rest: "
            "export the table as CSV."
        )
    first = header.lines_above + 1
    columns = zip(text[first:], numbers[first:], is_number[first:], strict=True)
    cells = [_exact(text, number.set(flag.is_null(), None)) for text, number, flag in columns]
    return pl.LazyFrame(dict(zip(distinct_names(header.names), cells, strict=True))), first + 1


def _checked_size(path: Path) -> int:
    """The bytes once unpacked. A sheet takes memory for every cell up to its farthest corner."""
    if not zipfile.is_zipfile(path):
        raise FraudlabError(
            f"{path} needs a password, is cut short or is no workbook: save it again."
        )
    with zipfile.ZipFile(path) as archive:
        size, cells = sum(member.file_size for member in archive.infolist()), 0
        for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(name) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4_096))
            if corner:
                width = reduce(lambda total, letter: total * 26 + letter - ord("@"), corner[1], 0)
                cells += width * int(corner[2])
    if size > limits.MOST_WORKBOOK_BYTES or cells > limits.MOST_WORKBOOK_CELLS:
        raise FraudlabError(
            f"{path} is over the limit for a workbook, of {limits.MOST_WORKBOOK_BYTES >> 30} GB "
            f"unpacked and {limits.MOST_WORKBOOK_CELLS:,} cells: delete any stray cells far from "
            "the table, or save the sheet as CSV."
        )
    return size


def _load(book: Any, name: str, kind: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _choose_sheet(book: Any, wanted: list[str], source: str) -> tuple[str, Header, pl.DataFrame]:
    sheets = []
    for name in book.sheet_names:
        sheet = _load(book, name, "string")
        if sheet.visible == "visible" and sheet.height:
            limits.check_size(source, columns=sheet.width)
            text = _with_errors(sheet)
            top = enumerate(text.head(HEADER_LINES).fill_null("").rows())
            lines = [Header(list(cells), "", number) for number, cells in top]
            sheets.append((name, lines, text))
    if not sheets:
        raise FraudlabError(f"{source} is empty.")
    known = set(map(folded, wanted))
    shown = {name: max(line.shows(known) for line in lines) for name, lines, _ in sheets}
    name, lines, text = max(sheets, key=lambda sheet: (shown[sheet[0]], sheet[2].height))
    # One name fewer may be the label, which newer payments lack.
    alike = [other for other in shown if shown[other] >= max(2, shown[name] - 1)]
    if len(alike) > 1:
        raise FraudlabError(
            f"{source} has the table's columns on several sheets ({', '.join(map(repr, alike))}): "
            "hide all but one, or save each as a file in one folder to read them together."
        )
    return name, choose_header(lines, wanted, source), text


def _with_errors(sheet: Any) -> pl.DataFrame:
    """A formula that failed must not pass for an empty cell. #N/A does mean one."""
    cells, failures = sheet.to_arrow_with_errors()
    places: dict[int, list[int]] = {}
    for failure in failures.errors if failures else []:
        if "Error(NA)" not in failure.detail:
            row, column = failure.offset_position
            places.setdefault(column, []).append(row)
    text = pl.DataFrame(cells)
    return text.with_columns(
        text.to_series(n).scatter(rows, "#ERROR!") for n, rows in places.items()
    )


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Dates as dates, and numbers spelt so that they read one way only."""
    text = text.str.replace(r"^(1899-12-3[01]|1904-01-01) (\d\d:)", "$2")  # a time of day alone
    dates = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    if text.count() and dates.count() == text.count():
        return dates
    # fastexcel keeps nine decimals, and 1.234 could be taken for a thousand.
    fractions = numbers.cast(pl.String).str.replace(r"^(-?\d{1,3}\.\d{3})$", "${1}0")
    text = fractions.zip_with((numbers % 1 != 0).fill_null(False), text)
    long = (numbers.abs() >= 10**EXCEL_DIGITS).fill_null(False)
    if (numbers.abs() >= 2**53).any() or (numbers.filter(long) % 10 == 0).all():
        # With an exponent they are still numbers, but are refused as ids.
        exponent = text.str.extract(r"\d(\d+)").str.len_chars().cast(pl.String)
        text = (text.str.replace(r"\d", "$0.") + "e+" + exponent).zip_with(long, text)
    return text
