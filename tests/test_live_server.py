"""`fraudlab serve --live`, as a process on a port of its own."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl
import psutil
import pytest
import requests

import fraudlab
from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.schema import example_payment, payment_schema
from fraudlab.serving.live.stores import missed_by, with_live
from tests.temporal_worlds import MAPPINGS, frame_of
from tests.test_case_pages import CHROMIUM, browser  # noqa: F401
from tests.worlds import MAPPING, on_days, random_frame

FRAME = random_frame(rows=2_000)
LATER = FRAME.filter(on_days(28, 33))
PAYMENTS = json.loads(LATER.write_json())


@pytest.fixture(scope="module")
def history_model():
    return fraudlab.train(FRAME.filter(on_days(0, 28)), MAPPING, "history", device="cpu")


@contextmanager
def serving(folder):
    command = [sys.executable, "-m", "fraudlab", "serve", folder, "--live", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = next(line for line in process.stdout if line.startswith("Serving"))
            yield process, re.search(r"http://[\d.:]+", said)[0]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server(history_model, tmp_path_factory):
    pipeline.save_model(history_model, folder := tmp_path_factory.mktemp("live") / "model")
    with serving(folder) as (process, address):
        listening = [each.laddr.ip for each in psutil.Process(process.pid).net_connections()]
        assert listening == ["127.0.0.1"]
        yield address, lambda: with_live(history_model, folder.with_suffix(".db")).history.rows


def test_scores_are_the_batchs_and_a_repeat_is_stored_once(server, history_model):
    address, stored = server
    answers = [
        requests.post(f"{address}/score", json=each) for each in PAYMENTS[:60] + PAYMENTS[:1]
    ]
    wanted = fraudlab.score(history_model, LATER.head(60))
    assert [each.json() for each in answers[:60]] == [
        {"id": id, "score": score, "stale": False} for id, score, _ in wanted.rows()
    ]
    assert answers[-1].text == answers[0].text
    assert [answers[n].headers["Fraudlab-Repeat"] for n in (0, -1)] == ["false", "true"]
    assert len(stored()) == len(history_model.history) + 60


NEW, KNOWN = PAYMENTS[0] | {"ref": "new"}, json.loads(FRAME.head(1).write_json())[0]


@pytest.mark.parametrize(
    ("path", "sent", "status", "cause"),
    [
        ("score", {"json": NEW, "headers": {"Origin": "https://example.org"}}, 403, "origin"),
        ("score", {"json": NEW, "headers": {"Origin": "http://127.0.0.1:1"}}, 403, "origin"),
        ("score", {"json": NEW, "headers": {"Origin": "null"}}, 403, "origin"),
        ("score", {"json": NEW, "headers": {"Host": "example.org"}}, 403, "host"),
        ("score", {"json": NEW, "headers": {"Sec-Fetch-Site": "cross-site"}}, 403, "origin"),
        ("score", {"data": json.dumps(NEW)}, 415, "application/json"),
        ("score", {"json": NEW | {"note": "x" * 70_000}}, 413, "65,536"),
        ("score", {"json": NEW | {"payer": "x" * 1_001}}, 422, "1,000 characters"),
        ("score", {"json": NEW | {"payer": "\ud800"}}, 400, "not JSON"),
        ("score", {"json": [NEW]}, 422, "not a list"),
        ("score", {"json": NEW | {"value": "much"}}, 422, "'value' has 'much'"),
        ("score", {"json": NEW | {"when": "2042-01-01 00:00:00"}}, 422, "too long after"),
        ("score", {"json": KNOWN | {"value": 1}}, 409, "different payment"),
        ("label", {"json": {"id": "nobody", "fraud": True}}, 404, "'nobody'"),
        ("label", {"json": {"id": "t0", "fraud": "perhaps"}}, 422, "'perhaps'"),
        ("label", {"json": {"id": "t0", "fraud": 1, "date": "2024-02-01"}}, 422, "'date'"),
        ("label", {"json": {"id": "t0", "fraud": 1, "time": "2001-02-01"}}, 422, "before"),
    ],
)
def test_a_refusal_names_its_cause_and_stores_nothing(server, path, sent, status, cause):
    address, stored = server
    before, answer = stored(), requests.post(f"{address}/{path}", **sent)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)
    assert stored().equals(before)


@pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
def test_the_openapi_page_asks_for_nothing_else(server, browser):  # noqa: F811
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{server[0]}/docs")
    assert set(json.loads(page.locator("pre").first.inner_text())) == set(LATER.columns) - {"fraud"}
    assert asked == [f"{server[0]}/docs"]
    page.close()


@pytest.mark.parametrize("shape", ["devices", "bare", "bank"])
def test_the_documented_example_is_accepted(model, shape):
    table = (
        simulate_bank(20_000).table
        if shape == "bank"
        else from_frame(frame_of(shape), MAPPINGS[shape])
    )
    engine = CorePipeline(replace(model, history=table))
    example = example_payment(engine)
    assert engine.read(example)["time"] == table.rows["time"][-1]
    assert set(example) == set(payment_schema(table.mapping)["required"])


def test_payments_that_fail_together_leave_no_trace(history_model, tmp_path):
    with fraudlab.live_scorer(history_model, tmp_path / "live.db") as scorer:
        first, refused, again = scorer.score_many([PAYMENTS[0], {}, PAYMENTS[0]])
        assert isinstance(refused, FraudlabError) and again == replace(first, repeat=True)
        scorer._journal.connection.execute("PRAGMA max_page_count = 1")  # the disk is full
        with pytest.raises(FraudlabError, match="cannot be read or written"):
            scorer.score_many(PAYMENTS[1:])
        scorer._journal.connection.execute("PRAGMA max_page_count = 100000")
        answers = scorer.score_many(PAYMENTS[1:60])
    assert not any(answer.repeat for answer in answers)
    wanted = fraudlab.score(history_model, LATER.head(60))["score"][1:]
    assert [answer.score for answer in answers] == wanted.to_list()


def test_labels_pass_between_the_history_and_the_database(history_model, folder):
    """And a fraud that was withdrawn on one side is not brought back by the other."""
    pipeline.save_model(history_model, "model")
    old_fraud, (first, second) = FRAME.filter(fraud=1)["ref"][0], LATER["ref"].head(2)
    with fraudlab.live_scorer("model", "model.db") as scorer:
        for payment in LATER.head(5).drop("fraud").to_dicts():
            scorer.score(payment)
        scorer.label(old_fraud, False)
        scorer.label(second, True)
        Path("list.csv").write_text(f"ref,fraud\n{first},1\n")
        assert main(["label", "model", "list.csv"]) == 0
    Path("list.csv").write_text(f"ref,fraud\n{second},0\n")
    assert main(["label", "model", "list.csv", "--withdraw-frauds"]) == 0
    for model in pipeline.load_model("model"), history_model:
        missed = missed_by(CorePipeline(model), Path("model.db"))
        fraudlab.live_scorer(model, "model.db", missed=missed).close()
        labels = dict(with_live(history_model, Path("model.db")).history.rows["id", "label"].rows())
        assert [labels[id] for id in (old_fraud, first, second)] == [0, 1, 0]


@pytest.mark.slow
def test_a_kill_loses_nothing_that_was_acknowledged(history_model, tmp_path):
    pipeline.save_model(history_model, tmp_path / "model")
    answers, labelled = {}, set()

    def client(payments):
        with suppress(requests.RequestException), requests.Session() as session:
            for payment in payments:
                answer = session.post(f"{address}/score", json=payment | {"fraud": None})
                answers[payment["ref"]] = answer.json()
                session.post(
                    f"{address}/label", json={"id": payment["ref"], "fraud": True}
                ).raise_for_status()
                labelled.add(payment["ref"])
                if len(answers) > 100:
                    process.kill()

    with serving(tmp_path / "model") as (process, address), ThreadPoolExecutor(8) as pool:
        list(pool.map(client, (PAYMENTS[number::8] for number in range(8))))
    assert 100 < len(answers) < len(PAYMENTS)
    with serving(tmp_path / "model") as (_, address):
        for payment in (each for each in PAYMENTS if each["ref"] in answers):
            again = requests.post(f"{address}/score", json=payment | {"fraud": None})
            assert (again.json(), again.headers["Fraudlab-Repeat"]) == (
                answers[payment["ref"]],
                "true",
            )
    stored = with_live(history_model, tmp_path / "model.db").history.rows
    assert labelled <= set(stored.filter(pl.col("label") == 1)["id"])


@pytest.mark.slow
def test_schemathesis_finds_nothing(history_model, tmp_path):
    pipeline.save_model(history_model, tmp_path / "model")
    with serving(tmp_path / "model") as (_, address):
        # No schema can say which texts are times, or which ids are known.
        options = (
            "--checks all --exclude-checks positive_data_acceptance --max-examples 150 --seed 0"
        )
        command = [Path(sys.executable).with_name("st"), "run", f"{address}/openapi.json"]
        ran = subprocess.run(
            [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True
        )
    assert ran.returncode == 0, ran.stdout
