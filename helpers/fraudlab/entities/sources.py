"""Several files of records as one table, with a mapping of their columns. See docs/resolve.md."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from fraudlab.datasets.mapping import is_encoding, read_toml
from fraudlab.datasets.sources import IN_THE_MAPPING, LINE
from fraudlab.datasets.values import BadCell, parse_ids, refuse_first
from fraudlab.entities.identity import normalise_details
from fraudlab.entities.records import NAMES, check_count, detail_columns, find_column, read_file
from fraudlab.errors import FraudlabError

log = logging.getLogger(__name__)
PLACE = ("source", "id", "row")
ID_NAMES = ["id", "record_id", "rec_id", "unique_id", "ref", "customer_number", "customer_no"]
KEYS = ("id", *NAMES, "encoding")


def read_sources(paths: Sequence[Path], mapping: Path | None, most: int) -> pl.DataFrame:
    """Each record's `PLACE`, and its details as they were typed."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise FraudlabError("One file of records is named twice: name each once.")
    distinct = len({path.name for path in paths}) == len(paths)
    frames = []
    for path, mapped in zip(paths, _mappings(mapping, paths), strict=True):
        encoding = mapped.pop("encoding", "utf-8")
        rows = read_file(path, encoding, most, IN_THE_MAPPING, filter(None, mapped.values()))
        if rows.is_empty():
            raise FraudlabError(f"{path} has no records.")
        with _about(str(path), rows[LINE]):
            records = _records(rows, mapped)
        frames.append(records.with_columns(source=pl.lit(path.name if distinct else str(path))))
        check_count(sum(map(len, frames)), most)
    records = pl.concat(frames, how="diagonal")
    return records.select(*PLACE, *(name for name in NAMES if name in records.columns))


def normalise_sources(records: pl.DataFrame) -> pl.DataFrame:
    """A source at a time, as each spells dates its own way. Its records must lie together."""
    frames = []
    for (source,), rows in records.group_by("source", maintain_order=True):
        with _about(source, rows["row"]):
            frames.append(normalise_details(rows.select(name for name in NAMES if name in rows)))
    return pl.concat(frames, how="diagonal")


def _records(rows: pl.DataFrame, mapped: dict[str, str]) -> pl.DataFrame:
    line, rows = rows[LINE], rows.drop(LINE)
    columns = {key: find_column(rows.columns, [name]) or "" for key, name in mapped.items() if name}
    for key in (key for key, column in columns.items() if not column):
        raise FraudlabError(
            f"The mapping's {key} is '{mapped[key]}', but the columns are "
            f"{', '.join(rows.columns[:15])}: correct it, or give this file a section of its own."
        )
    columns = mapped | columns
    if "id" not in mapped:
        others = [column for column in rows.columns if column not in columns.values()]
        columns["id"] = find_column(others, ID_NAMES) or ""
    ids = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    if name := columns.pop("id"):
        cells = parse_ids(rows[name], repeats=False)
        repeated = cells.is_not_null() & ~cells.is_first_distinct()
        if "id" in mapped:
            refuse_first(cells, repeated, 'as an earlier row does: map another id, or id = ""')
        if not repeated.any():
            ids, rows = cells, rows if name in columns.values() else rows.drop(name)
    return detail_columns(rows, columns).cast(pl.String).with_columns(id=ids, row=line)


def _mappings(path: Path | None, files: Sequence[Path]) -> list[dict[str, str]]:
    """For each file, the mapping's opening lines, and over them any section that names it."""
    if path and not path.is_file():
        raise FraudlabError(f"There is no mapping {path}.")
    written = read_toml(path) if path else {}
    sections = {name: lines for name, lines in written.items() if isinstance(lines, dict)}
    shared = {key: value for key, value in written.items() if key not in sections}
    mappings = [dict(shared) for _ in files]
    for key, value in (line for lines in (shared, *sections.values()) for line in lines.items()):
        if isinstance(value, dict):
            raise FraudlabError('In the mapping, put a file\'s name in quotes: ["shop.csv"].')
        if key not in KEYS:
            raise FraudlabError(f"The mapping has '{key}': its keys are {', '.join(KEYS)}.")
        if not isinstance(value, str) or (key == "encoding" and not is_encoding(value)):
            what = 'such as "cp1252"' if key == "encoding" else "one column's name, in quotes"
            raise FraudlabError(f"In the mapping, {key} must be {what}.")
    for name, lines in sections.items():
        named = [
            mapped
            for file, mapped in zip(files, mappings, strict=True)
            if name in (file.name, file.stem) or (name and file.match(name))
        ]
        if not named:
            log.warning("The mapping's section '%s' names none of these files.", name)
        for mapped in named:
            mapped |= lines
    return mappings


@contextmanager
def _about(source: str, lines: pl.Series) -> Iterator[None]:
    """Put the file's name on each warning and refusal."""
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            yield
    except BadCell as error:
        raise FraudlabError(f"{source}, row {lines[error.row]}: {error}.") from None
    except FraudlabError as error:
        raise FraudlabError(f"{source}: {error}") from None
    for warning in caught:
        warnings.warn(f"{source}: {warning.message}", warning.category, stacklevel=3)
