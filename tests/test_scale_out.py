"""Data-parallel training and trees on Dask, with real processes on loopback."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
import torch
from torch.testing import assert_close

from fraudlab.course.lessons import find_lessons
from fraudlab.course.running import run_lesson
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision
from fraudlab.models import dask
from fraudlab.models.links import start_training
from fraudlab.models.xgboost import MOST_ROUNDS, fit_xgboost, predict
from fraudlab_support.dask_cluster import local_cluster
from fraudlab_support.ddp import process_group, torchrun
from tests import ddp_worker

opens_to_the_network = pytest.mark.slow  # XGBoost's workers listen on every interface


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun(Path(ddp_worker.__file__), [folder], processes=2)
    return [torch.load(folder / f"{rank}.pt", weights_only=False) for rank in range(2)]


@pytest.fixture(scope="module")
def alone(ranks):
    """One process's mean gradients over the ranks' first batches, and its model after that step."""
    trainer = start_training(ddp_worker.random_graph(), ddp_worker.SETTINGS, 0, "cpu")
    model, per_batch = trainer.model, []
    tables = {kind: torch.zeros_like(model.table(kind)) for kind in model.kinds}
    for batch in (rank["batch"] for rank in ranks):
        for kind, rows in trainer.gradients(batch)[1].items():
            tables[kind].index_add_(0, batch.inputs[kind], rows / 2)
        per_batch.append(ddp_worker.layer_gradients(model))
    layers = {name: (first + per_batch[1][name]) / 2 for name, first in per_batch[0].items()}
    for name, gradient in layers.items():
        model.get_parameter(name).grad = gradient.clone()
    every_node = {kind: torch.arange(len(table)) for kind, table in tables.items()}
    trainer.update(every_node, {kind: table.clone() for kind, table in tables.items()})
    return {"layers": layers, "tables": tables, "after one step": model.state_dict()}


def test_ranks_take_different_halves_of_the_batch(ranks):
    first, second = (rank["batch"] for rank in ranks)
    assert len(first.ends["card", "merchant"][0]) == ddp_worker.SETTINGS.batch_size // 2
    # Different lengths also exercise the padding in `gather`.
    assert any(len(first.inputs[kind]) != len(second.inputs[kind]) for kind in first.inputs)


def test_layer_gradients_equal_one_process(ranks, alone):
    for rank in ranks:
        assert_close(rank["layers"], alone["layers"])


def test_table_gradients_equal_one_process(ranks, alone):
    for rank in ranks:
        for kind, wanted in alone["tables"].items():
            nodes, rows = rank["rows"][kind]
            assert wanted.abs().max() > 1e-3
            assert_close(torch.zeros_like(wanted).index_copy_(0, nodes, rows), wanted)


def test_a_step_equals_one_process(ranks, alone):
    assert_close(ranks[0]["after one step"], alone["after one step"], rtol=0, atol=1e-4)


def test_ranks_end_with_identical_models(ranks):
    assert_close(ranks[0]["model"], ranks[1]["model"], rtol=0, atol=0)
    for name, early in ranks[0]["after one step"].items():
        assert not torch.equal(ranks[0]["model"][name], early)


def test_torchrun_and_gloo_listen_on_loopback_only(ranks):
    for rank in ranks:
        assert rank["hosts"] == [{"127.0.0.1"}, set()]  # the rank's, and the launcher's


def test_an_interrupt_ends_the_wait_and_the_ranks(tmp_path):
    script, started, finished = (tmp_path / name for name in ("rank.py", "started", "finished"))
    script.write_text(
        "import os, pathlib, time\n"
        f"pathlib.Path({str(started)!r}).write_text(str(os.getpid()))\n"
        f"os.kill({os.getpid()}, {signal.SIGINT:d})\n"
        "time.sleep(60)\n"
        f"pathlib.Path({str(finished)!r}).touch()\n"
    )
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.siginterrupt(signal.SIGINT, False)  # as Polars leaves it
    with pytest.raises(KeyboardInterrupt):
        torchrun(script, processes=1)
    assert not finished.exists() and not psutil.pid_exists(int(started.read_text()))


def test_a_failing_script_is_quoted(tmp_path):
    (tmp_path / "rank.py").write_text("raise ValueError('no graph here')")
    with pytest.raises(RuntimeError, match="no graph here"):
        torchrun(tmp_path / "rank.py", processes=1)


def test_a_script_outside_torchrun_is_told_so(monkeypatch):
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    with pytest.raises(FraudlabError, match="start it with torchrun"), process_group("cpu"):
        pass


def labelled(count, seed):
    """About 4% fraud, with gaps in one column and a weight of 3 on legitimate rows."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, 6)).astype(np.float32)
    labels = (values[:, 0] + values[:, 1] ** 2 + rng.normal(size=count) > 4.8).astype(np.float32)
    values[::7, 2] = np.nan
    return pl.DataFrame(values, list("abcdef")), labels, np.where(labels, 1, 3).astype(np.float32)


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster(workers=2, device="cpu") as address:
        yield address


