"""A table read, and its row and history features computed, by the workers of a Dask cluster.

A key's features need only that key's payments. So each worker gets those of some keys, with the
columns that it reads, and runs the same code as one machine would.
"""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import polars as pl
from distributed import Future

from fraudlab.datasets import Mapping, Table, from_frame, read_table
from fraudlab.datasets.folders import is_parquet, table_files
from fraudlab.datasets.labels import LABEL_COLUMNS
from fraudlab.datasets.limits import check_size
from fraudlab.datasets.table import AnyMapping, in_time_order, resolve_mapping
from fraudlab.errors import FraudlabError
from fraudlab.features.definitions import ENTITY
from fraudlab.features.history import Group, category_groups, describe, history_groups, own_features
from fraudlab.models.dask import connect

ROWS_A_TASK = 1_000_000
WANTED = "row.wanted"  # no user's column has a dot in its name


def read_on_cluster(scheduler: str, path: Path, mapping: AnyMapping) -> Table:
    """`read_table`, for Parquet that the workers can see."""
    mapping, files = resolve_mapping(mapping), table_files(path)
    # What label times mean is judged from the whole table.
    if mapping.label_time or not is_parquet(path):
        return read_table(path, mapping)
    try:
        sizes = [pl.scan_parquet(f, glob=False).select(pl.len()).collect().item() for f in files]
        check_size(str(path), sum(file.stat().st_size for file in files), sum(sizes))
        schemas = {tuple(pl.read_parquet_schema(file).items()) for file in files}
        with connect(scheduler) as client:
            tasks = [
                client.submit(_read, file.resolve(), start, ROWS_A_TASK, mapping, pure=False)
                for file, size in zip(files, sizes, strict=True)
                for start in range(0, size, ROWS_A_TASK)
            ]
            pieces: list[Table | None] = client.gather(tasks)
    except pl.exceptions.PolarsError:
        return read_table(path, mapping)  # which words the damage
    # A piece alone may not show how dates or numbers are spelt, nor know a bad cell's row.
    read = [piece for piece in pieces if piece is not None]
    if len(schemas) > 1 or not read or len(read) < len(pieces) or _differ(read):
        return read_table(path, mapping)
    offsets = pl.Series([0, *map(len, read)], dtype=pl.UInt32).cum_sum()
    rows = pl.concat(
        piece.rows.with_columns(pl.col("source_row") + offset)
        for piece, offset in zip(read, offsets, strict=False)
    )
    return Table(in_time_order(rows), read[0].mapping)


def features_on_cluster(
    scheduler: str, table: Table, windows: dict[str, float], at: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`row_features` and `history_features`, of some rows in order."""
    mapping, position = table.mapping, pl.int_range(pl.len(), dtype=pl.UInt32)
    rows = table.rows.with_columns(source_row=position, **{WANTED: position.is_in(at.implode())})
    categories, groups = category_groups(mapping), history_groups(mapping)
    with connect(scheduler) as client:
        count = max(len(client.nthreads()), -(-len(table) // ROWS_A_TASK))

        def submit(piece: pl.DataFrame, some: list[Group]) -> Future:
            [sent] = client.scatter([Table(piece, mapping)], hash=False)
            return client.submit(_describe, sent, some, windows, pure=False)

        # A category has few values, and its rates also read every row, so each is one task.
        tasks = [[submit(_narrowed(rows, [group]), [group])] for group in categories]
        for some in _by_first_key(groups):
            tasks.append([submit(piece, some) for piece in _buckets(rows, some, count)])
        parts = [pl.concat(each).sort("source_row") for each in client.gather(tasks)]
    found = {column.name: column for part in parts for column in part}
    own, history = (
        [found[name] for group in some for name in group.columns(mapping, windows)]
        for some in (categories, groups)
    )
    return pl.DataFrame([*own_features(table, at), *own]), pl.DataFrame(history)


def _read(file: Path, start: int, rows: int, mapping: Mapping) -> Table | None:
    try:
        return from_frame(pl.scan_parquet(file, glob=False).slice(start, rows), mapping)
    except FraudlabError:
        return None


def _differ(pieces: list[Table]) -> bool:
    return any(piece.mapping != pieces[0].mapping for piece in pieces)


def _by_first_key(groups: list[Group]) -> Iterator[list[Group]]:
    def roles(group: Group) -> tuple[str, str]:
        return group.key[0], group.of[0]

    return (list(some) for _, some in groupby(sorted(groups, key=roles), roles))


def _narrowed(rows: pl.DataFrame, groups: list[Group]) -> pl.DataFrame:
    keys = {name for group in groups for name in group.key + group.of}
    read = {"time", "source_row", WANTED, *LABEL_COLUMNS, *keys}
    read |= {"amount" for group in groups if group.what == ENTITY}
    return rows.select(name for name in rows.columns if name in read)


def _buckets(rows: pl.DataFrame, groups: list[Group], count: int) -> Iterator[pl.DataFrame]:
    """Each has the wanted rows that ask about its keys, and all rows that have those keys."""
    rows = _narrowed(rows, groups)
    holds, asks = (
        rows[names[0]].to_physical().fill_null(0) % count for names in (groups[0].key, groups[0].of)
    )
    for bucket in range(count):
        wanted = rows[WANTED] & (asks == bucket)
        if wanted.any():
            yield rows.with_columns(wanted.alias(WANTED)).filter(wanted | (holds == bucket))


def _describe(table: Table, groups: list[Group], windows: dict[str, float]) -> pl.DataFrame:
    at = table.rows[WANTED].arg_true()
    return describe(table, groups, windows, at).with_columns(table.rows["source_row"][at])
