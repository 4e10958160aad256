"""What `tolokers` and `amlsim` share: each feature set on each split, and a choice among them."""

import time
from typing import Any

import numpy as np

from benchmarks.measure import hardware
from fraudlab_support.node_classification import Metric, NodeTask


def over_splits(task: NodeTask, metric: Metric, seed: int, learning_rate: float) -> dict[str, Any]:
    """`value` is the mean test result of the feature set that validates best in each split."""
    started = time.process_time()
    ladders = [
        task.results(split, metric, seed, learning_rate=learning_rate)
        for split in range(len(task.splits))
    ]
    chosen = [ladder.sort("validation").row(-1, named=True) for ladder in ladders]
    best = np.array([row["test"] for row in chosen])
    tested = np.array([ladder["test"] for ladder in ladders])
    return {
        "value": best.mean(),
        "standard_deviation": best.std(ddof=1),
        "own_features": tested[:, 0].mean(),
        "least_gain_over_own_features": (best - tested[:, 0]).min(),
        "feature_sets": dict(zip(ladders[0]["feature_set"], tested.mean(0), strict=True)),
        "chosen": [row["feature_set"] for row in chosen],
        "cpu_seconds": round(time.process_time() - started, 1),
        "hardware": hardware(),
    }
