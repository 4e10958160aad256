"""Gradient-boosted trees, with the same settings whichever features they are given."""

import json
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl
import xgboost
from scipy.optimize import brentq
from scipy.special import expit, logit

from fraudlab.hardware import xgboost_device

BINS = 128
PARAMETERS = {
    "objective": "binary:logistic",
    "learning_rate": 0.1,
    "max_depth": 4,
    "min_child_weight": 5,
    "reg_lambda": 3,
    "max_delta_step": 2,  # with fraud so rare, unchecked first steps overshoot
    "colsample_bytree": 0.5,
    "max_bin": BINS,
    "eval_metric": "logloss",  # average precision is too jumpy on few frauds to stop by
}
DEFAULT_ROUNDS, MOST_ROUNDS, PATIENCE = 150, 600, 25
ROWS_AT_ONCE = 2**15  # XGBoost reads a copy in row order, which for all rows would double memory
Labelled = tuple[pl.DataFrame, np.ndarray, np.ndarray | None]  # features, labels, row weights


def fit_xgboost(
    training: Labelled,
    validation: Labelled | None = None,
    rounds: int | None = None,
    seed: int = 0,
    device: str = "auto",
    **changes: float,
) -> xgboost.Booster:
    """With `validation`, keeps the number of trees that does best there.

    `changes` replace some of the `PARAMETERS`.
    """
    return fit_xgboost_by_seed(training, validation, rounds, [seed], device, **changes)[0]


def fit_xgboost_by_seed(
    training: Labelled,
    validation: Labelled | None,
    rounds: int | None,
    seeds: Iterable[int],
    device: str,
    **changes: float,
) -> list[xgboost.Booster]:
    """`fit_xgboost` for each seed. Binning the rows takes as long as a fit, and is done once."""
    parameters = PARAMETERS | changes | {"device": xgboost_device(device)}
    slower = 0.1 / changes.get("learning_rate", 0.1)
    fitted, evals = _binned(training), []
    if validation is not None:
        features, labels, weights = validation
        evals = [(_held_out(fitted, features.to_numpy(order="c"), labels, weights), "validation")]
    forests = []
    for seed in seeds:
        stop = xgboost.callback.EarlyStopping(rounds=round(PATIENCE * slower), save_best=True)
        trees = xgboost.train(
            parameters | {"seed": seed},
            fitted,
            rounds or round(slower * (MOST_ROUNDS if evals else DEFAULT_ROUNDS)),
            evals=evals,
            callbacks=[stop] if evals else [],
            verbose_eval=False,
        )
        trees.feature_names = training[0].columns
        trees.set_param({"device": "cpu"})  # the rows to score are in host memory
        forests.append(trees)
    return forests


def _binned(rows: Labelled) -> xgboost.DMatrix:
    features, labels, weights = rows
    # Bins are cut as if half the rows were fraud, which lies in tails that would get one bin.
    fraud = np.asarray(labels) == 1
    even = np.where(fraud, max(1, int((~fraud).sum()) / max(1, int(fraud.sum()))), 1)
    bins = partial(xgboost.QuantileDMatrix, label=labels, weight=even, max_bin=BINS)
    edges = None
    if signatures := list(_signatures(features, fraud)):
        # A bin would run on from such a value into ordinary ones. This puts an edge just above it.
        nudged = features.to_numpy(order="c", writable=True)
        for column, at in signatures:
            nudged[at[::2], column] = np.nextafter(np.float32(nudged[at[0], column]), np.inf)
        edges = bins(nudged)
        del nudged
    binned = bins(features.to_numpy(order="c"), ref=edges)
    binned.set_info(weight=np.ones(len(even)) if weights is None else weights)
    return binned


def _signatures(features: pl.DataFrame, fraud: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The column and rows of each value that many frauds share and little else has.

    An attack's one odd amount is such a value.
    """
    frauds, some_others = np.flatnonzero(fraud), np.flatnonzero(~fraud)[::50]
    fewest = max(20, 4 * len(frauds) / BINS)
    for number, column in enumerate(features):
        values = column.to_numpy()
        shared, counts = np.unique(values[frauds], return_counts=True)
        for value, count in zip(shared[counts >= fewest], counts[counts >= fewest], strict=True):
            if (values[some_others] == value).sum() < count / 10:  # spares most a full pass
                at = np.flatnonzero(values == value)
                if 0 < 0.9 * len(at) < count and (values > value).any():
                    yield number, at


def _held_out(
    fitted: xgboost.DMatrix,
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None = None,
) -> xgboost.DMatrix:
    """Validation rows, within the range of `fitted`'s bins.

    They score as a `QuantileDMatrix` would, which XGBoost has to unpack again for every tree.
    """
    starts, cuts = fitted.get_quantile_cut()
    lowest, highest = cuts[starts[:-1]], np.nextafter(cuts[starts[1:] - 1], -np.inf)
    return xgboost.DMatrix(values.clip(lowest, highest), labels, weight=weights)


def predict(trees: xgboost.Booster, features: pl.DataFrame) -> np.ndarray:
    """The probability of fraud. `features` may hold more columns than the trees use."""
    features = features.select(trees.feature_names)
    pieces = (
        features.slice(start, ROWS_AT_ONCE).to_numpy(order="c")
        for start in range(0, max(features.height, 1), ROWS_AT_ONCE)
    )
    scores = [trees.inplace_predict(rows, validate_features=False) for rows in pieces]
    return np.concatenate(scores).ravel()  # for no rows, XGBoost gives a matrix


def shift_for_total(scores: np.ndarray, weights: np.ndarray, total: float) -> float:
    """What to add to the log-odds of `scores`, for their weighted sum to be `total`."""
    log_odds = logit(scores.astype(float).clip(1e-12, 1 - 1e-7))
    return brentq(lambda by: expit(log_odds + by) @ weights - max(total, 0.5), -50, 50)


def shift_to_total(
    trees: xgboost.Booster, scores: np.ndarray, weights: np.ndarray, total: float
) -> None:
    """Move the trees' intercept so that their weighted `scores` add up to `total`."""
    shift = shift_for_total(scores, weights, total)
    learner = json.loads(trees.save_config())["learner"]["learner_model_param"]
    (start,) = json.loads(learner["base_score"])
    trees.set_param({"base_score": float(expit(logit(start) + shift))})
