"""One training step (sample, forward, backward, update) at batch 8192, fanout [5, 5], width 64.

Each library is timed on the graph of payments and on the graph of distinct pairs. The headline
sets the faster rival, on its faster graph, against this package on the graph that it trains on.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from benchmarks.link_graphs import link_task
from benchmarks.measure import hardware, isolated, peak_gb
from benchmarks.pyg_rival import PygRival
from fraudlab.hardware import pick_device
from fraudlab.models.links import start_training

WARM_UP = 10
ROUNDS = 3  # the sides take turns, so that a busy spell on the machine hits them all


def time_library(library: str, path: Path, device: str, steps: int) -> tuple[float, float, float]:
    """As `time_steps`, and then the peak gigabytes of the process that trained."""
    graph = torch.load(path, weights_only=False)  # written a moment ago by `run`
    if library == "dgl":
        from benchmarks.dgl_process import DglProcess  # needs uv, which a GPU host may lack

        with DglProcess() as rival:
            rival.load(graph)
            return *time_steps(rival.start, steps), peak_gb(rival.process.pid)
    torch.optim.Adam([torch.zeros(1)])  # loads modules off the clock, as DGL's process does
    start = {
        "fraudlab": lambda: start_training(graph, device=device),
        "pyg": lambda: PygRival(graph, device),
    }[library]
    return *time_steps(start, steps), peak_gb(os.getpid())


def time_steps(start: Callable[[], Any], steps: int) -> tuple[float, float]:
    """Seconds to set up and warm up, which includes any compiling, and median ms per step."""
    started = time.perf_counter()
    trainer = start()
    marks = []
    for _ in range(WARM_UP + steps):
        trainer.step().item()  # reading the loss waits for a GPU to finish
        marks.append(time.perf_counter())
    each = [later - earlier for earlier, later in pairwise(marks[WARM_UP - 1 :])]
    return marks[WARM_UP - 1] - started, 1000 * statistics.median(each)


def run(
    shape: str = "tabformer", rows: int = 0, device: str = "auto", steps: int = 40
) -> dict[str, Any]:
    device, task = pick_device(device), link_task(shape, rows)
    rivals = ["dgl", "pyg"] if device == "cpu" else ["pyg"]  # DGL's PyPI build has no CUDA
    sides = [("fraudlab", "pairs")] + [
        (name, form) for name in rivals for form in ("pairs", "payments")
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for form in ("pairs", "payments"):
            torch.save(getattr(task, form), Path(scratch) / form)
        rounds = [
            [
                isolated(time_library, name, Path(scratch) / form, device, steps)[0]
                for name, form in sides
            ]
            for _ in range(ROUNDS)
        ]
    results = {
        f"{name} on {form}": {
            "ms": round(statistics.median(ms for _, ms, _ in runs), 2),
            "setup_seconds": round(runs[0][0], 1),
            "peak_host_gb": max(peak for *_, peak in runs),
        }
        for (name, form), runs in zip(sides, zip(*rounds, strict=True), strict=True)
    }
    ours, *others = (result["ms"] for result in results.values())
    return {
        "value": round(min(others) / ours, 2),
        "unit": "times faster than the fastest rival",
        **results,
        "graph": task.describe(),
        "hardware": hardware(device),
    }
