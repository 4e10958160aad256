"""Choosing between the CPU and a GPU, for networks, trees and tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from fraudlab.errors import FraudlabError, first_line

if TYPE_CHECKING:
    import torch


def pick_device(device: str = "auto") -> str:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a torch device that exists here."""
    if device == "cpu":
        return device
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = device.partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise FraudlabError(f"There is no device called '{device}': use auto, cpu or cuda.")
    if int(index or 0) >= torch.cuda.device_count():
        raise FraudlabError(
            f"Device '{device}' was asked for, but PyTorch finds no such NVIDIA GPU here: "
            "use 'cpu' or 'auto' instead."
        )
    return device


def half_type(device: str) -> "torch.dtype":
    """bfloat16, except on cards before the A100, such as the T4, which only emulate it."""
    import torch

    native = device == "cpu" or torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.bfloat16 if native else torch.float16


def xgboost_device(device: str = "auto") -> str:
    """Where XGBoost runs: the chosen GPU, if this build of XGBoost has CUDA."""
    import xgboost

    device = pick_device(device)
    return device if xgboost.build_info()["USE_CUDA"] else "cpu"


@contextmanager
def explain_out_of_memory(advice: str) -> Iterator[None]:
    """Turn torch's or XGBoost's report of a full GPU into the setting that helps."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if not any(sign in str(error) for sign in ("out of memory", "cudaErrorMemoryAllocation")):
            raise
        raise FraudlabError(f"The GPU ran out of memory: {advice}, or use --device cpu.") from None


@dataclass(frozen=True)
class TableBackend:
    """`pandas` is the pandas or cuDF module; `engine` goes to Polars's `collect`."""

    pandas: Any
    engine: Literal["auto", "gpu"]
    description: str


@cache
def table_backend(device: str = "auto") -> TableBackend:
    """cuDF if it gives the CPU's answer on this machine, and otherwise the CPU with the reason."""
    import pandas

    if pick_device(device) == "cpu":
        return TableBackend(pandas, "auto", "pandas and Polars on the CPU (no GPU in use)")
    try:
        import cudf

        reason = None if _agrees_with_cpu(cudf) else "cuDF's result differs from the CPU's"
    except Exception as error:  # a driver mismatch surfaces as almost any exception
        reason = f"cuDF did not run: {first_line(error)}"
    if reason:
        return TableBackend(pandas, "auto", f"pandas and Polars on the CPU ({reason})")
    return TableBackend(cudf, "gpu", "cuDF on the GPU")


def _agrees_with_cpu(cudf: Any) -> bool:
    import polars as pl

    columns = {"key": ["a", "b", "a"], "value": [1, 2, 4]}
    query = pl.LazyFrame(columns).group_by("key").agg(pl.col("value").sum()).sort("key")
    on_cpu = query.collect()
    by_cudf = cudf.DataFrame(columns).groupby("key")["value"].sum().sort_index()
    return by_cudf.to_numpy().tolist() == on_cpu["value"].to_list() and on_cpu.equals(
        query.collect(engine=pl.GPUEngine(raise_on_fail=True))
    )


def describe_hardware(device: str = "auto") -> str:
    """One line on what a lesson or command is running on."""
    import torch

    device = pick_device(device)
    if device == "cpu":
        threads = torch.get_num_threads()
        return f"Running on the CPU with {threads} thread{'s' * (threads > 1)}."
    trees = "the CPU, as this XGBoost has no CUDA" if xgboost_device(device) == "cpu" else "it too"
    return f"Running on {torch.cuda.get_device_name(device)}; trees run on {trees}."
