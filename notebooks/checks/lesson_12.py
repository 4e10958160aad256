"""Checks for lesson 12, explainability."""

from itertools import combinations

import numpy as np
import polars as pl

from fraudlab.course.checking import Exercise

Worth = dict[frozenset[str], float]


def _worth(**values: float) -> Worth:
    """A keyword's letters are the known columns."""
    return {frozenset(): 0.0} | {frozenset(known): value for known, value in values.items()}


def _over_subsets(worth: Worth, column: str, columns: list[str]) -> float:
    others = [each for each in columns if each != column]
    subsets = [
        frozenset(some) for size in range(len(columns)) for some in combinations(others, size)
    ]
    return float(np.mean([worth[known | {column}] - worth[known] for known in subsets]))


def _rates(alert: np.ndarray, among: np.ndarray, card: np.ndarray, draws: np.ndarray) -> np.ndarray:
    weights = draws[:, card[among]]
    return weights @ alert[among] / weights.sum(1)


SHARES = pl.DataFrame({"a": [0.5, -1.0], "b": [-0.25, 2.0], "c": [1.0, 0.0]})
ROWS, DONORS = np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([[10.0, 20, 30], [40, 50, 60]])
RANKS = np.array([[0, 1], [1, 0]])
ALERT, FRAUD = np.array([1, 1, 0, 0, 1, 0]) == 1, np.array([1, 0, 0, 0, 0, 0]) == 1
CARD = np.array([0, 0, 0, 1, 2, 2])

EXERCISES = {
    "shapley_value": Exercise(
        cases=[
            (_worth(a=1, b=0, ab=4), "a", ["a", "b"]),
            (_worth(a=1, b=0, c=2, ab=1, ac=3, bc=2, abc=9), "a", ["a", "b", "c"]),
        ],
        mistakes={
            "That is what the column adds when it comes first. Average over every order.": (
                lambda worth, column, columns: worth[frozenset([column])] - worth[frozenset()]
            ),
            "That is what the column adds when it comes last. Average over every order.": (
                lambda worth, column, columns: (
                    worth[frozenset(columns)] - worth[frozenset(columns) - {column}]
                )
            ),
            "You have averaged over sets. Average over orders: some sets start more of them.": (
                _over_subsets
            ),
        },
    ),
    "add_up_topics": Exercise(
        cases=[(SHARES, {"first": ["a", "b"], "second": ["c"]}), (SHARES, {"all": list("abc")})],
        mistakes={
            "Keep the signs: columns that pull against each other must cancel.": (
                lambda shares, groups: shares.select(
                    pl.sum_horizontal(pl.col(groups[name]).abs()).alias(name) for name in groups
                )
            ),
            "A mean shrinks the topics that have many columns. Add them.": (
                lambda shares, groups: shares.select(
                    pl.mean_horizontal(groups[name]).alias(name) for name in groups
                )
            ),
        },
    ),
    "swap_top_topics": Exercise(
        cases=[(ROWS, DONORS, RANKS, np.array([0, 0, 1]), top) for top in (1, 0)],
        mistakes={
            "You have kept the top topics and swapped the rest. Turn it round.": (
                lambda rows, donors, rank, topic, top: np.where(rank[:, topic] < top, rows, donors)
            ),
            "Ranks start at 0, so the top `top` topics are those with `rank < top`.": (
                lambda rows, donors, rank, topic, top: np.where(rank[:, topic] <= top, donors, rows)
            ),
            "Zero is a value too, and often an alarming one. Take the donor's value.": (
                lambda rows, donors, rank, topic, top: np.where(rank[:, topic] < top, 0, rows)
            ),
        },
    ),
    "false_alert_rates": Exercise(
        cases=[
            (ALERT, FRAUD, CARD, np.array([[1, 1, 1]])),
            (ALERT, FRAUD, CARD, np.array([[1, 1, 1], [0, 2, 1], [2, 1, 0]])),
            (ALERT, FRAUD, CARD, np.array([[1, 0, 1, 2]])),
        ],
        mistakes={
            "Frauds are in your counts. A false alert is an alert on a legitimate payment.": (
                lambda alert, fraud, card, draws: _rates(alert, fraud | True, card, draws)
            ),
            "That is the share of alerts that are false. Divide by the legitimate payments.": (
                lambda alert, fraud, card, draws: _rates(~fraud, alert, card, draws)
            ),
            "The last card has no payments here, so `np.bincount` needs a `minlength`.": (
                lambda alert, fraud, card, draws: (
                    draws @ np.bincount(card, alert & ~fraud) / (draws @ np.bincount(card, ~fraud))
                )
            ),
            "Each draw has its own number of legitimate payments: weight the divisor too.": (
                lambda alert, fraud, card, draws: draws[:, card] @ (alert & ~fraud) / sum(~fraud)
            ),
        },
    ),
}
