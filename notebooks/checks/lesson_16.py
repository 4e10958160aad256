"""Checks for lesson 16, your own data."""

import numpy as np
import polars as pl

from fraudlab.course.checking import Exercise

ORDERS = pl.DataFrame(
    {"card": ["a", "a", "a", "b", "b", "c", "d"], "status": ["x", "y", "y", "x", "x", "y", "x"]}
)
CARD, AMOUNT = np.array([0, 0, 1, 2]), np.array([10.0, 20.0, 40.0, 80.0])
FRAUD = np.array([1, 1, 1, 0])
OLD, NEW = np.array([True, False, True, False]), np.array([False, True, False, True])


def _changes(frame: pl.DataFrame, entity: str, column: str) -> pl.Series:
    return frame.group_by(entity).agg(pl.col(column).n_unique())[column] > 1


EXERCISES = {
    "share_that_ever_changes": Exercise(
        cases=[(ORDERS.head(5), "card", "status"), (ORDERS, "card", "status")],
        mistakes={
            "That is how many change. Take the mean, for their share.": (
                lambda frame, entity, column: _changes(frame, entity, column).sum()
            ),
            "That is a share of rows. Count each entity once, with `group_by`.": (
                lambda frame, entity, column: frame.select(
                    (pl.col(column).n_unique().over(entity) > 1).mean()
                ).item()
            ),
            "That is the share that never changes.": (
                lambda frame, entity, column: (~_changes(frame, entity, column)).mean()
            ),
        },
    ),
    "may_learn_from": Exercise(
        cases=[(np.arange(10.0), 2.0, 8.0, 3.0), (np.array([0.5, 1.0, 4.5, 5.5]), 1.0, 6.0, 1.0)],
        mistakes={
            "The latest of these labels have not arrived yet. Leave a gap of `delay`.": (
                lambda clock, first, used, delay: (clock >= first) & (clock < used)
            ),
            "Some of these rows are before `start`: leave them out.": (
                lambda clock, first, used, delay: clock + delay <= used
            ),
            "A label exactly `delay` old has arrived: use `<=`.": (
                lambda clock, first, used, delay: (clock >= first) & (clock + delay < used)
            ),
        },
    ),
    "answer_for_gain": Exercise(
        cases=[
            (0.05, 0.01, 0.09, 0.02),
            (0.0, -0.01, 0.01, 0.02),
            (0.03, -0.02, 0.08, 0.02),
            (0.01, 0.005, 0.015, 0.02),
            (0.015, 0.001, 0.03, 0.02),
        ],
        mistakes={
            'A wide interval is not a "no": it may hold a worthwhile gain.': (
                lambda gain, low, high, least: "yes" if gain >= least and low > 0 else "no"
            ),
            'A gain can be real and still too small. "yes" needs `gain >= worthwhile` too.': (
                lambda gain, low, high, least: (
                    "yes" if low > 0 else "no" if high < least else "cannot tell"
                )
            ),
            'A large gain may be luck. "yes" needs `low > 0` too.': (
                lambda gain, low, high, least: (
                    "yes" if gain >= least else "no" if high < least else "cannot tell"
                )
            ),
        },
    ),
    "extra_saving_per_card": Exercise(
        cases=[(CARD, AMOUNT, FRAUD, OLD, NEW, 3), (CARD, AMOUNT, FRAUD, NEW, OLD, 5)],
        mistakes={
            "Stopping a legitimate order saves nothing: multiply by `fraud`.": (
                lambda card, amount, fraud, old, new, cards: np.bincount(
                    card, amount * (1 * new - old), cards
                )
            ),
            "Subtract the frauds that `old` stopped and `new` lets through.": (
                lambda card, amount, fraud, old, new, cards: np.bincount(
                    card, amount * fraud * (new & ~old), cards
                )
            ),
            "The last cards are missing: pass `minlength`.": (
                lambda card, amount, fraud, old, new, cards: np.bincount(
                    card, amount * fraud * (1 * new - old)
                )
            ),
        },
    ),
}
