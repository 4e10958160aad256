"""Tables for the tests of `assess`, and one assessment that several of them share."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import polars as pl

from fraudlab.assess import Settings, assess
from fraudlab.models.training import TrainingSettings
from tests.worlds import MAPPING, positive_control

MARKUP = "<img src=x onerror=console.log(1)>"
# A column's name: its role, and its cells given the labels and a uniform draw for each row.
LEAKS = {
    "status": ("categorical", lambda fraud, luck: np.where(fraud, "closed", "open")),
    "queue": (
        "categorical",
        lambda fraud, luck: np.where(fraud & (luck < 0.3), 9, luck * 90 % 9 // 1),
    ),
    "refunded": ("numeric", lambda fraud, luck: fraud * (1 + 100 * luck)),
    "reviewed": ("categorical", lambda fraud, luck: np.where(fraud, luck < 0.9, luck < 0.002)),
    "days_open": ("numeric", lambda fraud, luck: np.where(fraud, np.nan, luck)),
}


def as_exported(table):
    """A table of `MAPPING` under its file's column names."""
    return table.rows.select(
        ref="id",
        when="time",
        payer=pl.col("card").cast(pl.String),
        payee=pl.col("merchant").cast(pl.String),
        value="amount",
        kind=pl.col("kind").cast(pl.String),
        fraud="label",
    )


def with_leak(table, name, seed=0):
    """A frame with one column that was written after the fraud, and a mapping that names it."""
    role, cells = LEAKS[name]
    luck = np.random.default_rng([seed, 1]).random(len(table))
    leak = pl.Series(name, cells(table.rows["label"].to_numpy() == 1, luck), nan_to_null=True)
    mapping = replace(MAPPING, **{role: [*getattr(MAPPING, role), name]})
    return as_exported(table).with_columns(leak), mapping


# For tests of something else: the six temporal networks would take most of their time.
brief_networks = patch.multiple(
    "fraudlab.assess.climbing", ANEW=TrainingSettings(20), GOING_ON=TrainingSettings(5)
)


@cache
@brief_networks
def assessed():
    """The positive control from pandas, with markup in names and cells, and some new payers."""
    newcomer = (pl.int_range(pl.len()) > 7_000) & pl.col("payer").str.ends_with("7")
    frame = as_exported(positive_control(0, 8_000, 200, 200)).with_columns(
        payer=pl.when(newcomer).then(pl.col("payer") + "-new").otherwise("payer"),
        payee=pl.col("payee") + MARKUP,
        ref=pl.col("ref") + "</summary>é",
    )
    entities = {"card": "payer", "merchant": f"payee {MARKUP}"}
    frame = frame.rename({"payee": entities["merchant"]})
    settings = Settings(review_capacity=2, review_cost=3, cases=2)
    return assess(frame.to_pandas(), replace(MAPPING, entities=entities), settings)
