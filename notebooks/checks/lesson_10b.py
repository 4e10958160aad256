"""Checks for lesson 10b, GTAN with late labels."""

import numpy as np
import polars as pl
import torch

from fraudlab.course.checking import Exercise

CLOCK, EARLIER = np.array([0, 3, 10]), np.array([[-1, -1], [0, -1], [1, 0]])
PAYMENTS = pl.DataFrame(
    {"time": [0, 1, 2, 4, 5, 9], "key": list("AABAAB"), "label": [1, None, 0, 0, 1, 1]}
)
PAYEE, LABEL = pl.Series(list("AAAABBBCC")), pl.Series([0, 0, 0, 0, 1, 1, 0, 1, 0])


def _joined(payments: pl.DataFrame, arrivals: pl.DataFrame, delay: int) -> pl.Series:
    moved = arrivals.with_columns(pl.col("time") + delay)
    asking = payments.select("time", "key")
    return asking.join_asof(moved, on="time", by="key", check_sortedness=False)["label"]


def _among_commonest(group: pl.Series, counted: pl.Series, count: int) -> pl.Series:
    return group.is_in(counted.value_counts(sort=True).to_series().head(count).to_list())


EXERCISES = {
    "label_has_come": Exercise(
        cases=[(CLOCK, EARLIER, 7), (CLOCK[:2], EARLIER[:2], 0)],
        mistakes={
            "A label exactly `delay` old has come: use `>=`.": (
                lambda clock, earlier, delay: (
                    (earlier >= 0) & (clock[:, None] - clock[earlier] > delay)
                )
            ),
            "The padding has no label, but -1 read the last payment's time.": (
                lambda clock, earlier, delay: clock[:, None] - clock[earlier] >= delay
            ),
        },
    ),
    "share_of_known_fraud": Exercise(
        cases=[(torch.tensor([[1, 0, 2, 2]]),), (torch.tensor([[1, 1, 0], [2, 2, 2]]),)],
        mistakes={
            "An unknown label is not a legitimate one. Leave it out of the divisor.": (
                lambda seen: (seen == 1).float().mean(1)
            ),
            "With no label known the share is NaN. Zero would claim a clean record.": (
                lambda seen: (seen == 1).sum(1) / (seen != 2).sum(1).clamp(min=1)
            ),
            "The 2 for unknown has been counted as two frauds.": lambda seen: seen.float().mean(1),
        },
    ),
    "latest_arrived_label": Exercise(
        cases=[(PAYMENTS, 1), (PAYMENTS, 3)],
        mistakes={
            "An unlabelled payment has hidden an older label. Drop those rows before the join.": (
                lambda payments, delay: _joined(payments, payments, delay)
            ),
            "Payments are reading their own labels. Move each label later by `delay`.": (
                lambda payments, delay: _joined(payments, payments.drop_nulls("label"), 0)
            ),
        },
    ),
    "outside_worst": Exercise(
        cases=[(PAYEE, LABEL, 1), (PAYEE, LABEL, 2)],
        mistakes={
            "These are the payments inside the worst groups. Negate the result with `~`.": (
                lambda group, y, count: _among_commonest(group, group.filter(y == 1), count)
            ),
            "That leaves out the busiest groups. Count only the frauds.": (
                lambda group, y, count: ~_among_commonest(group, group, count)
            ),
        },
    ),
}
