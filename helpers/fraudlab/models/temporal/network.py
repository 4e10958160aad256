"""A trained temporal network, which scores with NumPy alone: in batch, live and in Triton.

Scoring is in 64 bits, and messages lie on a grid on which their totals are exact. So a score
owes nothing to the rows that were scored with it, or to how long a total has been running.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from fraudlab.models.temporal.layers import LATEST, LAYERS, MESSAGE, NUMPY, Layers

GRID = 2**24  # a message then fits 32 bits, and a total of 500 million of them 64
FURTHEST = 6  # standard deviations, at which an input is clipped


@dataclass(frozen=True)
class TemporalNetwork:
    """It reads the features `columns`, and its messages only those numbered in `message_columns`.

    `windows` are lengths of time, longest first. `share` is its weight in the blend with XGBoost,
    to whose log-odds `shift` is added.
    """

    columns: list[str]
    message_columns: list[int]
    windows: list[float]
    weights: dict[str, np.ndarray]
    share: float = 0.5
    shift: float = 0

    @cached_property
    def layers(self) -> Layers:
        return Layers({name: each.astype(float) for name, each in self.weights.items()}, NUMPY)

    @property
    def settings(self) -> dict[str, Any]:
        """All but the weights, as JSON can hold it."""
        return {
            each.name: getattr(self, each.name) for each in fields(self) if each.name != "weights"
        }

    @property
    def reach(self) -> float:
        """The age of the oldest payment whose message can move a score."""
        return LAYERS * self.windows[0]

    @property
    def relation_width(self) -> int:
        """How many numbers `read_neighbours` gives for each relation."""
        return len(self.windows) * LAYERS * MESSAGE + LATEST * (MESSAGE + 1)

    @property
    def neighbours_width(self) -> int:
        relations = self.weights["read.0.weight"].shape[1] // (len(self.windows) * MESSAGE)
        return relations * self.relation_width

    def inputs(self, features: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        """Standardised signed logs, then a flag for each value that is missing."""
        mean, scale, flag = (self.weights[name][columns] for name in ("mean", "scale", "flag"))
        logs = signed_log(features)
        missing = ~np.isfinite(logs)
        standard = (np.where(missing, mean, logs) - mean) * scale
        return np.concatenate([standard.clip(-FURTHEST, FURTHEST), missing * flag], 1)

    def message_inputs(self, features: np.ndarray) -> np.ndarray:
        """From the `message_columns` alone. The first, the amount, also gets a ramp per octile."""
        knots = self.weights["knots"]
        ramps = ((features[:, :1] - knots[:-1]) / (knots[1:] - knots[:-1])).clip(0, 1) - 0.5
        inputs = self.inputs(features, self.message_columns)
        return np.concatenate([inputs, np.where(np.isnan(ramps), 0, ramps)], 1)

    def message(self, layer: int, state: np.ndarray) -> np.ndarray:
        return (self.layers.message(layer, state) * GRID).round() / GRID

    def run(self, features: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each payment's log-odds, and the messages [rows, LAYERS, MESSAGE] that it leaves."""
        rows, layers, features = len(features), self.layers, features.astype(float)
        totals, latest = self.parts(neighbours.astype(float))
        totals = np.log1p(totals).transpose(3, 0, 1, 2, 4).reshape(LAYERS, rows, -1)
        state, messages = layers.embed(self.message_inputs(features[:, self.message_columns])), []
        for layer in range(LAYERS):
            messages.append(self.message(layer, state))
            if layer < LAYERS - 1:
                state = layers.update(layer, state, totals[layer])
        exists = ~np.isnan(latest[..., -1])
        latest[..., -1] = scaled_age(latest[..., -1], self.windows)
        latest[~exists] = 0
        hidden = layers.readout(state, self.inputs(features), totals[-1], latest, exists)
        return layers.outputs(hidden)[:, 0], np.stack(messages, 1)

    def parts(self, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of what `read_neighbours` joined, with [rows, relations] in front of each."""
        each = neighbours.reshape(len(neighbours), -1, self.relation_width)
        totals, latest = each[..., : -LATEST * (MESSAGE + 1)], each[..., -LATEST * (MESSAGE + 1) :]
        return (
            totals.reshape(*each.shape[:2], len(self.windows), LAYERS, MESSAGE),
            latest.reshape(*each.shape[:2], LATEST, MESSAGE + 1),
        )

    def blend(self, log_odds: np.ndarray, xgboost_scores: np.ndarray) -> np.ndarray:
        """The probability of fraud: a weighted mean of the two models' log-odds."""
        chance = xgboost_scores.astype(float).clip(1e-12, 1 - 1e-7)
        mean = self.share * log_odds + (1 - self.share) * np.log(chance / (1 - chance))
        return (1 / (1 + np.exp(-(mean + self.shift).clip(-80, 80)))).astype(np.float32)


def read_neighbours(
    running: np.ndarray, times: np.ndarray, bounds: np.ndarray, now: Any
) -> np.ndarray:
    """All that a payment reads in one relation, [..., relation_width].

    `running` [entries + 1, LAYERS, MESSAGE] adds up the messages of entries made at `times`.
    Between two of `bounds` [..., windows + 1] lies a window. The result has the totals [windows,
    LAYERS, MESSAGE], then the latest messages with their ages [LATEST, MESSAGE + 1], or NaN.
    """
    ends, edges = running[bounds], latest_bounds(bounds)
    totals, steps = ends[..., 1:, :, :] - ends[..., :-1, :, :], running[edges, -1]
    latest = np.empty((*bounds.shape[:-1], LATEST, MESSAGE + 1))
    latest[..., :-1] = steps[..., 1:, :] - steps[..., :-1, :]
    latest[..., -1] = ages(times, edges, now)
    return np.concatenate([each.reshape(*bounds.shape[:-1], -1) for each in (totals, latest)], -1)


def latest_bounds(bounds: np.ndarray) -> np.ndarray:
    """Windows of one entry each, for the latest in the longest window. Spare ones are empty."""
    return np.maximum(
        bounds[..., -1:] - np.arange(LATEST, -1, -1, dtype=bounds.dtype), bounds[..., :1]
    )


def ages(times: np.ndarray, edges: np.ndarray, now: Any) -> np.ndarray:
    made = times[edges[..., 1:] - 1] if len(times) else np.nan
    return np.where(edges[..., 1:] > edges[..., :-1], abs(now - made), np.nan)


def scaled_age(age: np.ndarray, windows: list[float]) -> np.ndarray:
    """From -1 to about 1, and finest for ages from a hundredth of the shortest window up."""
    return np.log1p(age * (100 / min(filter(None, windows)))) / 5 - 1


def signed_log(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(abs(values)), values)
