"""Whether inputs and scores are distributed as they were at the end of training."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.stats import chi2

from fraudlab.datasets import Table

NOTABLE = 0.1  # the index above which teams commonly investigate
COMMON_VALUES = 20
Levels = tuple[float, ...]
DECILES = tuple(tenth / 10 for tenth in range(1, 10))
UPPER_TAIL = 0.9, 0.97, 0.99  # for scores: the low ones wander, and no decision hangs on them
OTHER, EMPTY = "any other", "empty"


@dataclass(frozen=True)
class Drift:
    """`limit` is `NOTABLE`, and what chance could add with so few rows.

    `bin` is the one that adds most to the `index`, with its shares of the rows `then` and `now`.
    """

    column: str
    index: float
    limit: float
    drifted: bool
    bin: str
    then: float
    now: float


def drift(column: str, then: pl.Series, now: pl.Series, levels: Levels = DECILES) -> Drift:
    """The population stability index, over `then`'s quantiles or its commonest values."""
    binned = [_binned(cells, then, levels).fill_null(EMPTY).alias("bin") for cells in (then, now)]
    counts = (
        binned[0]
        .value_counts(name="then")
        .join(binned[1].value_counts(name="now"), "bin", "full", coalesce=True)
    )
    counts = counts.fill_null(0).sort("bin")
    # Half a row more in each bin, so that an empty one does not make the index infinite.
    was, has = ((each + 0.5) / (each + 0.5).sum() for each in counts.drop("bin").to_numpy().T)
    parts = (has - was) * np.log(has / was)
    limit = NOTABLE + chi2.ppf(0.999, max(1, len(counts) - 1)) * (1 / len(then) + 1 / len(now))
    name, before, after = counts.row(int(parts.argmax()))
    index = float(parts.sum())
    return Drift(
        column, index, float(limit), bool(index > limit), name, before / len(then), after / len(now)
    )


def monitored_inputs(table: Table) -> Iterator[tuple[str, pl.Series]]:
    """Under the user's names. Ids come and go, so an entity shows only whether it is new."""
    mapping, rows = table.mapping, table.rows
    if mapping.amount:
        yield mapping.amount, rows["amount"]
    for column in mapping.numeric + mapping.categorical:
        yield column, rows[mapping.name_of(column)]
    for kind, column in mapping.entities.items():
        first = pl.when(pl.col(kind).is_first_distinct()).then(pl.lit("first seen"))
        novelty = pl.when(pl.col(kind).is_not_null()).then(first.otherwise(pl.lit("seen before")))
        yield column, rows.select(novelty.cast(pl.Categorical)).to_series()


def _binned(cells: pl.Series, reference: pl.Series, levels: Levels) -> pl.Series:
    if not cells.dtype.is_numeric():
        counts = reference.cast(pl.String).alias("value").drop_nulls().value_counts()
        common = counts.sort("count", "value", descending=True)["value"].head(COMMON_VALUES)
        text = cells.cast(pl.String)
        return text.set(~text.is_in(common.implode()).fill_null(True), OTHER)
    known = reference.drop_nulls().to_numpy()
    edges = np.unique(np.quantile(known, levels, method="lower")) if len(known) else [0]
    names = [
        f"up to {edges[0]:.4g}",
        *(f"{a:.4g} to {b:.4g}" for a, b in pairwise(edges)),
        f"over {edges[-1]:.4g}",
    ]
    return (
        pl.Series(names).gather(np.searchsorted(edges, cells.to_numpy())).set(cells.is_null(), None)
    )
