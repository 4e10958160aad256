"""The networks' GPU tests, the R-GCN's step against PyG's, the temporal network's against the
CPU's, and lesson 05's variants.

The timings need only torch, PyG, NumPy and this source tree. The tests need pytest too.
"""

import gc
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from benchmarks.drawn_graphs import RELATION, LaterPairs, drawn_task, edge_per_payment
from benchmarks.drawn_payments import temporal_step_ms
from benchmarks.measure import hardware
from benchmarks.pyg_rival import PygBipartiteRival, PygRival
from benchmarks.training_variants import RECORDED, STEPS, Variant, measure, record_entry, variants
from fraudlab.errors import FraudlabError, first_line
from fraudlab.graphs import Graph
from fraudlab.hardware import pick_device
from fraudlab.models.links import LinkSettings, start_training
from fraudlab_support.fused import can_fuse, start_fused

ROOT = Path(__file__).parents[1]
TESTS = ["tests/test_gpu.py", "tests/test_gpu_tables.py"]
TESTS += ["tests/test_temporal.py"] if all(map(find_spec, ["polars", "numba", "scipy"])) else []
WARM_UP, ROUNDS, STEPS_A_ROUND = 10, 5, 78  # 400 steps in all, as the default takes on the bank
FUSED = "fraudlab, fused"


def run(device: str = "auto", tests: int = 1, record: int = 1) -> dict[str, Any]:
    """`value` is the fused step's speed-up over the fastest PyG, on the bank's shape."""
    began, device = time.perf_counter(), pick_device(device)
    if device == "cpu":
        raise FraudlabError("This needs an NVIDIA GPU. On a CPU, run rgcn_step instead.")
    tested = _run_tests() if tests else "not run"
    graph, later = drawn_task("tabformer")
    usual = race(graph, later, device)
    entry = {
        "value": usual["times_faster"],
        "unit": "times faster than the fastest PyG",
        "hardware": hardware(device),
        "gpu": True,
        "command": "python -m benchmarks gpu",
        "torch": torch.__version__,
        "tests": tested,
        "shape": "tabformer",
        "rows": 0,
        "graph": graph.num_nodes | {"pairs": len(graph.edges[RELATION])},
        "against_pyg": {"tabformer": usual, "wide": race(*drawn_task("wide"), device)},
        "temporal_step_ms": {each: temporal_step_ms(each) for each in (device, "cpu")},
        "steps": STEPS,
        "variants": [
            {"name": name, "parent": variant.parent, **_measure(variant, graph, later)}
            for name, variant in variants(device).items()
            if variant.device != "cpu"
        ],
        "seconds": round(time.perf_counter() - began),
    }
    if record:
        record_entry(entry, RECORDED)
    return entry


def race(graph: Graph, later: LaterPairs, device: str) -> dict[str, Any]:
    """The sides take turns at training. Each waits for the GPU only at the end of a turn."""

    def ours(start: Callable[..., Any] = start_training, **changes: bool) -> Callable[[], Any]:
        settings = LinkSettings(warm_start=False, **changes)  # PyG has no warm start
        return partial(start, graph, settings, device=device)

    could_fuse = can_fuse(device, LinkSettings())
    starts: dict[str, Callable[[], Any]] = {
        FUSED: ours(start_fused if could_fuse else start_training),
        "fraudlab, CUDA graph": ours(cuda_graph=True),
        "fraudlab, eager": ours(),
        "PyG, RGCNConv": partial(PygRival, graph, device),
        "PyG, GraphConv": partial(PygBipartiteRival, graph, device, deduplicate=True),
        "PyG, GraphConv, fixed shapes": partial(PygBipartiteRival, graph, device, False),
    }
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")  # the kernels use TF32, so every side may
    torch.optim.Adam([torch.zeros(1, device=device)])  # loads modules off the clock
    trainers, sides = {}, {}
    for name, start in starts.items():
        began = time.perf_counter()
        trainers[name] = start()
        _step_ms(trainers[name], WARM_UP)
        sides[name] = {"setup_s": round(time.perf_counter() - began, 1)}
    rounds = [[_step_ms(own, STEPS_A_ROUND) for own in trainers.values()] for _ in range(ROUNDS)]
    for (name, own), times in zip(trainers.items(), zip(*rounds, strict=True), strict=True):
        auc = later.embedding_auc(getattr(own, "model", own).embed(graph))
        sides[name] |= {
            "step_ms": round(statistics.median(times), 3),
            "range_ms": [round(min(times), 3), round(max(times), 3)],
            **{f"auc_{group}": round(value, 4) for group, value in auc.items()},
        }
        print(name, json.dumps(sides[name]), flush=True)
    rivals = [name for name in sides if name.startswith("PyG")]
    for name in rivals:  # how much of a rival's step is our sampler's, and not PyG's
        trainers[name].sample = cache(trainers[name].sample)
        sides[name]["without_sampling_ms"] = round(_step_ms(trainers[name], STEPS_A_ROUND), 3)
    torch.set_float32_matmul_precision(precision)
    speed_up = round(min(sides[name]["step_ms"] for name in rivals) / sides[FUSED]["step_ms"], 1)
    return {"times_faster": speed_up, "could_fuse": could_fuse, **sides}


def _step_ms(trainer: Any, steps: int) -> float:
    began = time.perf_counter()
    for _ in range(steps):
        loss = trainer.step()
    loss.item()  # waits for the GPU
    return 1000 * (time.perf_counter() - began) / steps


def _measure(variant: Variant, graph: Graph, later: LaterPairs) -> dict[str, Any]:
    gc.collect()  # earlier trainers would count towards the peak memory
    torch.cuda.reset_peak_memory_stats(variant.device)
    try:
        return measure(variant, graph if variant.merged else edge_per_payment(graph), later)
    except RuntimeError as error:  # no compiler, or a full GPU: the rest still count
        return {"failed": first_line(error)}


def _run_tests() -> str:
    """pytest's last line. The suite's conftest is left out, as it imports the whole package."""
    if not find_spec("pytest"):
        return "not run: pytest is not installed"
    options = ["-q", "--noconftest", "-o", "pythonpath=. helpers notebooks/support", *TESTS]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=ROOT, stdout=subprocess.PIPE, text=True
    )
    print(done.stdout, flush=True)
    if done.returncode:
        raise FraudlabError("A GPU test failed, as shown above. `--tests 0` times without them.")
    return done.stdout.splitlines()[-1]
