"""What `tolokers` and `amlsim` share: every rung on every split, and a choice on validation."""

import time
from typing import Any

import numpy as np

from benchmarks.measure import hardware
from fraudlab_support.node_classification import Metric, NodeTask


def over_splits(task: NodeTask, metric: Metric, seed: int, learning_rate: float) -> dict[str, Any]:
    """`value` is the mean test result of the rung that each split's validation nodes prefer."""
    started = time.process_time()
    ladders = [
        task.climb(split, metric, seed, learning_rate=learning_rate)
        for split in range(len(task.splits))
    ]
    chosen = [ladder.sort("validation").row(-1, named=True) for ladder in ladders]
    best = np.array([row["test"] for row in chosen])
    rungs = np.array([ladder["test"] for ladder in ladders])
    return {
        "value": best.mean(),
        "standard_deviation": best.std(ddof=1),
        "own_features": rungs[:, 0].mean(),
        "least_gain_over_own_features": (best - rungs[:, 0]).min(),
        "rungs": dict(zip(ladders[0]["rung"], rungs.mean(0), strict=True)),
        "chosen": [row["rung"] for row in chosen],
        "cpu_seconds": round(time.process_time() - started, 1),
        "hardware": hardware(),
    }
