"""Values that stand in for features which are missing for a reason that says nothing of fraud.

If training never saw a cell empty, XGBoost sends it down a branch that it chose blind, and an empty
category looks like a first visit. Either can pass for a sign of fraud.
"""

from typing import Any

import polars as pl

from fraudlab.datasets import Table
from fraudlab.datasets.labels import NOT_FACTS

StandIns = dict[str, dict[str, float | None]]  # by column, then by feature; None stands for NaN
FEWEST_EMPTY = 20  # from which XGBoost can learn what an empty cell means
OF_OWN_AMOUNT = ("amount", "amount_over_usual", "amount_z")


def usual_values(features: pl.DataFrame, table: Table, at: pl.Series) -> StandIns:
    """The medians of `features`, which describe the training rows `at`."""
    sample = features.gather_every(1 + len(features) // 100_000)
    median: dict[str, Any] = {
        column.name: None
        if column.is_nan().sum() > len(column) / 2
        else column.drop_nans().median()
        for column in sample
    }
    columns = table.rows.drop("time", "id", *NOT_FACTS, strict=False)
    return {
        column.name: {name: median[name] for name in median if _reads(name, column.name)}
        for column in columns
        if column.gather(at).null_count() < FEWEST_EMPTY
    }


def with_stand_ins(
    features: pl.DataFrame, table: Table, at: pl.Series, stand_ins: StandIns
) -> pl.DataFrame:
    for column, values in stand_ins.items():
        if (empty := table.rows[column].gather(at).is_null()).any():
            features = features.with_columns(
                features[name].set(empty, float("nan") if value is None else value)
                for name, value in values.items()
                if name in features
            )
    return features


def with_clean_start(features: pl.DataFrame, table: Table, at: pl.Series) -> pl.DataFrame:
    """For fitting: rows from before any label was known get a record with no fraud in it.

    Or the trees would know an early attack by its missing labels, and miss it when it comes again.
    """
    delay = table.mapping.delay
    start = table.clock.head(20)[-1]  # an export may begin with a few stragglers
    early = table.clock.gather(at) < start + delay
    clean = {"fraud_rate": 0, "since_good": delay}
    return features.with_columns(
        column.set(early & column.is_nan(), value)
        for column in features
        for measure, value in clean.items()
        if f".{measure}" in column.name and early.any()
    )


def _reads(feature: str, column: str) -> bool:
    """A feature is named for its columns, as in card.merchant.since_last."""
    *owners, measure = feature.split(".")
    if column == "amount":
        return measure in OF_OWN_AMOUNT
    return column in owners or feature == column
