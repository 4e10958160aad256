"""Ways to compute the R-GCN's step, one change at a time. Lesson 05 plots the recorded results."""

import json
import os
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import torch

import fraudlab_support
from benchmarks.measure import hardware, isolated
from fraudlab.errors import first_line
from fraudlab.files import written_whole
from fraudlab.graphs import Graph
from fraudlab.hardware import half_type
from fraudlab.models.links import LinkSettings, start_training
from fraudlab_support.fused import can_fuse, start_fused

RECORDED = Path(fraudlab_support.__file__).with_name("training_variants.json")
STEPS, WARM_UP = 60, 5  # the warm-up is among the steps, and its time counts as set-up
CPU_DEFAULT = "CPU, default"


class Validation(Protocol):
    def embedding_auc(self, embeddings: dict[str, torch.Tensor]) -> dict[str, float]: ...


@dataclass(frozen=True)
class Variant:
    """`parent` names the variant from which this differs by one change."""

    device: str
    parent: str | None = None
    merged: bool = True
    deduplicate: bool | None = True  # None leaves it to the fused kernels
    tf32: bool = False
    graph_memory: str = "device"
    half_precision: bool = False
    compiled: bool = False
    cuda_graph: bool = False


def variants(device: str) -> dict[str, Variant]:
    """The CPU's variants, then the GPU's if `device` is one."""
    found = {CPU_DEFAULT: Variant("cpu")}

    def add(name: str, parent: str, **change: Any) -> None:
        found[name] = replace(found[parent], parent=parent, **change)

    add("CPU, edge per payment", CPU_DEFAULT, merged=False)
    add("CPU, fixed shapes", CPU_DEFAULT, deduplicate=False)
    add("CPU, bf16", CPU_DEFAULT, half_precision=True)
    add("CPU, compiled", CPU_DEFAULT, compiled=True)
    if device != "cpu":
        add("GPU, graph on the device", CPU_DEFAULT, device=device)
        add("GPU, pinned (UVA)", "GPU, graph on the device", graph_memory="pinned")
        add("GPU, copied per batch", "GPU, graph on the device", graph_memory="host")
        add("GPU, edge per payment", "GPU, graph on the device", merged=False)
        add("GPU, fixed shapes", "GPU, graph on the device", deduplicate=False)
        add("GPU, CUDA graph", "GPU, fixed shapes", cuda_graph=True)
        add("GPU, CUDA graph, pinned", "GPU, CUDA graph", graph_memory="pinned")
        last = "GPU, fixed shapes"
        if torch.cuda.get_device_capability(device) >= (8, 0):  # older cards have no TF32
            add("GPU, TF32", last, tf32=True)
            last = "GPU, TF32"
        half = "GPU, bf16" if half_type(device) == torch.bfloat16 else "GPU, float16"
        add(half, last, half_precision=True)
        add("GPU, compiled", half, compiled=True)
        add("GPU, compiled, CUDA graph", "GPU, compiled", cuda_graph=True)
        add("GPU, fused kernels", "GPU, graph on the device", deduplicate=None)
        add("GPU, fused kernels, pinned", "GPU, fused kernels", graph_memory="pinned")
    return found


def run(shape: str = "tabformer", rows: int = 0, record: int = 0) -> dict[str, Any]:
    """The CPU's variants. `value` is the fastest one's speed-up over the default, on merged pairs.

    The benchmark `gpu` times a GPU's.
    """
    from benchmarks.link_graphs import link_task  # needs Polars, which `gpu` does without

    every, task, results = variants("cpu"), link_task(shape, rows), []
    with tempfile.TemporaryDirectory() as folder:
        # Files, because tensors sent to a process go through shared memory, which may be tiny.
        paths = {True: Path(folder, "pairs.pt"), False: Path(folder, "payments.pt")}
        torch.save((task.pairs, task.validation), paths[True])
        torch.save((task.payments, task.validation), paths[False])
        for name, variant in every.items():
            try:
                result, host_gb = isolated(_measure_saved, variant, paths[variant.merged])
                result["host_peak_gb"] = host_gb
            except RuntimeError as error:  # no compiler: the rest still count
                if name == CPU_DEFAULT:
                    raise
                result = {"failed": first_line(error)}
            results.append({"name": name, "parent": variant.parent, **result})
            print(json.dumps(results[-1]), flush=True)
    # An edge per payment is another task, with the answers in sight, so it cannot be the winner.
    rivals = [r for r in results if "failed" not in r and every[r["name"]].merged]
    fastest = min(rivals, key=lambda r: r["step_ms"])
    size = f" --rows {rows}" if rows else ""
    entry = {
        "value": round(results[0]["step_ms"] / fastest["step_ms"], 2),
        "fastest": fastest["name"],
        "hardware": hardware(),
        "gpu": False,
        "command": f"python -m benchmarks training_variants --shape {shape}{size} "
        f"--record {record}",
        "torch": torch.__version__,
        "shape": shape,
        "rows": rows,
        "graph": task.describe(),
        "steps": STEPS,
        "variants": results,
    }
    if record:
        record_entry(entry, RECORDED)
    return entry


def record_entry(entry: dict[str, Any], path: Path) -> None:
    """Replace the entry for the same hardware and graph, or add one."""
    earlier = json.loads(path.read_text(encoding="utf-8")) if path.exists() else []
    entries = {(e["hardware"], e["shape"], e["rows"]): e for e in [*earlier, entry]}
    with written_whole(path) as draft:
        draft.write_text(json.dumps(list(entries.values()), indent=2) + "\n", encoding="utf-8")


def measure(
    variant: Variant, graph: Graph, validation: Validation, steps: int = STEPS
) -> dict[str, Any]:
    """Train for `steps` updates in all, timing each one after the warm-up."""
    on_gpu = variant.device != "cpu"

    def clock() -> float:
        if on_gpu:
            torch.cuda.synchronize(variant.device)
        return time.perf_counter()

    settings = LinkSettings(
        warm_start=False,  # whose head start would hide a variant that learns less
        graph_memory=variant.graph_memory,
        half_precision=variant.half_precision,
        compiled=variant.compiled,
        cuda_graph=variant.cuda_graph,
    )
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if variant.tf32 else "highest")
    try:
        began = clock()
        if variant.deduplicate is None and can_fuse(variant.device, settings):
            trainer = start_fused(graph, settings, 0, variant.device)
        else:
            trainer = start_training(graph, settings, 0, variant.device, variant.deduplicate)
        for _ in range(WARM_UP):
            trainer.step()
        setup, seconds = clock() - began, []
        for _ in range(WARM_UP, steps):
            began = clock()
            trainer.step()
            seconds.append(clock() - began)
    finally:
        torch.set_float32_matmul_precision(precision)
    peak = round(torch.cuda.max_memory_allocated(variant.device) / 1e9, 2) if on_gpu else None
    auc = validation.embedding_auc(trainer.model.embed(graph))
    return {
        "step_ms": round(1000 * statistics.median(seconds), 3),
        "setup_s": round(setup, 2),
        "auc_new": round(auc["new"], 4),
        "auc_repeated": round(auc["repeated"], 4),
        "gpu_peak_gb": peak,
    }


def _measure_saved(variant: Variant, path: Path) -> dict[str, Any]:
    # An empty cache, so that a second run reports the same compile time as the first.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp(dir=path.parent)
    return measure(variant, *torch.load(path, weights_only=False))
