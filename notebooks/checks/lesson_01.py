"""Checks for lesson 01."""

import numpy as np
import pandas as pd
import polars as pl

from fraudlab.course.checking import Exercise, Function

FEW = {"category": list("AAAB"), "label": [1, 1, 0, 0], "fold": [0, 0, 1, 1]}
MORE = {
    "category": list("BABACABA"),
    "label": [1, 0, 1, 1, 1, 0, 0, 1],
    "fold": [0, 0, 1, 1, 2, 2, 0, 1],
}
FRAUDS, PAYMENTS = pl.col("label").sum(), pl.len()
ITS_FRAUDS, ITS_PAYMENTS = FRAUDS.over("category"), PAYMENTS.over("category")
RATE_CASES = [(pl.DataFrame(FEW), 0.1, 2), (pl.DataFrame(MORE), 0.25, 5)]
UNFOLDED = [(frame.drop("fold"), overall, weight) for frame, overall, weight in RATE_CASES]


def _elsewhere(total: pl.Expr) -> pl.Expr:
    return total.over("category") - total.over("category", "fold")


def _rate(frauds: pl.Expr, payments: pl.Expr) -> Function:
    return lambda frame, overall, weight: frame.select(
        (frauds + weight * overall) / (payments + weight)
    ).to_series()


def _lead(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each fraud's score less each legitimate payment's."""
    return np.subtract.outer(scores[labels == 1], scores[labels == 0])


EXERCISES = {
    "parse_dollars": Exercise(
        cases=[(pd.Series(["$134.09", "$5.00"]),), (pd.Series(["$0.50", "$-292.00", "$1200.75"]),)],
        mistakes={
            "The values are still text. Convert them with `astype`.": (
                lambda amount: amount.str[1:]
            ),
            "A refund has become a purchase. Keep the minus sign.": (
                lambda amount: amount.str[1:].astype(float).abs()
            ),
            "The cents are gone. Use a floating-point type.": (
                lambda amount: amount.str[1:].astype(float).astype(int)
            ),
            "The dollar sign is still there. Remove it with `.str.replace` and `regex=False`: "
            "in a regular expression, `$` means the end of the text.": (
                lambda amount: amount.astype(float)
            ),
        },
    ),
    "in_fold_rates": Exercise(
        cases=UNFOLDED,
        mistakes={
            "Those are the raw rates. Add `weight` imaginary payments at the overall rate.": (
                lambda frame, overall, weight: _rate(ITS_FRAUDS, ITS_PAYMENTS)(frame, overall, 0)
            ),
            "Your imaginary payments are all legitimate. Add their frauds: `weight * overall`.": (
                lambda frame, overall, weight: _rate(ITS_FRAUDS, ITS_PAYMENTS)(frame, 0, weight)
            ),
            "`weight` is added after the division. Put brackets round `payments + weight`.": (
                lambda frame, overall, weight: frame.select(
                    (ITS_FRAUDS + weight * overall) / ITS_PAYMENTS + weight
                ).to_series()
            ),
            "You divide by all the payments. `pl.len()` needs its `over` too.": (
                _rate(ITS_FRAUDS, PAYMENTS)
            ),
            'That is one rate for the whole frame. Take each total `.over("category")`.': (
                _rate(FRAUDS, PAYMENTS)
            ),
            "You have one rate for each category. `over` gives one for each row.": (
                lambda frame, overall, weight: frame.group_by("category", maintain_order=True).agg(
                    rate=(FRAUDS + weight * overall) / (PAYMENTS + weight)
                )["rate"]
            ),
            "`groupby` is pandas. In Polars, a group's total on every row is `.sum().over(...)`.": (
                lambda frame, overall, weight: frame.groupby("category")
            ),
            "The values are right, but `select` gives a frame. End with `.to_series()`.": (
                lambda frame, overall, weight: _rate(ITS_FRAUDS, ITS_PAYMENTS)(
                    frame, overall, weight
                ).to_frame()
            ),
        },
    ),
    "out_of_fold_rates": Exercise(
        cases=RATE_CASES,
        mistakes={
            "That is the in-fold rate. Subtract the totals over category and fold together.": (
                _rate(ITS_FRAUDS, ITS_PAYMENTS)
            ),
            "The fold's frauds are left out, but its payments are still counted.": (
                _rate(_elsewhere(FRAUDS), ITS_PAYMENTS)
            ),
            "That is the row's own fold. Subtract its totals from the category's.": (
                _rate(FRAUDS.over("category", "fold"), PAYMENTS.over("category", "fold"))
            ),
            "You have left out only the row itself. Leave out its whole fold.": (
                _rate(ITS_FRAUDS - pl.col("label"), ITS_PAYMENTS - 1)
            ),
            "You subtract the fold's rows of every category. Give `over` both columns.": (
                _rate(ITS_FRAUDS - FRAUDS.over("fold"), ITS_PAYMENTS - PAYMENTS.over("fold"))
            ),
            "The values are right, but `select` gives a frame. End with `.to_series()`.": (
                lambda *arguments: _rate(_elsewhere(FRAUDS), _elsewhere(PAYMENTS))(
                    *arguments
                ).to_frame()
            ),
        },
    ),
    "auc_from_pairs": Exercise(
        cases=[
            (np.array([1, 0, 1, 0]), np.array([0.9, 0.6, 0.4, 0.1])),
            (np.array([1, 0, 0, 1, 0]), np.array([0.5, 0.5, 0.2, 0.8, 0.6])),
        ],
        mistakes={
            "You count a tie as a loss. It is worth a half.": (
                lambda labels, scores: (_lead(labels, scores) > 0).mean()
            ),
            "You count a tie as a win. It is worth a half.": (
                lambda labels, scores: (_lead(labels, scores) >= 0).mean()
            ),
            "That is a count of pairs. Divide by the number of pairs.": (
                lambda labels, scores: np.heaviside(_lead(labels, scores), 0.5).sum()
            ),
        },
    ),
}
