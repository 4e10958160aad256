"""What every supervised network has: XGBoost's inputs on a common scale, and a blend with it.

This file needs only NumPy, as Triton runs a copy.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

if TYPE_CHECKING:
    import polars as pl

    from fraudlab.features.temporal_graph import TemporalGraph
    from fraudlab.models.training import Objective, TrainingSettings

SCALING = "mean", "scale", "flag"
# In 32 bits, so that compiled code rounds as NumPy does.
FURTHEST = np.float32(6)  # standard deviations, at which an input is clipped
HALF, ONE, BEYOND_ANY_LOG = np.float32(0.5), np.float32(1), np.float32(1_000)


class Reader(Protocol):
    """A network and the earlier payments that it reads."""

    def log_odds(self, at: "pl.Series", features: "pl.DataFrame") -> np.ndarray:
        """Of the table's rows `at`, which have these `features`."""


@dataclass(frozen=True)
class Network:
    """A payment reads all its own features `columns`, but of an earlier payment only those
    numbered in `message_columns`.

    `windows` are lengths of time, longest first. `share` is the network's weight in the blend with
    XGBoost, to whose log-odds `shift` is added.
    """

    columns: list[str]
    message_columns: list[int]
    windows: list[float]
    weights: dict[str, np.ndarray]
    share: float = 0.5
    shift: float = 0

    @property
    def reach(self) -> float:
        """The age of the oldest payment that can move a score."""
        raise NotImplementedError

    @cached_property
    def shortest_window(self) -> float:
        return float(min(filter(None, self.windows)))

    def read(self, graph: "TemporalGraph", features: "pl.DataFrame", first: int = 0) -> Reader:
        """`graph` and `features` hold a table's rows from `first` on."""
        raise NotImplementedError

    def objective(self, *training: Any) -> "Objective":
        """For the training loop, given `fit_network`'s other arguments in their order."""
        raise NotImplementedError

    def refitting(self, settings: "TrainingSettings", steps: int) -> "TrainingSettings":
        """How to go on with the latest rows too, after `steps` of `settings` without them."""
        return replace(settings, most_steps=steps // 4)

    def with_weights(self, weights: dict[str, np.ndarray]) -> Self:
        return replace(self, weights=self.weights | weights)

    @property
    def settings(self) -> dict[str, Any]:
        """All but the weights, as JSON can hold it."""
        return {
            each.name: getattr(self, each.name) for each in fields(self) if each.name != "weights"
        }

    def inputs(self, features: np.ndarray) -> np.ndarray:
        """Standardised signed logs, then a flag for each value that is missing."""
        return _with_flags(features, *self.scaling)

    def message_inputs(self, features: np.ndarray) -> np.ndarray:
        """From the `message_columns` alone. The first, the amount, also gets a ramp per octile."""
        knots = self.weights["knots"]
        ramps = ramp(features[:, :1], knots[:-1], knots[1:])
        return np.concatenate([_with_flags(features, *self.message_scaling), ramps], 1)

    @cached_property
    def scaling(self) -> np.ndarray:
        return np.array([self.weights[name] for name in SCALING])

    @cached_property
    def message_scaling(self) -> np.ndarray:
        return self.scaling.take(self.message_columns, 1)

    def blend(self, log_odds: np.ndarray, xgboost_scores: np.ndarray) -> np.ndarray:
        """The probability of fraud: a weighted mean of the two models' log-odds."""
        chance = xgboost_scores.astype(float).clip(1e-12, 1 - 1e-7)
        mean = self.share * log_odds + (1 - self.share) * np.log(chance / (1 - chance))
        return (1 / (1 + np.exp(-(mean + self.shift).clip(-80, 80)))).astype(np.float32)


def _with_flags(
    features: np.ndarray, mean: np.ndarray, scale: np.ndarray, flag: np.ndarray
) -> np.ndarray:
    return np.concatenate([standardised(features, mean, scale), ~np.isfinite(features) * flag], 1)


# The rest take arrays or single values. They are also compiled into pyg/neighbourhoods.py, which
# must change for a change to reach it.
def standardised(values: Any, mean: Any, scale: Any) -> Any:
    """0 for a value that is missing."""
    logs = clipped(signed_log(values), -BEYOND_ANY_LOG, BEYOND_ANY_LOG)
    return clipped((logs - mean) * scale, -FURTHEST, FURTHEST) * np.isfinite(values)


def ramp(amount: Any, start: Any, stop: Any) -> Any:
    rise = clipped((amount - start) / (stop - start), np.float32(0), ONE) - HALF
    return rise * np.logical_not(np.isnan(amount))


def clipped(values: Any, low: Any, high: Any) -> Any:
    """Unlike `clip`, it leaves no NaN."""
    return np.fmin(np.fmax(values, low), high)


def scaled_age(age: Any, shortest: float) -> Any:
    """From -1 to about 1, and finest for ages from a hundredth of the `shortest` window up."""
    return np.log1p(age * (100 / shortest)) / 5 - 1


def signed_log(values: Any) -> Any:
    return np.copysign(np.log1p(abs(values)), values)
