"""Entity ids that last from one run to the next.

An id such as E3-17 names the run that made it, so none is ever given out twice.
"""

from collections.abc import Sequence

import polars as pl

ID_PATTERN = r"^E(\d{1,9})-\d+$"
CHANGES = pl.Schema(
    {
        "run": pl.Int64(),
        "change": pl.String(),
        "old_entity": pl.String(),
        "new_entity": pl.String(),
        "records": pl.Int64(),
    }
)
# What shows two records to be the same one, the surest first. Files get renamed, rows move, and
# a record with an id may be edited.
SAME_RECORD = (("source", "id"), ("id", "details"), ("source", "details"), ("details",))


def same_records(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Row numbers `old` and `new`, one to one. Both frames have the columns of `SAME_RECORD`."""

    def unpaired(rows: pl.DataFrame, side: str, key: Sequence[str]) -> pl.DataFrame:
        rows = rows.with_row_index(side).join(pairs, side, "anti", maintain_order="left")
        return rows.select(side, *key, copy=pl.int_range(pl.len()).over(key))

    pairs = pl.DataFrame(schema={"old": pl.UInt32, "new": pl.UInt32})
    for key in SAME_RECORD:
        found = unpaired(old, "old", key).join(unpaired(new, "new", key), [*key, "copy"])
        pairs = pl.concat([pairs, found.select("old", "new")])
    return pairs


def carry_ids(
    group: pl.Series, old_ids: pl.Series, pairs: pl.DataFrame, run: int
) -> tuple[pl.Series, pl.DataFrame]:
    """An id for each new record, given its `group`, and the `CHANGES` to the old records' ids.

    In a split the largest part keeps the id. In a merge the id with most records lasts, or else
    the older.
    """
    moves = pl.DataFrame(
        {"old_entity": old_ids.gather(pairs["old"]), "group": group.gather(pairs["new"])}
    )
    moves = moves.group_by("old_entity", "group").len("records")
    ranked = moves.sort(-pl.col("records").cast(int), run_of("old_entity"), "old_entity", "group")
    heirs = ranked.filter(pl.col("old_entity").is_first_distinct()).unique("group", keep="first")
    fresh = pl.format(f"E{run}-{{}}", pl.col("old_entity").is_null().cum_sum())
    names = (
        group.unique()
        .to_frame("group")
        .join(heirs, "group", "left")
        .sort("group")
        .select("group", new_entity=pl.coalesce("old_entity", fresh))
    )
    split, merged = pl.len().over("old_entity") > 1, pl.len().over("group") > 1
    words = pl.when(split).then(pl.lit("split")), pl.when(merged).then(pl.lit("merge"))
    changed = (
        moves.join(names, "group")
        .with_columns(change=pl.concat_str(words, separator=" and ", ignore_nulls=True))
        .filter(pl.col("old_entity") != pl.col("new_entity"))
    )
    removed = (
        old_ids.rename("old_entity")
        .value_counts(name="records")
        .join(moves, "old_entity", "anti")
        .with_columns(change=pl.lit("removed"))
    )
    changes = pl.concat([changed, removed], how="diagonal").with_columns(run=run)
    return (
        group.replace_strict(names["group"], names["new_entity"]),
        changes.select(CHANGES.names()).cast(CHANGES).sort("old_entity", "new_entity"),
    )


def run_of(ids: str) -> pl.Expr:
    """The run that made each id in this column, or null if it is no id."""
    return pl.col(ids).str.extract(ID_PATTERN).cast(pl.Int64)