@opens_to_the_network
@pytest.mark.parametrize("rounds", [None, 30], ids=["early stopping", "fixed rounds"])
def test_trees_from_two_workers_score_as_one_process(scheduler, rounds):
    training, (features, labels, _) = labelled(12_000, 0), labelled(12_000, 1)
    validation = None if rounds else labelled(4_000, 2)
    spread = dask.fit_xgboost_on_dask(scheduler, training, validation, rounds)
    single = fit_xgboost(training, validation, rounds, device="cpu")
    assert spread.feature_names == single.feature_names
    count = spread.num_boosted_rounds()
    assert count == rounds if rounds else count < MOST_ROUNDS / 2
    ours, theirs = predict(spread, features), predict(single, features)
    assert abs(average_precision(labels, ours) - average_precision(labels, theirs)) < 0.015
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.03)  # so the weights arrived
    # The first root's cover counts the rows of every worker.
    covers = [trees[:1].trees_to_dataframe()["Cover"][0] for trees in (spread, single)]
    assert covers[0] == pytest.approx(covers[1], rel=0.01)


def test_cluster_listens_on_loopback_only(scheduler):
    assert dask.check_scheduler(scheduler) == 2
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    assert set().union(*map(ddp_worker.listening_hosts, processes)) == {"127.0.0.1"}


def listeners_during(lesson, folder, **parameters):
    """Run a small lesson. Gives the hosts that each process it started listened on, by its id."""
    [source], hosts = find_lessons([lesson]), {}
    earlier = set(psutil.Process().children(recursive=True))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_lesson, source, folder, parameters | {"rows": 30_000})
        while wait([running], timeout=0.05).not_done:
            for process in set(psutil.Process().children(recursive=True)) - earlier:
                with suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # it has just ended
                    if found := ddp_worker.listening_hosts(process):
                        hosts.setdefault(process.pid, set()).update(found)
        running.result()
    return hosts


@pytest.mark.parametrize(
    ("lesson", "processes"),
    [("15", 5), pytest.param("15b", 1, marks=pytest.mark.slow)],  # a kernel, ranks and workers
)
def test_by_default_a_lesson_listens_on_loopback_only(lesson, processes, tmp_path):
    hosts = listeners_during(lesson, tmp_path)
    assert len(hosts) >= processes
    assert set().union(*hosts.values()) == {"127.0.0.1"}


@opens_to_the_network
def test_the_fit_on_a_cluster_is_seen_to_listen_everywhere(tmp_path):
    """Once XGBoost no longer does, the lesson can run that fit by default."""
    assert "0.0.0.0" in set().union(*listeners_during("15", tmp_path, fit_on_cluster=True).values())


def test_unreachable_scheduler_is_one_sentence_within_seconds(monkeypatch):
    monkeypatch.setattr(dask, "WAIT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address, start = f"tcp://127.0.0.1:{closed.getsockname()[1]}", time.monotonic()
        with pytest.raises(FraudlabError, match=f"No Dask scheduler answers at '{address}'") as e:
            dask.fit_xgboost_on_dask(address, labelled(100, 0))
    assert time.monotonic() - start < 10
    assert "\n" not in str(e.value)


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:port"])
def test_malformed_address_is_refused(address):
    with pytest.raises(FraudlabError, match="tcp://HOST:PORT"):
        dask.check_scheduler(address)


def test_scheduler_without_workers_is_refused(monkeypatch):
    monkeypatch.setattr(dask, "WAIT_SECONDS", 1)
    with local_cluster(0, "cpu") as address, pytest.raises(FraudlabError, match="no work"):
        dask.check_scheduler(address)


def test_cap_is_two_fifths_of_gpu_memory():
    assert dask.rows_that_fit(10**9, columns=100) == 1_000_000


def test_capped_rows_keep_every_fraud_and_the_total_weight():
    rows = features, labels, weights = labelled(5_000, 0)
    kept_features, kept_labels, kept_weights = dask.cap_rows(rows, 1_000)
    assert kept_features.height == len(kept_labels) == 1_000
    assert kept_features.filter(kept_labels == 1).equals(features.filter(labels == 1))
    assert np.all(kept_weights[kept_labels == 1] == 1)
    assert kept_weights.sum() == pytest.approx(weights.sum(), rel=1e-4)
    assert dask.cap_rows(rows, 5_000) is rows
    with pytest.raises(FraudlabError, match="add workers"):
        dask.cap_rows(rows, int(labels.sum()))
