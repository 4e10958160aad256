"""Bootstrap intervals that resample whole cards, because fraud comes in bursts on one card."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse

from fraudlab.evaluation.metrics import binned_average_precision, bins_between_frauds


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. All three are NaN where the metric is undefined."""

    value: float
    low: float
    high: float

    @property
    def standard_error(self) -> float:
        return (self.high - self.low) / (2 * NormalDist().inv_cdf(0.975))

    def __format__(self, spec: str) -> str:
        if np.isnan(self.value):
            return "undefined (no fraud)"
        spec = spec or ".3f"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def __str__(self) -> str:
        return format(self)


def bootstrap(
    statistic: Callable[[np.ndarray], Mapping[str, float]],
    num_groups: int,
    against: str | None = None,
    draws: int = 300,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Each value that `statistic` names or, with `against`, its gain over that one.

    `statistic` is given how often each group was drawn, [num_groups], which is all ones for the
    data as it is. Every value meets the same draws, so a gain is known better than either side.
    A draw in which a value is NaN is left out of its interval.
    """
    rng, results = np.random.default_rng(seed), [statistic(np.ones(num_groups, dtype=np.int64))]
    for _ in range(draws):
        drawn = rng.integers(num_groups, size=num_groups)
        results.append(statistic(np.bincount(drawn, minlength=num_groups)))

    def estimate(name: str) -> Estimate:
        value, *resampled = (r[name] - (0 if against is None else r[against]) for r in results)
        if np.isnan(value):
            return Estimate(np.nan, np.nan, np.nan)
        return Estimate(float(value), *np.nanpercentile(resampled, [2.5, 97.5]).tolist())

    return {name: estimate(name) for name in results[0]}


def compare(
    labels: ArrayLike,
    scores: Mapping[str, ArrayLike],
    groups: ArrayLike,
    against: str | None = None,
    weights: ArrayLike | None = None,
    draws: int = 300,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Each model's average precision or, with `against`, its gain over that model."""
    keys = groups if isinstance(groups, pl.Series) else pl.Series(np.asarray(groups))
    ranks = keys.rank("dense").fill_null(0).to_numpy()  # rows with no group make up one
    group, num_groups = ranks - ranks.min(initial=1), keys.n_unique()
    fraud = np.asarray(labels) == 1
    base = np.ones(len(group)) if weights is None else np.asarray(weights, dtype=float)

    def totals(column: ArrayLike) -> list[sparse.csr_array]:
        """[bins, groups], of the frauds and of all rows, so that no draw passes over the rows."""
        bins, size = bins_between_frauds(fraud, column)
        return [
            sparse.csr_array((base[rows], (bins[rows], group[rows])), (size, num_groups))
            for rows in (fraud, slice(None))
        ]

    models = {name: totals(column) for name, column in scores.items()}

    def measure(times_drawn: np.ndarray) -> dict[str, float]:
        return {
            name: binned_average_precision(frauds @ times_drawn, rows @ times_drawn)
            for name, (frauds, rows) in models.items()
        }

    return bootstrap(measure, num_groups, against, draws, seed)
