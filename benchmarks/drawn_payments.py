"""The temporal network's training step on payments that are drawn with NumPy, and no table."""

import statistics
import time
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fraudlab.models.temporal.layers import random_weights
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.models.training import Examples, TrainingSettings, checkpoints

COLUMNS, SPOKEN = 92, 22  # about the bank's
WINDOWS = [365.0, 30.0, 7.0, 1.0]  # days


@dataclass(frozen=True)
class DrawnGraph:
    """As much of a `TemporalGraph` as training reads."""

    clock: np.ndarray
    row: np.ndarray
    opens: np.ndarray
    bounds: np.ndarray

    def stretches(self, size: int) -> list[np.ndarray]:
        return np.array_split(np.arange(len(self.clock)), max(1, len(self.clock) // size))


class DrawnExamples(Examples):
    def matrix(self, rows: np.ndarray, columns: list[str]) -> np.ndarray:
        return self.features[rows]


def draw_payments(rows: int) -> tuple[TemporalNetwork, Examples]:
    """Three years of cards and merchants. Fraud is in the tail of the first column."""
    rng = np.random.default_rng(0)
    clock = np.sort(rng.uniform(0, 1_095, rows))
    cards, merchants = rng.integers(rows // 150, size=rows), rows // 60 * rng.random(rows) ** 4
    entities = np.stack([cards, rows + merchants.astype(int)], 1) * rows
    stamps = np.sort(entities + np.arange(rows)[:, None], axis=None)
    horizons = clock.searchsorted(clock[:, None] - [*WINDOWS, 0])
    bounds = stamps.searchsorted(entities[:, :, None] + horizons[:, None]).astype(np.int32)
    graph = DrawnGraph(clock, stamps % rows, np.diff(stamps // rows, prepend=-1) > 0, bounds)
    features = rng.standard_normal((rows, COLUMNS), np.float32)
    weights = random_weights(2 * COLUMNS, 2 * SPOKEN, 2, len(WINDOWS), seed=0)
    scales = {"mean": np.zeros(COLUMNS), "scale": np.ones(COLUMNS), "flag": np.zeros(COLUMNS)}
    weights |= scales | {"knots": np.zeros(1)}
    network = TemporalNetwork(
        [*map(str, range(COLUMNS))],
        [*range(SPOKEN)],
        WINDOWS,
        {name: each.astype(np.float32) for name, each in weights.items()},
    )
    return network, DrawnExamples(graph, features, (features[:, 0] > 2.5).astype(np.float32))


def temporal_step_ms(device: str, rows: int = 300_000, steps: int = 60) -> float:
    """The median, with the default settings. Each step waits for the GPU, to read its scores."""
    network, examples = draw_payments(rows)
    settings = TrainingSettings(most_steps=steps, check_every=1)
    objective = network.objective(examples, None, settings, 0, device)
    marks = [time.perf_counter() for _ in checkpoints(objective, settings)]
    return round(1e3 * statistics.median(end - start for start, end in pairwise(marks)), 2)
