"""A real Triton server, over HTTP and gRPC. `make test` sets it up first."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest

from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.serving.triton import environment, repository
from fraudlab.serving.triton.client import Client
from fraudlab.serving.triton.server import Server
from fraudlab.serving.triton.service import build_service, request_for
from tests.conftest import QUICK
from tests.test_serving_steps import HANDOVER, LATER, offline, three_kinds
from tests.test_temporal_road import trained
from tests.worlds import random_frame, random_table

if reason := environment.why_unavailable():
    pytest.skip(reason, allow_module_level=True)
both_protocols = pytest.mark.parametrize("protocol", ["http", "grpc"])
PATIENCE = 300  # seconds; only a failing test waits this long


def close(scores, expected):
    np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-6, strict=True)


def regions(scratch):
    return list(Path("/dev/shm").glob(f"{scratch.name}*"))


def running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_nothing_is_left(processes, scratch):
    deadline = time.monotonic() + PATIENCE
    while any(map(running, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert not regions(scratch)
    assert not scratch.exists()


@pytest.fixture(scope="module")
def awkward():
    """Three kinds of entity: their service, a request and its offline scores."""
    model, later = three_kinds()
    return build_service(model, later, cuts=20), request_for(model, later), offline(model, later)


@pytest.fixture(scope="module")
def server(awkward, tmp_path_factory):
    """Started from folders, and under variables, that would each break a careless start."""
    home = tmp_path_factory.mktemp("odd") / "my files; $HOME's"
    home.mkdir()
    real = environment.environment_folder()
    (home / real.name).symlink_to(real)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FRAUDLAB_CACHE", str(home))
        patch.setattr(tempfile, "tempdir", str(home))
        patch.setenv("PYTHONPATH", str(Path(np.__file__).parents[1]))
        started = Server(awkward[0], timeout=PATIENCE)
    processes = psutil.Process(started.keeper.pid).children(recursive=True)
    assert len(processes) == 4 and regions(started.scratch)
    yield started
    started.stop()
    assert not any(map(running, processes))
    assert_nothing_is_left([], started.scratch)


@both_protocols
def test_scores_equal_offline_ones(server, awkward, protocol):
    service, request, expected = awkward
    assert b"" in request.ids[:, 2].tolist()
    largest = np.arange(4096) % len(request)
    strangers = replace(request, ids=np.full_like(request.ids, b"\xff never seen"))
    with server.client(protocol, PATIENCE) as client:
        for rows in (slice(None), slice(1), largest):
            close(client.score(request[rows]), expected[rows])
        close(client.score(strangers), service.score(strangers))
    assert abs(service.score(strangers) - expected).max() > 0.01


@both_protocols
def test_bad_requests_are_explained_and_the_server_carries_on(server, awkward, protocol):
    _, request, expected = awkward
    features = request.features
    with server.client(protocol, PATIENCE) as client:
        for advice, bad in {
            "unexpected shape for input 'features'": replace(request, features=features[:, 1:]),
            "is 'FP64', but .* expects 'FP32'": replace(request, features=features.astype(float)),
            "is 'FP32', but .* expects 'FP64'": replace(request, time=np.float32(request.time)),
            "expects 'BYTES'": replace(request, ids=np.zeros(request.ids.shape, int)),
            "batch size does not match": replace(request, features=features[1:]),
            "batch-size must be <= 4096": request[np.zeros(4097, int)],
            "got 0": request[:0],
            "Row 0 has the time 0, but the embeddings": replace(request, time=request.time * 0),
            "infinity": replace(request, features=np.full_like(features, np.inf)),
        }.items():
            with pytest.raises(FraudlabError, match=advice):
                client.score(bad)
            close(client.score(request), expected)


def test_concurrent_clients_get_their_own_answers_despite_anothers_mistakes(server, awkward):
    _, request, expected = awkward

    def work(number):
        rng = np.random.default_rng(number)
        with server.client(("http", "grpc")[number % 2], PATIENCE) as client:
            for _ in range(20):
                rows = rng.integers(len(request), size=rng.integers(1, 9))
                if number < 2:
                    with pytest.raises(FraudlabError, match="Row 0 has the time 0"):
                        client.score(replace(request, time=request.time * 0)[rows])
                else:
                    close(client.score(request[rows]), expected[rows])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_model_with_no_embeddings_is_served_at_any_time():
    model = pipeline.train(random_table().before(HANDOVER), replace(QUICK, model="history"))
    with Server(build_service(model), timeout=PATIENCE) as plain, plain.client() as client:
        close(client.score(request_for(model, LATER)), offline(model, LATER))


def test_a_temporal_model_is_served_with_its_messages():
    model, frame = trained("devices")
    later = from_frame(frame, model.history.mapping)
    request, service = request_for(model, later), build_service(model)
    expected = pipeline.score(model, later)["score"].to_numpy()
    with Server(service, timeout=PATIENCE) as temporal:
        for protocol in "http", "grpc":
            with temporal.client(protocol) as client:
                close(client.score(request), expected)
                close(client.score(request[np.arange(4096) % 7]), expected[np.arange(4096) % 7])
                messages = model.network.run(request.features, request.neighbours)[1]
                sent = client.infer(request).as_numpy("messages")
                close(sent, messages.reshape(len(request), -1).astype(np.float32))
                with pytest.raises(FraudlabError, match="Row 0 has a negative"):
                    client.score(replace(request, neighbours=request.neighbours - 9))


def test_every_listening_socket_is_on_loopback(server):
    keeper = psutil.Process(server.keeper.pid)
    sockets = [
        (each.laddr.ip.removeprefix("::ffff:"), each.laddr.port)
        for process in (keeper, *keeper.children(recursive=True))
        for each in process.net_connections("inet")
        if not each.raddr
    ]
    assert sorted(sockets) == sorted(("127.0.0.1", port) for port in server.ports.values())


@both_protocols
def test_apis_that_scoring_does_not_need_are_closed(server, protocol):
    with server.client(protocol, PATIENCE) as client:
        assert client.connection.is_model_ready("fraud")
        with pytest.raises(client.library.InferenceServerException, match="restricted"):
            client.connection.get_system_shared_memory_status()


def test_health_check_notices_scores_that_are_not_the_models(server, awkward, monkeypatch):
    service = awkward[0]
    monkeypatch.setattr(server, "service", replace(service, trees=service.trees[:1]))
    with pytest.raises(FraudlabError, match="its scores are not the model's"):
        server.check_health(PATIENCE)


def test_a_busy_port_is_named(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is busy" in refusal(f"serve model --port {port}")
    assert "0 to 65533" in refusal("serve model --port 70000")


@pytest.mark.parametrize(
    ("script", "timeout", "advice"),
    [
        ("import time; time.sleep(3600)", 1, "not ready after 1 s"),
        ("import a_missing_library", PATIENCE, "stopped as it started .*a_missing_library"),
    ],
)
def test_a_server_that_never_becomes_ready(awkward, script, timeout, advice, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(
        repository, "_write_script", lambda folder, _: (folder / "model.py").write_text(script)
    )
    with pytest.raises(FraudlabError, match=advice):
        Server(awkward[0], timeout=timeout)
    assert not list(tmp_path.iterdir())
    for process in psutil.process_iter(["cwd"]):
        if str(tmp_path) in (process.info["cwd"] or ""):
            assert_nothing_is_left([process], Path(process.info["cwd"]))


@pytest.mark.parametrize(
    ("victim", "how", "status"),
    [
        ("command", signal.SIGKILL, -9),
        ("command", signal.SIGINT, 0),
        pytest.param("command", signal.SIGTERM, 0, marks=pytest.mark.slow),
        pytest.param("keeper", signal.SIGKILL, 1, marks=pytest.mark.slow),
        pytest.param("triton", signal.SIGKILL, 1, marks=pytest.mark.slow),
    ],
)
def test_command_gives_scores_answers_and_leaves_nothing(model, folder, victim, how, status):
    pipeline.save_model(model, "my model")
    random_frame().tail(len(LATER)).write_csv("later.csv")
    assert main(["score", "my model", "later.csv", "--out", "scores.csv"]) == 0
    options = f"--payments later.csv --cuts 12 --port 0 --timeout {PATIENCE}".split()
    with subprocess.Popen(
        [sys.executable, "-m", "fraudlab", "serve", "my model", *options],
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
        # A test run in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            banner = "".join(command.stdout.readline() for _ in range(5))
            with Client(re.findall(r"HTTP +(\S+)", banner)[0], timeout=PATIENCE) as client:
                scores = client.score(request_for(model, LATER))
            close(scores, pl.read_csv("scores.csv")["score"].cast(pl.Float32).to_numpy())
            (keeper,) = psutil.Process(command.pid).children()
            (triton,) = keeper.children()
            processes, scratch = [keeper, *keeper.children(recursive=True)], Path(triton.cwd())
            assert regions(scratch)
            if victim == "command":
                os.killpg(command.pid, how)  # the whole group, as Jupyter kills a kernel
            else:
                {"keeper": keeper, "triton": triton}[victim].send_signal(how)
            assert command.wait(PATIENCE) == status
        finally:
            command.kill()
    assert_nothing_is_left(processes, scratch)
