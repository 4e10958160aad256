"""Bootstrap intervals that resample whole cards, because fraud comes in bursts on one card."""

from collections.abc import Mapping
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


def compare(
    labels: ArrayLike,
    scores: Mapping[str, ArrayLike],
    groups: ArrayLike,
    against: str | None = None,
    weights: ArrayLike | None = None,
    draws: int = 300,
    seed: int = 0,
) -> dict[str, Estimate]:
    """Each model's average precision or, with `against`, its gain over that model.

    Every model meets the same resampled groups, so a gain is known better than either side.
    """
    keys = groups if isinstance(groups, pl.Series) else pl.Series(np.asarray(groups))
    group = keys.rank("dense").fill_null(0).to_numpy()
    present, slots = np.unique(group), group.max(initial=0) + 1
    fraud = np.asarray(labels) == 1
    base = np.ones(len(group)) if weights is None else np.asarray(weights, dtype=float)

    def totals(column: ArrayLike) -> list[sparse.csr_array]:
        """[bins, groups], of the frauds and of all rows, so that no draw passes over the rows."""
        bins, size = bins_between_frauds(fraud, column)
        return [
            sparse.csr_array((base[rows], (bins[rows], group[rows])), (size, slots))
            for rows in (fraud, slice(None))
        ]

    models, rng = list(map(totals, scores.values())), np.random.default_rng(seed)

    def measure(drawn: np.ndarray) -> list[float]:
        times = np.bincount(drawn, minlength=slots)
        return [binned_average_precision(frauds @ times, rows @ times) for frauds, rows in models]

    if np.isnan((whole := measure(present))[0]):
        return dict.fromkeys(scores, Estimate(np.nan, np.nan, np.nan))
    results = np.array([whole, *(measure(rng.choice(present, len(present))) for _ in range(draws))])
    if against is not None:
        results = results - results[:, [list(scores).index(against)]]
    low, high = np.nanpercentile(results[1:], [2.5, 97.5], axis=0)
    return {
        name: Estimate(float(results[0, at]), float(low[at]), float(high[at]))
        for at, name in enumerate(scores)
    }
