"""Finding the wanted columns in a CSV, Parquet or Excel file, or in a folder of them."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow

from fraudlab.datasets import tabformer
from fraudlab.datasets.delimited import HEADER_LINES, scanned
from fraudlab.datasets.folders import PARQUET, table_files
from fraudlab.datasets.limits import FORECAST_MARGIN, Total, check_size
from fraudlab.datasets.mapping import TWIN, Mapping, folded, numbered_twin
from fraudlab.datasets.unpacking import FORECAST_AFTER, as_utf8
from fraudlab.datasets.workbooks import read_workbook
from fraudlab.errors import FraudlabError, first_line

__all__ = ["HEADER_LINES", "LINE", "OPAQUE", "as_polars", "opened", "pick_columns", "read_columns"]

LINE = "source line"  # where each row stood in the file, for error messages
FILE = "source file"  # and in which file, if they come from a folder
LFS_POINTER = b"version https://git-lfs"
OPAQUE = (pl.Object, pl.Duration)  # types that have no text
PLAIN = pl.selectors.all() - pl.selectors.nested() - pl.selectors.by_dtype(OPAQUE)
IN_THE_MAPPING = ', or add a line like encoding = "cp1252" or encoding = "utf-16" to the mapping'
DAMAGE = (pl.exceptions.PolarsError, EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)


def read_columns(path: Path, mapping: Mapping) -> pl.DataFrame:
    """The mapped columns, unparsed, under the mapping's spelling of their names."""
    files, total = table_files(path), Total(str(path))
    sizes = [file.stat().st_size if file.is_file() else 0 for file in files]
    check_size(str(path), size=(whole := sum(sizes)))
    frames = {}
    for file, done in zip(files, accumulate(sizes), strict=True):
        with opened(file, mapping.encoding, _wanted(mapping), total) as (frame, first_row):
            frames[file] = pick_columns(frame, mapping, str(file), first_row)
        if total.size >= FORECAST_AFTER:
            forecast = whole / done / FORECAST_MARGIN
            check_size(str(path), total.size * forecast, total.rows * forecast)
    if not path.is_dir():
        return frames[path]
    filled = {file: rows for file, rows in frames.items() if len(rows)} or frames
    unlabelled = [file for file, rows in filled.items() if mapping.label not in rows.columns]
    if 0 < len(unlabelled) < len(filled):
        raise FraudlabError(
            f"{unlabelled[0]} has no column '{mapping.label}', unlike other files in {path}: "
            "add it, empty if the labels are not known yet."
        )
    return stacked(
        [
            rows.with_columns(pl.lit(str(file), pl.Categorical).alias(FILE))
            for file, rows in filled.items()
        ]
    )


