"""Checking a CSV file's quotation marks, as one out of place can swallow the rows that follow."""

import mmap
from pathlib import Path

import polars as pl

from fraudlab.errors import FraudlabError

TEXT, NUMBER = pl.col("text"), pl.col("number")


def well_quoted(path: Path, separator: str, lines_above: int, width: int, source: str) -> Path:
    """The file, or a copy beside it with "" for \", once no row can be lost in a quoted cell."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(b'"') < 0:
            return path
        has_escapes = data.find(b'\\"') >= 0
    fault = _first_fault(path, separator, lines_above, width)
    if fault and has_escapes:
        doubled = TEXT.str.replace_many(["\\\\", '\\"'], ["\\", '""'])
        copy = path.with_name("doubled.csv")
        _lines(path).select(doubled).sink_csv(copy, include_header=False, quote_style="never")
        later = _first_fault(copy, separator, lines_above, width)
        path, fault = copy, later and max(fault, later)  # the reading that gets further is meant
    if fault:
        number, text = fault
        raise FraudlabError(
            f"{source}, line {number} ({text[:40]!r}) seems to have a stray quotation mark: "
            'remove it, or quote the whole cell and double the mark, as in "5"" screen".'
        )
    return path


def _first_fault(
    path: Path, separator: str, lines_above: int, width: int
) -> tuple[int, str] | None:
    """The number and text of the first line whose marks cannot be trusted."""
    mark = rf"\x{ord(separator):02x}"
    quoted = r'"(?:[^"]|"")*"'
    # Marks that pair up within a cell, as in: The "Best" Shop, move no boundary.
    bare = rf'[^"\n{mark}](?:[^"\n{mark}]|"[^"\n{mark}]*")*'
    nested = rf'"(?:[^"\n]|"[^"\n\\{mark}]*")*"'
    cell = f"(?:{quoted}|{bare}|{nested})?"
    row = f"^{cell}(?:{mark}{cell})*$"
    lines = _lines(path).slice(lines_above)
    if lines.select(TEXT.str.contains(row).all()).collect(engine="streaming").item():
        return None

    # A line of a cell that spans several is judged with the marks that the other lines supply.
    odd = TEXT.str.count_matches('"', literal=True) % 2 == 1
    lines = lines.with_columns(ends_inside=odd.cum_sum() % 2 == 1)
    ends_inside = pl.col("ends_inside")
    starts_inside = ends_inside ^ odd
    completed = pl.concat_str(
        pl.when(starts_inside).then(pl.lit('"\n')),
        TEXT,
        pl.when(ends_inside).then(pl.lit('\n"')),
        ignore_nulls=True,
    )
    # Prose puts a space after a comma, and a row does not. A cell's first line needs no such care.
    tight = pl.when(starts_inside).then(TEXT.str.replace_all(f"{mark} ", "")).otherwise(TEXT)
    fields = tight.str.count_matches(mark) + 1
    spans = (
        lines.with_columns(broken=~completed.str.contains(row))
        .filter(pl.col("broken") | starts_inside | ends_inside)
        .select(
            NUMBER,
            "broken",
            ends_inside,
            starts_inside=starts_inside,
            like_a_row=(fields >= width) & TEXT.str.contains(r"\d"),
        )
        .collect(engine="streaming")
    )
    like_a_row = pl.col("like_a_row")
    records = spans.group_by((~pl.col("starts_inside")).cum_sum()).agg(
        NUMBER.first(),
        faulty=pl.col("broken").any()
        | ends_inside.last()  # never closed
        | (like_a_row.first() & (like_a_row.sum() > 1)),  # closed by another stray mark
    )
    number = records.filter("faulty")["number"].min()
    if number is None:
        return None
    found = lines.filter(number == NUMBER).select(NUMBER, TEXT).collect(engine="streaming")
    return found.row(0)


def _lines(path: Path) -> pl.LazyFrame:
    return pl.scan_lines(path, name="text", glob=False).with_row_index("number", 1)
