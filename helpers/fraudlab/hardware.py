"""Choosing between the CPU and a GPU, for networks, trees and tables."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from fraudlab.errors import FraudlabError, first_line

if TYPE_CHECKING:
    import torch


def pick_device(device: str = "auto") -> str:
    """Turn "auto", "cpu", "cuda" or "cuda:N" into a torch device that exists here."""
    if device == "cpu":
        return device
    import torch

    if device == "auto":
        return "cuda" if torch.cuda.is_available() and not why_too_old("cuda") else "cpu"
    kind, _, index = device.partition(":")
    if kind != "cuda" or not (index or "0").isdigit():
        raise FraudlabError(f"There is no device called '{device}': use auto, cpu or cuda.")
    if int(index or 0) >= torch.cuda.device_count():
        raise FraudlabError(
            f"Device '{device}' was asked for, but PyTorch finds no such NVIDIA GPU here: "
            "use 'cpu' or 'auto' instead."
        )
    if reason := why_too_old(device):
        raise FraudlabError(f"Device '{device}' cannot be used, as {reason}: use 'cpu' or 'auto'.")
    return device


def why_too_old(device: str) -> str | None:
    """PyTorch calls such a card available, and fails at its first kernel."""
    import torch

    major, minor = torch.cuda.get_device_capability(device)
    built = [int(re.sub(r"\D", "", name)) for name in torch.cuda.get_arch_list()]  # sm_75 is 7.5
    if 10 * major + minor >= (least := min(built, default=0)):
        return None
    return f"this PyTorch needs compute capability {least / 10}, and the GPU has {major}.{minor}"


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
    """`pandas` is the pandas or cuDF module. Polars stays on the CPU, as its GPU engine has no
    `Categorical`, which our tables are made of.
    """

    pandas: Any
    description: str


@cache
def table_backend(device: str = "auto") -> TableBackend:
    """cuDF if it gives the CPU's answer on this machine, and otherwise the CPU with the reason."""
    import pandas

    if pick_device(device) == "cpu":
        return TableBackend(pandas, "pandas and Polars on the CPU (no GPU in use)")
    try:
        import cudf

        columns = {"key": ["a", "b", "a"], "value": [1, 2, 4]}
        on_gpu, on_cpu = (
            each.DataFrame(columns).groupby("key")["value"].sum().sort_index().to_numpy().tolist()
            for each in (cudf, pandas)
        )
        reason = None if on_gpu == on_cpu else "cuDF's result differs from the CPU's"
    except Exception as error:  # a driver mismatch surfaces as almost any exception
        reason = f"cuDF did not run: {first_line(error)}"
    if reason:
        return TableBackend(pandas, f"pandas and Polars on the CPU ({reason})")
    return TableBackend(cudf, "cuDF on the GPU, and Polars on the CPU")


def describe_hardware(device: str = "auto") -> str:
    """One line on what a lesson or command is running on."""
    import torch

    device = pick_device(device)
    if device == "cpu":
        threads = torch.get_num_threads()
        return f"Running on the CPU with {threads} thread{'s' * (threads > 1)}."
    trees = "the CPU, as this XGBoost has no CUDA" if xgboost_device(device) == "cpu" else "it too"
    return f"Running on {torch.cuda.get_device_name(device)}; trees run on {trees}."


def suits_numba(tensor: "torch.Tensor") -> bool:
    """Whether a compiled loop may stand in for torch's operations on it."""
    import torch

    return tensor.is_cpu and not torch.compiler.is_compiling()
