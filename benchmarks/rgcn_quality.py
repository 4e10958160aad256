"""Each side's first arrival at one validation AUC, on new pairs.

Both take plain means over merged pairs, from the package's warm start, whose time counts for both.
Each gets the best of three learning rates. The goal is just under the lower of the two sides' best
AUCs. The clocks cover set-up and training, and stop during validation. Cold starts show the warm
one's gain. `defaults` is the package as it comes, which weighs a pair by its payments.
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
from fraudlab.graphs import Edges, Graph
from fraudlab.models.links import LinkSettings, start_training
from fraudlab.models.rgcn import RGCN
from fraudlab.models.warm_start import warm_start

Point = dict[str, float]
Started = tuple[Callable[[], Any], Callable[[], Any]]  # a step, and the embeddings
DGL_RATES, OWN_RATES = (0.01, TABLE_RATE, 0.1), (0.07, 0.15, LinkSettings.table_rate)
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

    edges = {
        relation: Edges(each.source, each.target, torch.ones_like(each.weight))
        for relation, each in task.pairs.edges.items()
    }
    plain = Graph(task.pairs.num_nodes, edges)

    def ours(rate: float = OWN_RATES[-1], warm: bool = True, graph: Graph = plain) -> Started:
        settings = LinkSettings(warm_start=warm, table_rate=rate)
        trainer = start_training(graph, settings, device="cpu")
        return trainer.step, lambda: trainer.model.embed(graph)

    ours(warm=False)[0]()  # loads code off the clock, as DGL's process does

    def theirs(rate: float, warm: bool = True) -> Started:
        tables = None
        if warm:
            warm_start(model := RGCN(plain.num_nodes), plain)
            tables = {kind: model.table(kind) for kind in model.kinds}
        return rival.start(tables, rate).step, rival.embed

    def best(curves: list[list[Point]]) -> float:
        return max(point["new"] for curve in curves for point in curve)

    def arrival(*curves: list[Point]) -> Point | None:
        there = [point for curve in curves for point in curve if point["new"] >= goal]
        return min(there, key=lambda point: point["seconds"], default=None)

    with DglProcess() as rival:
        rival.load(plain)
        dgl = [learning_curve(task, partial(theirs, rate), steps) for rate in DGL_RATES]
        own = [learning_curve(task, partial(ours, rate), steps) for rate in OWN_RATES]
        goal = min(best(dgl), best(own)) - MARGIN
        defaults = arrival(learning_curve(task, partial(ours, graph=task.pairs), 3 * steps, goal))
        cold = {"fraudlab": partial(ours, warm=False), "dgl": partial(theirs, TABLE_RATE, False)}
        cold = {
            name: arrival(learning_curve(task, each, 3 * steps, goal))
            for name, each in cold.items()
        }
    warm = {"fraudlab": arrival(*own), "dgl": arrival(*dgl)}
    return {
        "value": round(warm["dgl"]["seconds"] / warm["fraudlab"]["seconds"], 2),
        "unit": "times sooner than DGL at the same AUC",
        "goal": round(goal, 4),
        "best": {"fraudlab": best(own), "dgl": best(dgl)},
        "warm": warm,
        "defaults": defaults,
        "cold": cold,  # None where three times the steps were too few
        "gain_of_the_warm_start": {
            name: point and round(point["seconds"] / warm[name]["seconds"], 2)
            for name, point in cold.items()
        },
        "graph": task.describe(),
        "hardware": hardware(),
    }
