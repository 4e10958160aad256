"""Cases and known mistakes for lesson 02."""

from functools import partial
from typing import Any

import numpy as np
from xgboost import XGBClassifier

from fraudlab.course.checking import Exercise, Function

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
SETTINGS = {"n_estimators": 60, "early_stopping_rounds": 3, "max_depth": 2, "n_jobs": 1}


def _on_random_rows(fit: Function, settings: dict[str, int], rows: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, rows, 3))
    y = x[:, :, 0] + rng.normal(size=(2, rows)) > 1
    weights = np.where(y, 1.0, 8.0)
    model = fit(settings, *zip(x, y, weights, strict=True))
    mean = float(model.predict_proba(x[1])[:, 1].mean())
    loss = list(model.evals_result().values())[-1]["logloss"][model.best_iteration]
    return {"trees kept": model.best_iteration + 1, "mean score": mean, "validation loss": loss}


def _fit(settings: dict[str, int], training: Rows, validation: Rows, **changes: Any) -> Any:
    arguments = {
        "sample_weight": training[2],
        "eval_set": [validation[:2]],
        "sample_weight_eval_set": [validation[2]],
    }
    return XGBClassifier(**settings).fit(*training[:2], verbose=False, **arguments | changes)


def _precisions(ranked: np.ndarray) -> np.ndarray:
    return ranked.cumsum() / np.arange(1, len(ranked) + 1)


def _at_frauds(ranked: np.ndarray) -> float:
    return _precisions(ranked)[ranked == 1].mean()


def _frauds_before(labels: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return np.append(0, labels.cumsum())[stop]


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-values).argsort() < count


EXERCISES = {
    "fit_booster": Exercise(
        cases=[(SETTINGS, 200), (SETTINGS, 500)],
        mistakes={
            "Without `sample_weight`, the model takes fraud to be far commoner than it is.": (
                partial(_fit, sample_weight=None)
            ),
            "The validation rows are a sample too: give their weights.": (
                partial(_fit, sample_weight_eval_set=None)
            ),
            "`sample_weight_eval_set` takes a list, with an array for each pair in `eval_set`.": (
                lambda settings, training, validation: _fit(
                    settings, training, validation, sample_weight_eval_set=validation[2]
                )
            ),
            "Both sets are samples. Give the weights of each.": (
                partial(_fit, sample_weight=None, sample_weight_eval_set=None)
            ),
            "You stop on the training set, whose error keeps falling. Use `validation`.": (
                lambda settings, training, validation: _fit(settings, training, training)
            ),
        },
        use=_on_random_rows,
    ),
    "average_precision_by_hand": Exercise(
        cases=[
            (np.array([1, 0, 1]), np.array([0.9, 0.5, 0.2])),
            (np.array([0, 1, 0, 0, 1]), np.array([0.1, 0.7, 0.8, 0.3, 0.6])),
            (np.array([0, 0, 0, 1]), np.array([0.2, 0.1, 0.3, 0.9])),
        ],
        mistakes={
            "You start from the lowest score: `np.argsort` sorts upwards, so negate the scores.": (
                lambda labels, scores: _at_frauds(labels[np.argsort(scores)])
            ),
            "Labels of 0 and 1 pick positions 0 and 1. For a mask, compare them: `== 1`.": (
                lambda labels, scores: _precisions(ranked := labels[np.argsort(-scores)])[
                    ranked
                ].mean()
            ),
            "You walk down the payments as given. Order them by score first.": (
                lambda labels, scores: _at_frauds(labels)
            ),
            "You average the precision at every payment. Keep only the places of the frauds.": (
                lambda labels, scores: _precisions(labels[np.argsort(-scores)]).mean()
            ),
        },
    ),
    "frauds_known_then": Exercise(
        cases=[
            (np.array([1, 2, 10]), np.array([1, 1, 0]), 7),
            (np.array([1, 3, 8, 10, 11]), np.array([1, 1, 0, 1, 0]), 7),
            (np.array([0, 0, 2, 5]), np.array([0, 1, 1, 1]), 2),
        ],
        mistakes={
            "Each payment counts its own label. Count only payments at least `delay` old.": (
                lambda times, labels, delay: labels.cumsum()
            ),
            "These are instant labels: a fraud counts only once `delay` has passed.": (
                lambda times, labels, delay: labels.cumsum() - labels
            ),
            'A label exactly `delay` old is known: search with "right".': (
                lambda times, labels, delay: _frauds_before(
                    labels, np.searchsorted(times, times - delay, "left")
                )
            ),
            "With no payment old enough, position -1 gives the last total. Put a 0 in front.": (
                lambda times, labels, delay: labels.cumsum()[
                    np.searchsorted(times, times - delay, "right") - 1
                ]
            ),
            "You read one payment too far. Put a 0 in front of the running total.": (
                lambda times, labels, delay: labels.cumsum()[
                    np.searchsorted(times, times - delay, "right")
                ]
            ),
        },
        use=lambda answer, times, labels, delay: np.array(answer(times, labels, delay)).tolist(),
    ),
    "worth_reviewing": Exercise(
        cases=[
            (np.array([0.9, 0.2, 0.5]), np.array([10.0, 500.0, 40.0]), 2, 5),
            (np.array([0.01, 0.6, 0.1, 0.3]), np.array([100.0, 50.0, 20.0, -80.0]), 3, 5),
            (np.array([0.5, 0.4, 0.3, 0.1]), np.array([30.0, 20.0, 90.0, 400.0]), 1, 5),
            (np.array([0.9, 0.1]), np.array([20.0, 170.0]), 1, 5),
        ],
        mistakes={
            "You rank by probability. Rank by what each review is worth.": (
                lambda probability, amount, capacity, cost: (
                    _highest(probability, capacity) & (probability * amount > cost)
                )
            ),
            "You fill the queue with reviews that cost more than they are expected to save.": (
                lambda probability, amount, capacity, cost: _highest(probability * amount, capacity)
            ),
            "`argsort` gives positions, best first, and not each payment's rank. Index with it.": (
                lambda probability, amount, capacity, cost: (
                    (np.argsort(-probability * amount) < capacity) & (probability * amount > cost)
                )
            ),
            "A review costs the same whether or not it finds fraud: subtract `cost` last.": (
                lambda probability, amount, capacity, cost: (
                    _highest(probability * (amount - cost), capacity) & (amount > cost)
                )
            ),
            "You mark more payments than the team can review: keep at most `capacity`.": (
                lambda probability, amount, capacity, cost: probability * amount > cost
            ),
        },
    ),
}
