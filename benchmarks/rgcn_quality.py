"""Each side's first arrival at one validation AUC, on new pairs.

Both train on merged pairs from the package's warm start, whose time counts for both. DGL gets the
best of three learning rates. The goal is just under the lower of the two sides' best AUCs. The
clocks cover set-up and training, and stop during validation. Cold starts show the warm one's gain.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from benchmarks.dgl_process import DglProcess
from benchmarks.link_graphs import LinkTask, link_task
from benchmarks.link_rival import TABLE_RATE
from benchmarks.measure import hardware
from fraudlab.models.links import LinkSettings, start_training
from fraudlab.models.rgcn import RGCN
from fraudlab.models.warm_start import warm_start

Point = dict[str, float]
Started = tuple[Callable[[], Any], Callable[[], Any]]  # a step, and the embeddings
RATES = 0.01, TABLE_RATE, 0.1
MARGIN = 0.003  # the curves flatten, so that the time to their very top is mostly luck


def learning_curve(
    task: LinkTask, start: Callable[[], Started], steps: int, goal: float = 1
) -> list[Point]:
    began = time.perf_counter()
    take_step, embed = start()
    curve, seconds, next_check = [], 0.0, 5
    for step in range(1, steps + 1):
        take_step()
        if step in (next_check, steps):
            seconds += time.perf_counter() - began
            point = {"steps": step, "seconds": seconds, **task.validation.embedding_auc(embed())}
            curve.append({name: round(value, 4) for name, value in point.items()})
            if point["new"] >= goal:
                break
            next_check, began = max(step + 5, round(step * 1.15)), time.perf_counter()
    print(curve[-1], flush=True)
    return curve


def run(shape: str = "tabformer", rows: int = 0, steps: int = 400) -> dict[str, Any]:
    task = link_task(shape, rows)
    torch.manual_seed(0)

    def ours(warm: bool = True) -> Started:
        trainer = start_training(task.pairs, LinkSettings(warm_start=warm), device="cpu")
        return trainer.step, lambda: trainer.model.embed(task.pairs)

    ours(warm=False)[0]()  # loads code off the clock, as DGL's process does

    def theirs(rate: float, warm: bool = True) -> Started:
        tables = None
        if warm:
            warm_start(model := RGCN(task.pairs.num_nodes), task.pairs)
            tables = {kind: model.table(kind) for kind in model.kinds}
        return rival.start(tables, rate).step, rival.embed

    def best(curves: list[list[Point]]) -> float:
        return max(point["new"] for curve in curves for point in curve)

    def arrival(*curves: list[Point]) -> Point | None:
        there = [point for curve in curves for point in curve if point["new"] >= goal]
        return min(there, key=lambda point: point["seconds"], default=None)

    with DglProcess() as rival:
        rival.load(task.pairs)
        dgl = [learning_curve(task, partial(theirs, rate), steps) for rate in RATES]
        own = learning_curve(task, ours, steps)
        goal = min(best(dgl), best([own])) - MARGIN
        cold = {"fraudlab": partial(ours, False), "dgl": partial(theirs, TABLE_RATE, False)}
        cold = {
            name: arrival(learning_curve(task, each, 3 * steps, goal))
            for name, each in cold.items()
        }
    warm = {"fraudlab": arrival(own), "dgl": arrival(*dgl)}
    return {
        "value": round(warm["dgl"]["seconds"] / warm["fraudlab"]["seconds"], 2),
        "unit": "times sooner than DGL at the same AUC",
        "goal": round(goal, 4),
        "best": {"fraudlab": best([own]), "dgl": best(dgl)},
        "warm": warm,
        "cold": cold,  # None where three times the steps were too few
        "gain_of_the_warm_start": {
            name: point and round(point["seconds"] / warm[name]["seconds"], 2)
            for name, point in cold.items()
        },
        "graph": task.describe(),
        "hardware": hardware(),
    }
