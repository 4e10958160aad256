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
FURTHEST = 6  # standard deviations, at which an input is clipped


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
        return _standardised(features, *(self.weights[name] for name in SCALING))

    def message_inputs(self, features: np.ndarray) -> np.ndarray:
        """From the `message_columns` alone. The first, the amount, also gets a ramp per octile."""
        starts, lengths, *scaling = self._message_scaling
        ramps = _clipped((features[:, :1] - starts) / lengths, 0, 1) - 0.5
        inputs = _standardised(features, *scaling)
        return np.concatenate([inputs, np.where(np.isnan(ramps), 0, ramps)], 1)

    @cached_property
    def _message_scaling(self) -> list[np.ndarray]:
        knots = self.weights["knots"]
        scaling = (self.weights[name][self.message_columns] for name in SCALING)
        return [knots[:-1], np.diff(knots), *scaling]

    def blend(self, log_odds: np.ndarray, xgboost_scores: np.ndarray) -> np.ndarray:
        """The probability of fraud: a weighted mean of the two models' log-odds."""
        chance = xgboost_scores.astype(float).clip(1e-12, 1 - 1e-7)
        mean = self.share * log_odds + (1 - self.share) * np.log(chance / (1 - chance))
        return (1 / (1 + np.exp(-(mean + self.shift).clip(-80, 80)))).astype(np.float32)


def _standardised(
    features: np.ndarray, mean: np.ndarray, scale: np.ndarray, flag: np.ndarray
) -> np.ndarray:
    logs = signed_log(features)
    missing = ~np.isfinite(logs)
    standard = (np.where(missing, mean, logs) - mean) * scale
    return np.concatenate([_clipped(standard, -FURTHEST, FURTHEST), missing * flag], 1)


def _clipped(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """`clip` takes longer to check its arguments than this takes for one payment."""
    return np.minimum(np.maximum(values, low), high)


def scaled_age(age: np.ndarray, windows: list[float]) -> np.ndarray:
    """From -1 to about 1, and finest for ages from a hundredth of the shortest window up."""
    return np.log1p(age * (100 / min(filter(None, windows)))) / 5 - 1


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(abs(values)), values)
