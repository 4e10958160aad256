"""The test that a model's scores use only what was known at their time."""

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.datasets.labels import TIME
from fraudlab.errors import FraudlabError
from fraudlab.pipeline.model import Model
from fraudlab.pipeline.scoring import scores_at

MOMENTS, ROWS_AROUND = 3, 200
TOLERANCE = 1e-5  # 32-bit arithmetic varies a little with the size of a batch


def check_no_look_ahead(model: Model, table: Table) -> float:
    """Drop the rows after a moment, and flip the labels not known by then: no score may move.

    Tries a few moments of `table`, and returns the largest change that it saw.
    """
    largest = 0.0
    for row in np.linspace(0, len(table), MOMENTS + 2, dtype=int)[1:-1].tolist():
        at = pl.int_range(
            max(0, row - ROWS_AROUND),
            min(len(table), row + ROWS_AROUND),
            dtype=pl.UInt32,
            eager=True,
        )
        known = pl.int_range(pl.len()) < table.labels_known_at(table.clock[row])
        then = table.part(0, table.rows_seen_by(row)).as_of(table.clock[row]).rows
        known |= pl.col(TIME).is_not_null() if TIME in then else False
        flipped = pl.when(known).then("label").otherwise(1 - pl.col("label").fill_null(0))
        then = then.with_columns(label=flipped.cast(pl.Int8))
        scores = scores_at(model, table.with_rows(then), at.filter(at <= row))
        moved = abs(scores_at(model, table, at)[: len(scores)] - scores)
        largest = max(largest, float(moved.max()))
        if not moved.max() <= TOLERANCE:
            raise FraudlabError(
                f"A score from before {table.rows['time'][row]} moved by {moved.max():.2g} when "
                "only later payments and labels changed: the model looks ahead, or is random."
            )
    return largest
