"""Triton over HTTP and gRPC, beside the same three steps in process.

First one client at each batch size. Then several at once, half on each protocol, with every
answer compared with the offline score. The clients are threads that share the server's cores.
"""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import numpy as np

from benchmarks.measure import hardware
from fraudlab import pipeline
from fraudlab.datasets import simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.serving.triton.environment import set_up
from fraudlab.serving.triton.server import TOLERANCE, Server
from fraudlab.serving.triton.service import build_service, request_for
from fraudlab.serving.triton.steps import Request
from fraudlab_support.latency import time_requests

SIZES = (1, 16, 256, 4096)
CROWD_SIZES = (1, 16)  # concurrent clients take these in turn
HANDOVER, END, CUTS = "2019-01-01", "2019-02-01", 6


def run(
    rows: int = 300_000, clients: int = 8, seconds: float = 60.0, seconds_each: float = 2.0
) -> dict[str, Any]:
    set_up()
    table = simulate_bank(rows).table.before(END)
    model = pipeline.train(
        table.before(HANDOVER), pipeline.Settings(model="embeddings", device="cpu")
    )
    later = table.since(HANDOVER)
    expected = pipeline.score(model, later)["score"].to_numpy()
    service, payments = build_service(model, later, CUTS), request_for(model, later)
    started = time.perf_counter()
    with Server(service) as server:
        start_seconds = time.perf_counter() - started
        with server.client("http") as http, server.client("grpc") as grpc:
            by_size = {
                name: {
                    size: _rounded(asdict(time_requests(way.score, payments, size, seconds_each)))
                    for size in SIZES
                }
                for name, way in {"http": http, "grpc": grpc, "in_process": service}.items()
            }
        served = crowd(
            lambda n: server.client(("http", "grpc")[n % 2]), payments, expected, clients, seconds
        )
    local = crowd(lambda _: nullcontext(service), payments, expected, clients, seconds / 6)
    return {
        "value": served["lost"] + served["wrong"],
        "unit": f"requests lost or wrong, of {clients} clients in {seconds:g} s",
        "concurrent": {"triton": served, "in_process": local},
        "one_client": by_size,
        "start_seconds": round(start_seconds, 1),
        "trees": service.trees.num_boosted_rounds(),
        "features_sent": len(service.features),
        "hardware": hardware(),
    }


def crowd(
    connect: Callable, payments: Request, expected: np.ndarray, clients: int, seconds: float
) -> dict[str, float]:
    """Each client sends its next request as soon as it has an answer, and never tries twice."""

    def client(number: int) -> list[tuple[float, int, float]]:
        rng = np.random.default_rng(number)
        log: list[tuple[float, int, float]] = []
        with connect(number) as scorer:
            while not log or time.perf_counter() < started + seconds:
                rows = rng.integers(len(payments), size=CROWD_SIZES[len(log) % len(CROWD_SIZES)])
                request, sent = payments[rows], time.perf_counter()
                try:
                    scores = scorer.score(request)
                except FraudlabError:
                    scores = np.empty(0)
                wait, answered = time.perf_counter() - sent, len(scores) == len(rows)
                error = abs(scores - expected[rows]).max() if answered else 0
                log.append((wait, len(rows) * answered, error))
        return log

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        waits, scored, errors = np.concatenate(list(pool.map(client, range(clients)))).T
    p50, p99 = 1000 * np.percentile(waits, [50, 99])
    rate = scored.sum() / (time.perf_counter() - started)
    return {
        "requests": len(waits),
        "lost": int((scored == 0).sum()),
        "wrong": int((~(errors <= TOLERANCE)).sum()),
        "largest_difference": errors.max(),
        **_rounded({"p50_ms": p50, "p99_ms": p99, "rows_per_second": rate}),
    }


def _rounded(figures: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 2) for name, value in figures.items()}
