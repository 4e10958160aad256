"""A list of ids as people save one: with or without a header, alone or among other columns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fraudlab.datasets import values
from fraudlab.datasets.mapping import TWIN, folded
from fraudlab.datasets.sources import LINE, PLAIN, as_polars, is_filler, opened
from fraudlab.errors import FraudlabError
from fraudlab.files import MARKED_FORMULA


@dataclass(frozen=True)
class IdList:
    """`others` are the remaining columns, unparsed, and `lines` each row's number in `source`."""

    source: str
    ids: pl.Series
    others: pl.DataFrame
    lines: pl.Series

    def refusal(self, error: values.BadCell) -> FraudlabError:
        return FraudlabError(f"{self.source}, row {self.lines[error.row]}: {error}.")


def read_id_list(
    data: Any, known: pl.Series, names: list[str], column: str | None = None
) -> IdList:
    """From a file or a frame. The ids are in `column`, or under one of `names`, or else in the
    column that holds most of the `known` ones. They need not all be known.
    """
    known, names = known.cast(pl.String), [column] if column else names
    if isinstance(data, str | os.PathLike):
        source = str(data)
        with opened(Path(data), "utf-8", names, encoding_advice="") as (scan, first):
            rows = _with_first_row(scan.select(PLAIN).collect(), first, known)
    else:
        source, rows = "The frame", as_polars(data).select(PLAIN).with_row_index(LINE, 1)
    lines, rows = rows[LINE], rows.drop(LINE)
    kept = rows.select(~is_filler(rows.columns)).to_series()
    if rows.width == 1 and known.tail(1_000).str.contains(r"\d").all():  # a header under a title
        kept &= rows.to_series().cast(pl.String).str.contains(r"\d").fill_null(False).cum_max()
    lines, rows = lines.filter(kept), rows.filter(kept)
    if rows.is_empty():
        raise FraudlabError(f"{source} lists no ids.")
    cells = _id_column(rows, known, names, source, stated=bool(column))
    listed = IdList(source, cells, pl.DataFrame(c for c in rows if c.name != cells.name), lines)
    try:
        ids = _ids(cells)
        values.refuse_first(cells, ids.is_null(), "but every row needs an id")
    except values.BadCell as error:
        raise listed.refusal(error) from None
    return IdList(source, ids, listed.others, lines)


def _with_first_row(rows: pl.DataFrame, first: int, known: pl.Series) -> pl.DataFrame:
    """Numbered rows. A bare list has no header, so its first line is a row too."""
    header = pl.Series([name.split(TWIN)[0].strip().rstrip(",;") for name in rows.columns])
    alike = header.str.contains(r"\d") & _shape(header).is_in(_shape(known.tail(1_000)).implode())
    if not (alike.any() or _hits(header, known)):
        return rows.with_row_index(LINE, first)
    names = [f"column {number + 1}" for number in range(rows.width)]
    top = pl.DataFrame([header.to_list()], names, orient="row")
    below = pl.DataFrame(
        [cells.cast(pl.String).alias(n) for n, cells in zip(names, rows, strict=True)]
    )
    return pl.concat([top, below]).with_row_index(LINE, first - 1)


def _shape(ids: pl.Series) -> pl.Series:
    return ids.str.to_lowercase().str.replace_all(r"[0-9a-f]+", "0")


def _ids(cells: pl.Series) -> pl.Series:
    """Without a line's closing separator, or the mark that keeps a spreadsheet from running one."""
    return (
        values.parse_ids(cells, repeats=False)
        .str.strip_chars_end(",;")
        .str.replace(MARKED_FORMULA, "$1")
    )


def _id_column(
    rows: pl.DataFrame, known: pl.Series, names: list[str], source: str, stated: bool
) -> pl.Series:
    for name in names:
        found = [cells for cells in rows if folded(cells.name) == folded(name)]
        # A list's own `id` may only number its rows.
        if found and (stated or name != "id" or _hits(found[0], known)):
            return found[0]
    shown = ", ".join(name[:40] for name in rows.columns[:15])
    if stated:
        raise FraudlabError(f"{source} has no column '{names[0]}': its columns are {shown}.")
    hits = {cells.name: _hits(cells, known) for cells in rows}
    likely = [name for name, count in hits.items() if count > max(hits.values()) / 2]
    if rows.width > 1 and len(likely) != 1:
        cause = f"both '{likely[0]}' and '{likely[1]}'" if likely else "no column"
        raise FraudlabError(
            f"In {source}, {cause} could hold ids like {known[-1]!r}: name one of {shown} with "
            "--id-column."
        )
    return rows[(likely or rows.columns)[0]]


def _hits(cells: pl.Series, known: pl.Series) -> int:
    try:
        text = _ids(cells)
    except values.BadCell:
        return 0
    return known.filter(known.is_in(text.drop_nulls().implode())).n_unique()
