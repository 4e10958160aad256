"""The GAT, HGT and GTAN beside XGBoost on the bank with devices, on one ladder for each seed.

`value` is the GAT's own mean average precision in 2019, not blended with XGBoost.
"""

import time
from functools import partial
from statistics import mean
from typing import Any

import numpy as np

from benchmarks.measure import hardware
from fraudlab.datasets import load_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.evaluation import average_precision
from fraudlab.models.gat import GAT
from fraudlab.pipeline import Settings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.split import split_by_time

MODELS = {"XGBoost": "history", "GAT": "gat", "HGT": partial(GAT, layer="hgt"), "GTAN": "gtan"}


def run(
    seeds: str = "0", data: str = "simulated", test_rows: int = 15_000, device: str = "cpu"
) -> dict[str, Any]:
    precision: dict[str, list[float]] = {}
    seconds = {}
    for seed in map(int, seeds.split(",")):
        table = simulate_activity(load_bank(data, seed=seed)).table
        split = split_by_time(
            table, -np.inf, "2018-07-01", "2019-01-01", seed=seed, tested_rows=test_rows
        )
        ladder = Ladder.of(table, split, Settings(model="history", seed=seed, device=device))
        for name, model in MODELS.items():
            started, fitted = time.process_time(), ladder.fit(model)
            seconds[name], scores = round(time.process_time() - started, 1), {name: fitted.test}
            if fitted.network:
                scores = {name: fitted.network_alone, f"{name}, blended": fitted.test}
            for each, score in scores.items():
                level = average_precision(
                    split.labels[split.test], score, split.weights[split.test]
                )
                precision.setdefault(each, []).append(round(level, 3))
    return {
        "value": round(mean(precision["GAT"]), 3),
        "unit": "average precision",
        "by_seed": precision,
        "cpu_seconds": seconds,
        "hardware": hardware(device),
    }
