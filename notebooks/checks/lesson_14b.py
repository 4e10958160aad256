"""Checks for lesson 14b, drift and promotion."""

import numpy as np

from fraudlab.course.checking import Exercise


def _index(then: np.ndarray, now: np.ndarray) -> float:
    return float(((now - then) * np.log(now / then)).sum())


def _flags(*values: int) -> np.ndarray:
    return np.array(values, bool)


EXERCISES = {
    "sliding_window": Exercise(
        cases=[(np.arange(8), 7, 2, 3), (np.array([0.0, 4.5, 6.0, 9.0, 12.0]), 10, 4, np.inf)],
        mistakes={
            "The newest rows have no labels yet: the window must end `delay` before now.": (
                lambda clock, now, delay, length: (clock <= now) & (clock > now - length)
            ),
            "The window is short by the delay. Count `length` back from its end, not from now.": (
                lambda clock, now, delay, length: (clock <= now - delay) & (clock > now - length)
            ),
            "Those are all the matured rows. Keep only the latest `length` of them.": (
                lambda clock, now, delay, length: clock <= now - delay
            ),
            "Look at the ends: exactly `delay` old is in, and `delay + length` old is out.": (
                lambda clock, now, delay, length: (
                    (clock < now - delay) & (clock >= now - delay - length)
                )
            ),
        },
    ),
    "stability_index": Exercise(
        cases=[
            (np.array([50, 50]), np.array([30, 10])),
            (np.array([1, 2, 3]), np.array([10, 20, 30])),
        ],
        mistakes={
            "You have compared counts, so a busier period looks like drift. Use shares.": _index,
            "Each term should be positive: take the difference and the ratio the same way round.": (
                lambda then, now: -_index(then / then.sum(), now / now.sum())
            ),
        },
    ),
    "labels_with_verdicts": Exercise(
        cases=[
            (np.array([0, 1]), _flags(1, 1), np.array([1, 1]), _flags(1, 0)),
            (np.array([1, 0, 1, 0]), _flags(1, 1, 0, 0), np.ones(4), _flags(0, 0, 0, 1)),
        ],
        mistakes={
            "A report that has not matured is not known yet: give that row NaN.": (
                lambda report, matured, verdict, reviewed: np.where(reviewed, verdict, report)
            ),
            "A verdict should win over a report, since some fraud is never reported.": (
                lambda report, matured, verdict, reviewed: np.where(
                    matured, report, np.where(reviewed, verdict, np.nan)
                )
            ),
            "A young row that nobody reviewed is not known to be legitimate: give it NaN.": (
                lambda report, matured, verdict, reviewed: np.where(
                    reviewed, verdict, report * matured
                )
            ),
        },
    ),
    "recency_weights": Exercise(
        cases=[(np.array([0.0, 10.0]), 10), (np.array([5.0, 5.0, 20.0, 35.0]), 15)],
        mistakes={
            "The ratios are right. Now divide by the mean.": lambda age, half: 0.5 ** (age / half),
            "These sum to 1. Give them a mean of 1.": (
                lambda age, half: 0.5 ** (age / half) / (0.5 ** (age / half)).sum()
            ),
            "These fall by a factor of e in each half-life. Use a power of 0.5.": (
                lambda age, half: np.exp(-age / half) / np.exp(-age / half).mean()
            ),
        },
    ),
}
