"""How good a ranking is, to a statistician and to a team that can review only so much."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fraudlab.evaluation.reviews import REVIEW_COST


def average_precision(
    labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """The mean, over frauds, of the precision at that fraud's score. NaN if there is no fraud."""
    weights = np.ones(np.shape(labels)) if weights is None else np.asarray(weights)
    fraud = np.asarray(labels) == 1
    bins, size = bins_between_frauds(fraud, scores)
    caught = np.bincount(bins[fraud], weights[fraud], size)
    return binned_average_precision(caught, np.bincount(bins, weights, size))


def bins_between_frauds(fraud: np.ndarray, scores: ArrayLike) -> tuple[np.ndarray, int]:
    """Each row's bin, best first, and the number of bins. Only a fraud's score can end one."""
    falling = -np.asarray(scores, dtype=float)
    thresholds = np.unique(falling[fraud])
    return np.searchsorted(thresholds, falling), len(thresholds) + 1


def binned_average_precision(frauds: np.ndarray, rows: np.ndarray) -> float:
    """From the weight of the frauds, and of all the rows, in each bin."""
    if not frauds.any():
        return float("nan")
    precision = frauds.cumsum() / rows.cumsum().clip(1e-12)
    return float((frauds * precision).sum() / frauds.sum())


def reviewed(scores: ArrayLike, day: ArrayLike, review_capacity: int) -> np.ndarray:
    """Whether each row is among its day's `review_capacity` highest.

    Ties are drawn by lot. A score of NaN comes last, as it does in `average_precision`.
    """
    rows = pl.DataFrame({"score": np.asarray(scores, dtype=float), "day": np.asarray(day)})
    rank = pl.col("score").fill_nan(-np.inf).rank("random", descending=True, seed=0).over("day")
    return rows.select(rank <= review_capacity).to_series().to_numpy()


def precision_at_capacity(
    labels: ArrayLike, scores: ArrayLike, day: ArrayLike, review_capacity: int
) -> float:
    """The share of reviewed alerts that are fraud."""
    return float(np.mean(np.asarray(labels)[reviewed(scores, day, review_capacity)] == 1))


def money_saved(
    labels: ArrayLike,
    scores: ArrayLike,
    day: ArrayLike,
    amount: ArrayLike,
    review_capacity: int,
    review_cost: float = REVIEW_COST,
) -> float:
    """The amounts of the reviewed frauds, less the cost of every review."""
    alert = reviewed(scores, day, review_capacity)
    stopped = np.asarray(amount)[alert & (np.asarray(labels) == 1)]
    return float(np.nansum(stopped.clip(0)) - review_cost * alert.sum())
