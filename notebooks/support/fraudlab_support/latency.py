"""Measuring a scorer as its callers feel it."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fraudlab.serving.triton.steps import Request


@dataclass(frozen=True)
class Timing:
    p50_ms: float
    p99_ms: float
    rows_per_second: float
    requests: int


def time_requests(score: Callable, payments: Request, size: int, seconds: float) -> Timing:
    """One client, which sends `size` payments, waits for the answer, and sends the next ones."""
    rng = np.random.default_rng(0)
    waits: list[float] = []
    batches = [payments[rng.integers(len(payments), size=size)] for _ in range(16)]
    score(batches[0])  # the first call of a size also connects and allocates
    stop = time.perf_counter() + seconds
    while (sent := time.perf_counter()) < stop or not waits:
        score(batches[len(waits) % len(batches)])
        waits.append(time.perf_counter() - sent)
    p50, p99 = (1000 * np.percentile(waits, [50, 99])).tolist()
    return Timing(p50, p99, size * len(waits) / sum(waits), len(waits))
