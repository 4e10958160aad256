"""Finding the header and the separator of a CSV file, and checking that every row fits them."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_high

import polars as pl
import pyarrow
import pyarrow.csv

from fraudlab.datasets.limits import check_size
from fraudlab.datasets.mapping import TWIN, folded
from fraudlab.datasets.quotes import well_quoted
from fraudlab.errors import FraudlabError

HEADER_LINES = 50
SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    lines_above: int

    def shows(self, known: set[str]) -> int:
        """How many of these folded names it has."""
        return len(known & set(map(folded, self.names))) if known else 0


@contextmanager
def scanned(path: Path, wanted: list[str], source: str) -> Iterator[tuple[pl.LazyFrame, int]]:
    """Every cell as text, and the first row's number. Collect it inside the `with` block."""
    header = _find_header(path, wanted, source)
    path = well_quoted(path, header.separator, header.lines_above, len(header.names), source)
    scan = pl.scan_csv(
        path,
        separator=header.separator,
        skip_lines=header.lines_above,
        infer_schema=False,
        glob=False,
    )
    # Polars fills a short row with nulls, so a null in the last column calls for a closer look.
    doubtful = False

    def watch(rows: pl.DataFrame) -> pl.DataFrame:
        nonlocal doubtful
        doubtful = doubtful or rows.to_series(-1).has_nulls()
        return rows

    # Asked for some columns only, Polars would not notice a line whose fields have shifted.
    scan = scan.map_batches(watch, projection_pushdown=False, streamable=True)
    names = distinct_names(header.names)
    try:
        yield (
            scan.select(pl.nth(n).alias(name) for n, name in enumerate(names)),
            header.lines_above + 2,
        )
    except pl.exceptions.ComputeError:
        _refuse_misfit(path, header, source)
        raise
    if doubtful:
        _refuse_misfit(path, header, source)


def _find_header(path: Path, wanted: list[str], source: str) -> Header:
    with path.open(encoding="utf-8") as file:
        lines = list(islice(file, HEADER_LINES))
    if not "".join(lines).strip():
        raise FraudlabError(f"{source} is empty.")
    if lines[0].count("\0") > len(lines[0]) / 3:
        raise UnicodeError  # UTF-16 without a byte-order mark passes for UTF-8
    choices = [
        Header(_cells(lines[number:], mark), mark, number)
        for number in range(len(lines))
        for mark in SEPARATORS
        if lines[number].strip()
    ]
    return choose_header(choices, wanted, source)


def choose_header(choices: list[Header], wanted: list[str], source: str) -> Header:
    """The line and separator that show most `wanted` names, or else the first full-width line."""
    widths = {
        mark: median_high(len(line.names) for line in choices if line.separator == mark)
        for mark in {line.separator for line in choices}
    }
    check_size(source, columns=max(widths.values()))
    known = set(map(folded, wanted))

    def merit(line: Header) -> tuple[int, int]:
        width, filled = widths[line.separator], sum(bool(name.strip()) for name in line.names)
        return line.shows(known), width if filled > width / 2 else 0

    header = max(choices, key=merit)
    for line in choices:
        as_wide = line.separator == header.separator and len(line.names) == len(header.names)
        figures = sum(any(map(str.isdigit, cell)) for cell in line.names)
        if line.lines_above < header.lines_above and as_wide and figures > len(line.names) / 2:
            raise FraudlabError(
                f"{source}, row {line.lines_above + 1} looks like data, but is above the header "
                f"in row {header.lines_above + 1}: move the header up, or delete the row."
            )
    return header


def _cells(lines: list[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # under the wrong separator, a wide table is one enormous cell
        return []


def distinct_names(names: list[str]) -> list[str]:
    return [
        f"{name}{TWIN}{names[:n].count(name) - 1}" if name in names[:n] else name
        for n, name in enumerate(names)
    ]


def _refuse_misfit(path: Path, header: Header, source: str) -> None:
    """Name the first row with too many or too few fields. Arrow can; Polars cannot."""
    misfits = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t{header.separator}"):
            return "skip"
        misfits.append(row)
        return "error"

    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=2**22,
        skip_rows=header.lines_above,
        autogenerate_column_names=True,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=header.separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=judge,
    )
    no_cells = pyarrow.csv.ConvertOptions(include_columns=["none"], include_missing_columns=True)
    with suppress(pyarrow.ArrowInvalid):
        pyarrow.csv.read_csv(path, reading, parsing, no_cells)
    for row in misfits:
        counts = f"{row.actual_columns}, not {row.expected_columns}"
        problem = (
            f"more fields than the header ({counts}): put quotes around any cell that holds "
            f"{header.separator!r}, with no space before them"
            if row.actual_columns > row.expected_columns
            else f"fewer fields than the header ({counts}), so it looks cut short: export the "
            "file again, or delete the row if it is not part of the table"
        )
        raise FraudlabError(f"{source}, row {row.number} ({row.text[:40]!r}) has {problem}.")
