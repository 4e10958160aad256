"""Several tests, one after another in time, each by models that know only what came before."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fraudlab.datasets import Table
from fraudlab.pipeline.split import Split, split_by_time
from fraudlab.pipeline.training_set import FEWEST_FRAUDS

FOLDS = 3
TESTED_SHARE = 0.6  # of the labelled rows that the initial window and two gaps leave
VALIDATION_SHARE = 0.25  # of the rows that a fold may learn from


def plan_folds(table: Table, first_snapshot: float, seed: int = 0) -> list[Split]:
    """Up to `FOLDS` splits, without those that have too few labels of either kind to learn from.

    They fit from the first row on, and validate and test after the initial window.
    """
    sample = max(60_000, len(table) // 20)
    return [
        split_by_time(table.before(until), -np.inf, validate_from, test_from, sample, seed)
        for validate_from, test_from, until in _boundaries(table, first_snapshot)
        if _has_enough(table, validate_from, test_from, until)
    ]


def _boundaries(table: Table, first_snapshot: float) -> Iterator[tuple[float, float, float]]:
    """When each fold's validation and test begin, and when its test ends.

    They depend on when the labelled rows are, and never on which of those are fraud.
    """
    clock = table.clock.filter(table.rows["label"].is_not_null()).to_numpy()
    clock, delay = clock[clock >= first_snapshot], table.mapping.delay
    if not len(clock) or clock[-1] <= first_snapshot + 2 * delay:
        return
    gaps = 2 * delay / (clock[-1] - first_snapshot)
    shares = 1 - TESTED_SHARE * (1 - gaps) * np.arange(FOLDS, 0, -1) / FOLDS
    for test_from, until in pairwise([*np.quantile(clock, shares, method="lower"), np.inf]):
        known = clock[clock <= test_from - delay]
        # Validation starting at each row would leave this many rows to it, and to fitting.
        to_validate = len(known) - np.arange(len(known))
        to_fit = np.searchsorted(known, known - delay, "right")
        fair = to_validate <= VALIDATION_SHARE * (to_validate + to_fit)
        if fair.any():
            yield float(known[fair.argmax()]), float(test_from), float(until)


def _has_enough(table: Table, validate_from: float, test_from: float, until: float) -> bool:
    def rarer_label(start: float, stop: int) -> int:
        labels = table.rows["label"][table.rows_before(start) : stop]
        return int(min((labels == 1).sum(), (labels == 0).sum()))

    return (
        rarer_label(-np.inf, table.labels_known_at(validate_from)) >= FEWEST_FRAUDS
        and rarer_label(validate_from, table.labels_known_at(test_from)) >= FEWEST_FRAUDS
        and rarer_label(test_from, table.rows_before(until)) > 0
    )
