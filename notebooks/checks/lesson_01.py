"""Checks for lesson 01."""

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


def _columns(rows: dict, *names: str) -> tuple[pd.Series, ...]:
    return tuple(pd.Series(rows[name], name=name) for name in names)


def _total(label: pd.Series, by: pd.Series | list[pd.Series], how: str = "sum") -> pd.Series:
    return label.groupby(by).transform(how)


def _elsewhere(total: pl.Expr) -> pl.Expr:
    return total.over("category") - total.over("category", "fold")


def _rate(frauds: pl.Expr, payments: pl.Expr) -> Function:
    return lambda frame, overall, weight: frame.select(
        (frauds + weight * overall) / (payments + weight)
    ).to_series()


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
    "smoothed_rates": Exercise(
        cases=[(*_columns(FEW, "category", "label"), 2), (*_columns(MORE, "category", "label"), 5)],
        mistakes={
            "Those are the raw rates. Add `weight` imaginary payments at the overall rate.": (
                lambda category, label, weight: _total(label, category, "mean")
            ),
            "Your imaginary payments are all legitimate. Add their frauds too: "
            "`weight` times the overall rate.": (
                lambda category, label, weight: (
                    _total(label, category) / (_total(label, category, "count") + weight)
                )
            ),
            "You have one rate per category. `transform` gives one per row.": (
                lambda category, label, weight: (
                    (label.groupby(category).sum() + weight * label.mean())
                    / (label.groupby(category).count() + weight)
                )
            ),
        },
    ),
    "frauds_in_other_folds": Exercise(
        cases=[_columns(rows, "category", "label", "fold") for rows in (FEW, MORE)],
        mistakes={
            "That is the whole category, with the row's own fold still in it.": (
                lambda category, label, fold: _total(label, category)
            ),
            "You have left out only the row itself. Leave out its whole fold.": (
                lambda category, label, fold: _total(label, category) - label
            ),
            "That is the row's own fold. Subtract it from the category's total.": (
                lambda category, label, fold: _total(label, [category, fold])
            ),
            "You have subtracted the fold's frauds in every category. Group by both columns.": (
                lambda category, label, fold: _total(label, category) - _total(label, fold)
            ),
        },
    ),
    "out_of_fold_rates": Exercise(
        cases=[(pl.DataFrame(FEW), 0.1, 2), (pl.DataFrame(MORE), 0.25, 5)],
        mistakes={
            "That is the in-fold rate. Subtract the totals over category and fold together.": (
                _rate(FRAUDS.over("category"), PAYMENTS.over("category"))
            ),
            "The fold's frauds are left out, but its payments are still counted.": (
                _rate(_elsewhere(FRAUDS), PAYMENTS.over("category"))
            ),
            "The values are right, but `select` gives a frame. End with `.to_series()`.": (
                lambda *arguments: _rate(_elsewhere(FRAUDS), _elsewhere(PAYMENTS))(
                    *arguments
                ).to_frame()
            ),
        },
    ),
}
