"""What every benchmark needs: a fresh process per side, its peak memory, and the hardware."""

import os
import platform
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil


def isolated[Result](function: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    """Call a module-level function in a new process. Returns its result and peak gigabytes."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, function, *arguments).result()


def _measured[Result](function: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    return function(*arguments), peak_gb(os.getpid())


def peak_gb(pid: int) -> float:
    """Linux only: the portable getrusage would report the parent's peak if that was higher."""
    kilobytes = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return round(int(kilobytes) * 1024 / 1e9, 2)


def hardware(device: str = "cpu") -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{names[0] if names else platform.machine()}, {psutil.cpu_count()} cores"
    if device == "cpu":
        return cpu
    import torch

    return f"{torch.cuda.get_device_name(device)} ({cpu})"
