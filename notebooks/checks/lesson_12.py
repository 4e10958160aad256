"""Checks for lesson 12, explainability."""

from functools import partial
from itertools import combinations, permutations
from typing import Any

import numpy as np
from xgboost import DMatrix, XGBClassifier

from fraudlab.course.checking import Exercise, Function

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


def _from_the_base(worth: Worth, column: str, columns: list[str]) -> float:
    known = (frozenset(order[: order.index(column) + 1]) for order in permutations(columns))
    return float(np.mean([worth[names] - worth[frozenset()] for names in known]))


def _on_random_rows(fit: Function, settings: dict[str, int], rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3))
    y = (x[:, 0] - x[:, 1] + rng.normal(size=rows) > 1).astype(int)
    model, values = fit(settings, x, y, np.where(y, 1.0, 8.0))
    mean = float(model.predict_proba(x)[:, 1].mean())
    return {"mean score": mean, "mean SHAP values": np.asarray(values).tolist()}


def _explain(
    settings: dict[str, int], x: np.ndarray, y: np.ndarray, weights: np.ndarray, slip: str
) -> tuple[XGBClassifier, np.ndarray]:
    model = XGBClassifier(**settings).fit(
        x, y, sample_weight=None if slip == "weights" else weights
    )
    rows = {"all rows": x, "positions": x[y]}.get(slip, x[y == 1])
    values = model.get_booster().predict(DMatrix(rows), pred_contribs=True)
    values = values if slip == "base value" else values[:, :-1]
    values = abs(values) if slip == "sizes" else values
    if slip == "importances":
        return model, model.feature_importances_
    return model, values.mean(axis={"by row": 1, "one number": None}.get(slip, 0))


SETTINGS = {"n_estimators": 10, "max_depth": 2, "n_jobs": 1}
RING = np.array([1, 2, 0, 1, 1, 2, 0, 0])
ROWS, DONORS = np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([[10.0, 20, 30], [40, 50, 60]])
RANKS = np.array([[0, 1], [1, 0]])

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
            "That includes the earlier columns' steps. Subtract the worth just before this one.": (
                _from_the_base
            ),
            "You have averaged over sets. Average over orders: some sets start more of them.": (
                _over_subsets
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
    "fit_and_explain": Exercise(
        cases=[(SETTINGS, 40), (SETTINGS, 300)],
        mistakes={
            advice: partial(_explain, slip=slip)
            for slip, advice in {
                "weights": "The rows are a sample: give `fit` their weights as `sample_weight`.",
                "all rows": "You average over every payment. Keep only the frauds.",
                "positions": "Labels of 0 and 1 pick rows 0 and 1. For a mask, use `y == 1`.",
                "base value": "You have one value too many. The last is the base value: drop it.",
                "sizes": "Keep the signs: a column can also speak for a payment's innocence.",
                "by row": "You have a mean for each fraud. For each column's, use `axis=0`.",
                "one number": "NumPy's `mean` covers the whole array, unless given `axis=0`.",
                "importances": "`feature_importances_` are not SHAP values. Use `pred_contribs`.",
            }.items()
        },
        use=_on_random_rows,
    ),
    "same_ring_rate": Exercise(
        cases=[
            (RING, np.array([3, 5]), np.array([0, 2])),
            (RING, np.array([3, 4, 5, 6, 7]), np.array([0, 3, 4, 2, 1])),
        ],
        mistakes={
            "Two honest payments both have ring 0, which is no hit.": (
                lambda ring, alerts, named: np.mean(ring[named] == ring[alerts])
            ),
            "A payment from another ring is no hit. Compare its ring with the alert's.": (
                lambda ring, alerts, named: np.mean(ring[named] > 0)
            ),
            "That is the number of hits. Take the mean, for their fraction.": (
                lambda ring, alerts, named: np.sum(
                    (ring[named] == ring[alerts]) & (ring[named] > 0)
                )
            ),
            "You compare positions. Look each one up in `ring` first.": (
                lambda ring, alerts, named: np.mean(named == alerts)
            ),
            "Divide by all the alerts, including those that have no ring.": (
                lambda ring, alerts, named: np.mean((ring[named] == ring[alerts])[ring[alerts] > 0])
            ),
        },
    ),
}
