"""The trees of `xgboost.py`, fitted by the workers of a Dask cluster.

The scheduler and its workers need this package installed. The GPU branches have not been run.
While a fit lasts, XGBoost's workers listen for each other on every interface, which it has no
setting to prevent. The scheduler, the Dask workers and the tracker keep to their own address.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread
from typing import Any

import numpy as np
import xgboost
from distributed import Client, MultiLock, Scheduler, get_worker
from distributed.comm import get_address_host

from fraudlab.errors import FraudlabError, first_line
from fraudlab.hardware import explain_out_of_memory, xgboost_device
from fraudlab.models.xgboost import Labelled, fit_xgboost

log = logging.getLogger(__name__)

GPU_SHARE = 0.4  # the rest is for XGBoost's binned copy, gradients and validation rows
WAIT_SECONDS = 3


def fit_xgboost_on_dask(
    scheduler: str,
    training: Labelled,
    validation: Labelled | None = None,
    rounds: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> xgboost.Booster:
    """`fit_xgboost`, with the rows dealt out to the workers. `device` is a device of theirs."""
    with connect(scheduler) as client, explain_out_of_memory("add workers to the cluster"):
        # XGBoost cannot take a worker that has no rows.
        fewest = min(len(rows[1]) for rows in (training, validation) if rows)
        workers = sorted(client.nthreads())[: max(fewest, 1)]
        memory = client.run(_gpu_memory, device, workers=workers).values()
        if all(memory):
            most = len(workers) * rows_that_fit(min(memory), training[0].width)
            training = cap_rows(training, most, seed)
        settings = rounds, seed, "cuda" if all(memory) else "cpu"
        shares = {}
        for place, worker in enumerate(workers):
            share = [_deal(rows, place, len(workers)) for rows in (training, validation)]
            [shares[worker]] = client.scatter([share], workers=[worker], hash=False)
        with MultiLock(workers, client):  # two fits would each wait for a worker of the other's
            tracker = client.run_on_scheduler(_start_tracker, len(workers))
            fits = [
                client.submit(_fit, share, tracker, *settings, workers=[worker])
                for worker, share in shares.items()
            ]
            return client.gather(fits)[0]


def check_scheduler(address: str) -> int:
    """The number of workers there. Raises within seconds if there is no scheduler or no worker."""
    with connect(address) as client:
        return len(client.nthreads())


def rows_that_fit(gpu_bytes: int, columns: int) -> int:
    """How many rows of 32-bit features take 40% of one GPU's memory."""
    return int(GPU_SHARE * gpu_bytes) // (4 * columns)


def cap_rows(rows: Labelled, most: int, seed: int = 0) -> Labelled:
    """At most `most` rows: every fraud, and legitimate ones weighted to stand for the rest."""
    features, labels, weights = rows
    if len(labels) <= most:
        return rows
    fraud, legitimate = np.flatnonzero(labels == 1), np.flatnonzero(labels < 1)
    room = min(most - len(fraud), len(legitimate))
    if room < 1:
        raise FraudlabError(
            f"There is room for {most:,} rows, and the {len(fraud):,} frauds leave none for "
            "legitimate ones: add workers to the cluster, or use --device cpu."
        )
    log.info("Keeping %s of %s legitimate rows", f"{room:,}", f"{len(legitimate):,}")
    drawn = np.random.default_rng(seed).choice(legitimate, room, replace=False)
    at = np.union1d(fraud, drawn)
    scale = np.where(labels[at] == 1, 1, len(legitimate) / room).astype(np.float32)
    return features[at], labels[at], scale if weights is None else scale * weights[at]


class _TidyClient(Client):
    """After a malformed address, Dask's own stays half open, and stalls Python's exit."""

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except Exception:
            self.close()
            raise


@contextmanager
def connect(address: str) -> Iterator[Client]:
    try:
        if not address.strip():
            raise ValueError("the address is empty")
        client = _TidyClient(address, timeout=WAIT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise FraudlabError(
            f"No Dask scheduler answers at '{address}' ({first_line(error)}): start one with "
            "`dask scheduler`, and give its address as tcp://HOST:PORT."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except TimeoutError:
            raise FraudlabError(
                f"The Dask scheduler at '{address}' has no workers: start some with "
                f"`dask worker {address}`."
            ) from None
        yield client


def _deal(rows: Labelled | None, place: int, workers: int) -> Labelled | None:
    """Every `workers`-th row, so that each share spans the whole period and holds some fraud."""
    if rows is None:
        return None
    features, labels, weights = rows
    mine = slice(place, None, workers)
    return features[mine], labels[mine], None if weights is None else weights[mine]


def _gpu_memory(device: str) -> int:
    """On a worker: the bytes of its GPU, or 0 if its trees will run on the CPU."""
    if device == "auto" and not xgboost.build_info()["USE_CUDA"]:
        return 0  # without the wait for importing torch
    if xgboost_device(device) == "cpu":
        return 0
    import torch

    return torch.cuda.get_device_properties(0).total_memory  # dask-cuda puts its own GPU first


def _start_tracker(workers: int, dask_scheduler: Scheduler) -> dict[str, Any]:
    """On the scheduler, and at its address only: the tracker introduces workers to each other."""
    host = get_address_host(dask_scheduler.address)
    tracker = xgboost.RabitTracker(workers, host, sortby="task")
    tracker.start()
    Thread(target=tracker.wait_for, daemon=True).start()
    return tracker.worker_args()


def _fit(share: list[Any], tracker: dict[str, Any], *settings: Any) -> xgboost.Booster:
    """On a worker. Inside the communicator, XGBoost sums its histograms over all the workers.

    `xgboost.dask.train` does the same, but cuts its bins by the rows' own weights.
    """
    from xgboost.dask import CommunicatorContext

    with ExitStack() as stack:
        with _no_stderr():  # each worker announces its rank, whatever the verbosity
            stack.enter_context(CommunicatorContext(**tracker))
        stack.enter_context(xgboost.config_context(nthread=get_worker().state.nthreads))
        return fit_xgboost(*share, *settings)


@contextmanager
def _no_stderr() -> Iterator[None]:
    """Silence C++ code, which `redirect_stderr` does not reach."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
