"""How long a PyG GINe takes to reach its best validation score, over our time to reach the same.

On AMLGentex's unseen banks, earlier days only, with the same inputs and threads. Each side tries
three settings for `tuning` seconds each, and keeps the one that validates best. The clock covers
features, graph and training, and stops for validation, which costs the GINe far more.
A run is cut at the first check after `longest` seconds.
"""

import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cache, partial
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.amlgentex import Banks, read_transfers, unseen_banks, windows_of
from benchmarks.gine_rival import Gine, GineSettings, Snapshots, train_gine
from benchmarks.measure import hardware
from fraudlab.evaluation import average_precision
from fraudlab.features.temporal_graph import TemporalGraph
from fraudlab.models.temporal.messages import Messages
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.models.temporal.untrained import untrained_temporal
from fraudlab.models.training import Examples, TrainingSettings, as_arrays, checkpoints

Scorer = Callable[[int], np.ndarray]  # a network's log-odds for validation (1) or test (2)
Steps = Iterator[Callable[[], Scorer]]
GROWTH, PATIENCE = 1.25, 4  # a check whenever the time has grown by this; checks since the best
FIRST_CHECK = 8  # seconds
NEAR = 0.97  # of the GINe's best, which may be a late and lucky point on a plateau
GINE = [GineSettings(1, 20, 6), GineSettings(1, 180, 2), GineSettings(3, 60, 3)]
OURS = [
    TrainingSettings(check_every=5, rows=rows, legitimate=rows // 4)
    for rows in (7_000, 14_000, 28_000)
]


class Check(NamedTuple):
    seconds: float
    level: float
    score: Scorer


def run(
    transfers: str = "", seeds: int = 3, tuning: int = 20, longest: int = 550
) -> dict[str, Any]:
    banks = unseen_banks(read_transfers(transfers))
    follow, chosen = partial(_follow, banks[1].labels), []
    for side, choices in (_gine, GINE), (_ours, OURS):
        levels = [follow(side(banks, each, 0), tuning, tuning)[-1].level for each in choices]
        chosen.append(choices[np.argmax(levels)])
        print(chosen[-1], np.round(levels, 3), flush=True)
    runs = []
    for seed in range(seeds):
        sides = {
            "gine": follow(_gine(banks, chosen[0], seed), FIRST_CHECK, longest),
            "our": follow(_ours(banks, chosen[1], seed), FIRST_CHECK, longest),
        }
        target = max(check.level for check in sides["gine"])
        runs.append({"target": target})
        for name, checks in sides.items():
            best = max(checks, key=lambda check: check.level)
            runs[-1][f"{name}_test"] = average_precision(banks[2].labels, best.score(2))
            for goal, level in {"seconds": target, "seconds_to_near": NEAR * target}.items():
                arrivals = [check.seconds for check in checks if check.level >= level]
                runs[-1][f"{name}_{goal}"] = min(arrivals, default=np.inf)
        print(runs[-1], flush=True)
    means = {name: round(mean(run[name] for run in runs), 3) for name in runs[0]}
    return {
        "value": round(means["gine_seconds"] / means["our_seconds"], 1),
        "unit": "times faster",
        "to_near": round(means["gine_seconds_to_near"] / means["our_seconds_to_near"], 1),
        **means,
        "hardware": hardware(),
    }


def _follow(labels: np.ndarray, steps: Steps, first: float, last: float) -> list[Check]:
    """Checks from `first` seconds on, until `last`, the last step, or a run with no new best."""
    checks, spent, started = [], 0.0, time.perf_counter()

    def check(score: Scorer) -> None:
        checks.append(Check(spent, average_precision(labels, score(1)), score))
        print(f"  {spent:.0f} s: {checks[-1].level:.3f}", flush=True)

    for freeze in steps:
        spent += time.perf_counter() - started
        if spent >= first:
            check(freeze())
            first = spent * GROWTH
            if spent >= last or max(checks, key=lambda each: each.level) not in checks[-PATIENCE:]:
                return checks
        started = time.perf_counter()
    check(freeze())
    return checks


def _start(banks: list[Banks], seed: int) -> tuple[dict[str, float], pl.DataFrame, TemporalNetwork]:
    """Both sides compute these features, and scale them alike."""
    history, windows = windows_of(banks[0])
    features, mapping = banks[0].features(history), banks[0].table.mapping
    return history, features, untrained_temporal(features, banks[0].labels, mapping, windows, seed)


def _gine(banks: list[Banks], settings: GineSettings, seed: int) -> Steps:
    history, features, scaling = _start(banks, seed)

    @cache
    def snapshots(part: int) -> Snapshots:
        rows = banks[part].features(history) if part else features
        return Snapshots(banks[part], rows.to_numpy(order="c"), scaling, settings)

    def freeze(network: Gine) -> Scorer:
        kept = deepcopy(network)
        return lambda part: snapshots(part).log_odds(kept)

    for network in train_gine(snapshots(0), seed):
        yield partial(freeze, network)


def _ours(banks: list[Banks], settings: TrainingSettings, seed: int) -> Steps:
    history, features, start = _start(banks, seed)
    fitting = Examples(TemporalGraph.of(banks[0].table, start.windows), features, banks[0].labels)
    examples = cache(lambda part: banks[part].examples(history, start.windows))

    def score(network: TemporalNetwork, part: int) -> np.ndarray:
        rows = examples(part).features
        messages = Messages.of(network, examples(part).graph, rows)
        return messages.log_odds(pl.int_range(len(rows), eager=True), rows)

    for _, weights in checkpoints(start.objective(fitting, None, settings, seed, "cpu"), settings):
        yield partial(partial, score, start.with_weights(as_arrays(weights)))
