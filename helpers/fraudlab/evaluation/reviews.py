"""The days within which alerts compete for the analysts, and how many a day they can review."""

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.graphs.snapshots import DAY

REVIEWED_SHARE = 0.02  # the course's 100 alerts per 5,000 payments
REVIEW_COST = 5.0
PAYMENTS_FOR_A_DAY = 1_000  # where time is a plain number


def review_days(table: Table, at: pl.Series) -> np.ndarray:
    """The day of each of the rows `at`."""
    if table.mapping.has_timestamps:
        return table.clock.gather(at).to_numpy() // DAY
    return np.arange(len(at)) // PAYMENTS_FOR_A_DAY


def usual_capacity(table: Table, day: np.ndarray) -> int:
    """Alerts a day, for a team that has not said."""
    usual_day = float(np.median(np.unique(day, return_counts=True)[1]))
    usual_day = usual_day if table.mapping.has_timestamps else PAYMENTS_FOR_A_DAY
    return max(1, round(REVIEWED_SHARE * usual_day))
