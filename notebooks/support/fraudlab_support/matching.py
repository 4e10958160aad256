"""For lesson 07: the baseline for entity resolution, and a view of what Splink has learnt."""

from collections.abc import Sequence

import polars as pl
from splink import Linker

from fraudlab.entities.identity import block_numbers


def exact_groups(details: pl.DataFrame, rule: Sequence[str]) -> pl.Series:
    """The simplest resolution: records are one person if they agree on all of `rule`."""
    alone = pl.int_range(len(details), dtype=pl.UInt32, eager=True)
    return block_numbers(details, rule, largest=len(details)).fill_null(alone)


def level_weights(linker: Linker) -> pl.DataFrame:
    """What was learnt: `m`, `u` and `weight` for each `level` of each `detail`."""
    levels = pl.DataFrame(
        {
            "detail": comparison["output_column_name"],
            "level": level["label_for_charts"],
            "m": level.get("m_probability"),
            "u": level.get("u_probability"),
        }
        for comparison in linker.misc.save_model_to_json()["comparisons"]
        for level in comparison["comparison_levels"]
        if not level.get("is_null_level")
    )
    return levels.with_columns(weight=(pl.col("m") / pl.col("u")).log(2))
