"""A Dask cluster on this machine, for lesson 15."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from distributed import LocalCluster

from fraudlab.hardware import xgboost_device


@contextmanager
def local_cluster(workers: int = 2, device: str = "auto") -> Iterator[str]:
    """A scheduler's address on this machine: a worker per GPU, or `workers` CPU processes."""
    with TemporaryDirectory() as scratch:
        # Whoever can reach a scheduler can run code on its workers, so stay on loopback.
        options: dict[str, Any] = {
            "host": "127.0.0.1",
            "dashboard_address": None,
            "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            "local_directory": scratch,
            "silence_logs": logging.CRITICAL,  # a heartbeat during shutdown logs a false error
        }
        if xgboost_device(device) == "cpu":
            cluster = LocalCluster(n_workers=workers, threads_per_worker=1, **options)
        else:
            from dask_cuda import LocalCUDACluster  # type: ignore[import-not-found]

            cluster = LocalCUDACluster(**options)
        with cluster:
            yield cluster.scheduler_address