def stacked(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One below the other. A column whose type differs between them becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for cells in chain.from_iterable(frames):
        types.setdefault(cells.name, set()).add(cells.dtype)
    alike = [
        pl.DataFrame([c.cast(pl.String) if len(types[c.name]) > 1 else c for c in frame])
        for frame in frames
    ]
    return pl.concat(alike, how="diagonal")


@contextmanager
def opened(
    path: Path,
    encoding: str,
    wanted: list[str],
    total: Total | None = None,
    encoding_advice: str = IN_THE_MAPPING,
) -> Iterator[tuple[pl.LazyFrame, int]]:
    """All of a file's columns, and its first row's number. `wanted` names help find the header.

    `encoding_advice` tells the user how to name another encoding, where there is a way.
    """
    if not path.is_file():
        raise FraudlabError(f"There is no file {path}.")
    if not (size := path.stat().st_size):
        raise FraudlabError(f"{path} is empty.")
    check_size(str(path), size=size)
    total = total or Total(str(path))
    if size < 1_024 and path.read_bytes().startswith(LFS_POINTER):
        raise FraudlabError(
            f"{path} is a Git LFS pointer, not the table itself: run `git lfs pull` in its "
            "repository, or download the file that it points to."
        )
    if path.name.lower().endswith((".xls", ".ods", ".tgz", ".tar.gz", ".pkl", ".json")):
        raise FraudlabError(f"{path} is not a CSV, Parquet or .xlsx file: unpack or export it.")
    try:
        if path.suffix.lower() in PARQUET:
            frame = pl.scan_parquet(path, glob=False)
            total.add(size, frame.select(pl.len()).collect().item())  # from the footer
            check_size(str(path), columns=len(frame.collect_schema()))
            yield frame, 1
        elif path.suffix.lower() in (".xlsx", ".xlsm"):
            yield read_workbook(path, wanted, total)
        else:
            with as_utf8(path, encoding, total) as text, scanned(text, wanted, str(path)) as scan:
                yield scan
    except UnicodeError:
        raise FraudlabError(
            f"{path} is not {encoding} text: save it as UTF-8{encoding_advice}."
        ) from None
    except NotImplementedError as error:
        raise FraudlabError(f"{path} cannot be opened ({first_line(error)}): unpack it.") from None
    except DAMAGE as error:
        raise FraudlabError(f"{path} is cut short or damaged ({first_line(error)}).") from None


def is_filler(names: list[str]) -> pl.Expr:
    """Whether a row is empty, or repeats the header, as in files put end to end.

    `names` are those of the frame's first columns, and only those columns are read.
    """
    cells = [pl.nth(n).cast(pl.String).fill_null("").str.strip_chars() for n in range(len(names))]
    titles = [name.split(TWIN)[0].strip() for name in names]
    empty = pl.all_horizontal(True, *(cell == "" for cell in cells))
    repeats = (cell == title for cell, title in zip(cells, titles, strict=True) if title)
    return empty | pl.all_horizontal(any(titles), *repeats)


def as_polars(frame: Any) -> pl.DataFrame:
    """A Polars or pandas frame, within the limits."""
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    try:
        check_size("The frame", rows=len(frame), columns=len(frame.columns))
        return frame if isinstance(frame, pl.DataFrame) else _from_pandas(frame)
    except (AttributeError, TypeError, ValueError, OverflowError, pyarrow.ArrowException) as error:
        raise FraudlabError(
            f"The frame cannot be read ({first_line(error)}): pass a Polars or pandas frame "
            "whose columns each have their own name and one type of value."
        ) from None


def _from_pandas(frame: Any) -> pl.DataFrame:
    from pandas.api.types import infer_dtype

    # pandas reads a long file in pieces, and can leave numbers and text in one column.
    mixed = [name for name, cells in frame.items() if infer_dtype(cells).startswith("mixed")]
    return pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string")) if mixed else frame)


def pick_columns(
    frame: pl.LazyFrame, mapping: Mapping, source: str, first_line_number: int = 1
) -> pl.DataFrame:
    """Select and rename. The label may be absent, as it is in rows yet to be scored."""
    schema = frame.collect_schema()
    picked, titles = [], {}
    wanted = _wanted(mapping)
    repetitive = [*chain(*map(mapping.parts_of, mapping.entities.values())), *mapping.categorical]
    for name in wanted:
        found = [name] if name in schema else [c for c in schema if folded(c) == folded(name)]
        # A mapping that names the second of two equal headers means the first by the bare name.
        twins = any(f"{column}{TWIN}0" in schema for column in found)
        if len(found) > 1 or (twins and folded(f"{name}.1") not in map(folded, wanted)):
            raise FraudlabError(
                f"{source} has two columns called '{name}': rename one, or map both, the second "
                f"as '{name}.1'."
            )
        if found and (schema[found[0]].is_nested() or schema[found[0]] in OPAQUE):
            raise FraudlabError(
                f"{source} has column '{name}' as {schema[found[0]].base_type()}: export it as "
                "text or numbers."
            )
        if found:
            column = pl.nth(schema.names().index(found[0])).alias(name)
            # Repetitive text takes a quarter of the memory as a category.
            repeats = mapping.layout or name in (*repetitive, mapping.label)
            is_text = schema[found[0]] == pl.String
            picked.append(column.cast(pl.Categorical) if repeats and is_text else column)
            titles[name] = found[0].split(TWIN)[0]
        elif name not in (mapping.label, mapping.label_time):
            raise FraudlabError(_missing_column(source, name, schema.names(), mapping))
    numbered = frame.select(picked).with_row_index(LINE, first_line_number)
    rows = numbered.collect(engine="streaming")
    return _without_fillers(rows, titles, mapping.parts_of(mapping.time)[0])


def _without_fillers(rows: pl.DataFrame, titles: dict[str, str], time: str) -> pl.DataFrame:
    """Drop empty rows, and the repeats of the header that files put end to end leave."""
    if rows[time].dtype.is_temporal() and not rows[time].has_nulls():
        return rows

    def says(name: str, *texts: str) -> pl.Expr:
        cells = pl.nth(rows.columns.index(name))  # pl.col would read some names as patterns
        text = cells.cast(pl.String).fill_null("").str.strip_chars().str.strip_chars('"')
        return text.str.to_lowercase().is_in([text.strip().lower() for text in texts])

    empty = pl.all_horizontal(says(name, "") for name in titles)
    header = pl.all_horizontal(says(name, name, title) for name, title in titles.items())
    # Few rows lack a time, so only those are looked at in full.
    timeless = rows.lazy().filter(says(time, "", time, titles[time])).collect(engine="streaming")
    fillers = timeless.filter(empty | header).select(LINE)
    return rows.join(fillers, on=LINE, how="anti", maintain_order="left") if len(fillers) else rows


def _wanted(mapping: Mapping) -> list[str]:
    parts = tabformer.PARTS if mapping.layout else []
    named = [*parts, *mapping.inputs, mapping.label, mapping.label_time, mapping.id]
    return list(dict.fromkeys(name for name in named if name))


def _missing_column(source: str, name: str, present: list[str], mapping: Mapping) -> str:
    if mapping.layout:
        return (
            f"{source} has no column '{name}', so it is not in TabFormer's layout: "
            "restore the column, or train with a mapping (--columns FILE)."
        )
    present = list(map(numbered_twin, present))
    close = get_close_matches(name, present, n=1)
    shown = ", ".join(column[:40] for column in present[:15])
    advice = f"did you mean '{close[0]}'?" if close else f"its columns are {shown}."
    return f"{source} has no column '{name}', which the mapping names: {advice}"
