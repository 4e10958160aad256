"""Checks for lesson 07, entity resolution."""

import numpy as np
import polars as pl

from fraudlab.course.checking import Exercise


def _digits(phone: pl.Series) -> pl.Series:
    return phone.str.replace_all(r"\D", "")


def _spread(a: np.ndarray, b: np.ndarray, count: int, rounds: int, both_ways: bool) -> np.ndarray:
    number = np.arange(count)
    for _ in range(rounds):
        before = number.copy()
        np.minimum.at(number, a, before[b])
        if both_ways:
            np.minimum.at(number, b, before[a])
    return number


EXERCISES = {
    "tidy_phone_numbers": Exercise(
        cases=[
            (pl.Series(["(155) 501-2345", "1555012345"]),),
            (pl.Series(["+1 155 501 2345", "n/a", None]),),
        ],
        mistakes={
            "The country code is still there: keep the last ten digits.": (
                lambda phone: _digits(phone).replace("", None)
            ),
            "A value with no digits is now an empty string. Make it null.": (
                lambda phone: _digits(phone).str.tail(10)
            ),
            "`str.replace` removes only the first mark. Use `str.replace_all`.": (
                lambda phone: phone.str.replace(r"\D", "").str.tail(10).replace("", None)
            ),
        },
    ),
    "pairs_within_blocks": Exercise(
        cases=[(np.array([0, 0, 0, 1]),), (np.array([2, 0, 2, 2, 0, 2, 5]),)],
        mistakes={
            "Each pair is counted twice, once from each end.": (
                lambda block: int((np.bincount(block) * (np.bincount(block) - 1)).sum())
            ),
            "That pairs each record with itself, and counts the others twice.": (
                lambda block: int((np.bincount(block) ** 2).sum())
            ),
            "That is every pair in the table. Count within each block, then add up.": (
                lambda block: len(block) * (len(block) - 1) // 2
            ),
        },
    ),
    "total_match_weight": Exercise(
        cases=[
            (np.array([0.8]), np.array([0.1]), 0.2),
            (np.array([0.9, 0.05]), np.array([0.01, 0.8]), 0.001),
        ],
        mistakes={
            "The prior is missing: most pairs are strangers before you look at them.": (
                lambda m, u, prior: np.log2(m / u).sum()
            ),
            "The prior is a probability. Turn it into odds before taking the logarithm.": (
                lambda m, u, prior: np.log2(prior) + np.log2(m / u).sum()
            ),
            "Those are natural logarithms. Bits need `np.log2`.": (
                lambda m, u, prior: np.log(prior / (1 - prior)) + np.log(m / u).sum()
            ),
        },
    ),
    "spread_smallest_number": Exercise(
        cases=[
            (np.array([1, 2]), np.array([0, 1]), 4),
            (np.array([4, 4, 3, 5]), np.array([0, 3, 1, 2]), 6),
        ],
        mistakes={
            "One round carries a number along one link. Repeat until nothing changes.": (
                lambda a, b, count: _spread(a, b, count, rounds=1, both_ways=True)
            ),
            "Numbers pass only from `b` to `a`. A link works in both directions.": (
                lambda a, b, count: _spread(a, b, count, rounds=count, both_ways=False)
            ),
        },
    ),
}
