"""The live scorer's rules, its database and its rebuild, with the core pipeline as the model."""

import gc
import multiprocessing
import shutil
import sqlite3
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer, Scored
from tests import live_worker
from tests.worlds import MAPPING, random_frame

LATER = random_frame().filter(pl.col("when") >= pl.datetime(2024, 1, 29))
PAYMENTS = LATER.to_dicts()
PATIENCE = 300  # seconds; only a broken test waits this long


def batch(model, frame):
    return pipeline.score(model, from_frame(frame, MAPPING))["score"].to_list()


def stored(database, column):
    with closing(sqlite3.connect(database)) as connection:
        pieces = [pl.read_parquet(p) for (p,) in connection.execute("SELECT parquet FROM history")]
        first = pl.concat(pieces).with_columns(_score=None).select("id", column).rows()
        return dict([*first, *connection.execute(f"SELECT id, {column} FROM events")])


@pytest.fixture
def scorer(model, tmp_path):
    with LiveScorer(CorePipeline(model), tmp_path / "live.db", wait=True) as opened:
        yield opened


class Held(CorePipeline):
    """An engine whose rebuilds stop, with their snapshot read, until the test lets them go."""

    def __init__(self, model):
        super().__init__(model)
        self.building, self.allowed, self.fails = threading.Event(), threading.Event(), False
        self.allowed.set()

    def period(self, clock):
        return 0

    def build(self, events, now):
        self.building.set()
        assert self.allowed.wait(PATIENCE)
        if self.fails:
            raise MemoryError
        return super().build(events, now)


def test_only_label_withdraws_a_fraud(model, tmp_path):
    frauds = model.history.rows.filter(label=1)
    with LiveScorer(
        CorePipeline(model), tmp_path / "db", frauds.with_columns(label=pl.col("label") * 0)
    ) as scorer:
        for label in (1, 0):
            scorer.score(PAYMENTS[0] | {"fraud": label})
        assert sum(stored(tmp_path / "db", "label").values()) == len(frauds) + 1
        scorer.label(PAYMENTS[0]["ref"], 0)
        assert sum(stored(tmp_path / "db", "label").values()) == len(frauds)


def test_a_repeat_gets_its_first_score_and_may_bring_a_label(scorer, tmp_path):
    first = scorer.score(PAYMENTS[0] | {"fraud": None})
    for label, kept in (("no", 0), (None, 0), (1, 1), (None, 1), ("no", 1)):
        assert scorer.score(PAYMENTS[0] | {"fraud": label}) == Scored(first.score, repeat=True)
        assert stored(tmp_path / "live.db", "label")[PAYMENTS[0]["ref"]] == kept
    ancient = random_frame().row(0, named=True)
    assert scorer.score(ancient) == Scored(None, repeat=True)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"ref": "t0"}, "already belongs to a different payment"),
        ({"when": PAYMENTS[0]["when"] + timedelta(8)}, "too long after"),
        ({"when": PAYMENTS[0]["when"] - timedelta(8)}, "too long before"),
        ({"value": "lots"}, "'value' has 'lots'"),
    ],
)
def test_a_refused_payment_leaves_no_trace(model, scorer, tmp_path, change, advice):
    with pytest.raises(FraudlabError, match=advice):
        scorer.score(PAYMENTS[0] | change)
    assert len(stored(tmp_path / "live.db", "label")) == len(model.history)
    assert not scorer.score(PAYMENTS[0]).repeat


def test_a_payment_that_cannot_be_written_is_not_remembered(scorer):
    before = scorer.state.features(scorer.engine.read(PAYMENTS[1] | {"payer": "new"}))
    scorer._journal.connection.execute("PRAGMA query_only = ON")
    with pytest.raises(FraudlabError, match="cannot be read or written"):
        scorer.score(
            PAYMENTS[0] | {"payer": "new", "when": PAYMENTS[0]["when"] - timedelta(hours=1)}
        )
    after = scorer.state.features(scorer.engine.read(PAYMENTS[1] | {"payer": "new"}))
    assert before["card.payments"] == after["card.payments"] == 0


def test_a_label_needs_its_payment(scorer):
    with pytest.raises(FraudlabError, match="No payment has the id 'nobody'"):
        scorer.label("nobody", 1)
    with pytest.raises(FraudlabError, match="not 1/0"):
        scorer.label("t0", "perhaps")


def test_missed_payments_join_the_history_all_or_none(model, tmp_path):
    engine, missed = CorePipeline(model), from_frame(LATER.head(-3), MAPPING).rows
    clashing = pl.concat([missed, missed.head(1).with_columns(amount=0.5)])
    with pytest.raises(FraudlabError, match=f"{missed['id'][0]}' already belongs"):
        LiveScorer(engine, tmp_path / "live.db", clashing)
    assert len(stored(tmp_path / "live.db", "label")) == len(model.history)
    for _ in range(2):
        with LiveScorer(engine, tmp_path / "live.db", missed, wait=True) as scorer:
            assert [scorer.score(p).score for p in PAYMENTS[-3:]] == batch(model, LATER)[-3:]


def test_scoring_goes_on_during_a_rebuild_and_the_swap_loses_nothing(model, tmp_path):
    engine = Held(model)
    with LiveScorer(engine, tmp_path / "live.db") as scorer:
        for payment in PAYMENTS[:30]:
            scorer.score(payment)
        engine.building.clear(), engine.allowed.clear()
        rebuild, old = scorer.rebuild(), scorer.state
        assert engine.building.wait(PATIENCE)
        for payment in PAYMENTS[30:80]:
            scorer.score(payment)
        scorer.label(PAYMENTS[0]["ref"], 1 - PAYMENTS[0]["fraud"])
        assert scorer.state is old and not rebuild.done()
        probes = list(map(engine.read, PAYMENTS[80:120]))
        before = [old.history.describe(event) for event in probes]
        engine.allowed.set()
        rebuild.result()
        assert scorer.state is not old
        after = [scorer.state.history.describe(event) for event in probes]
        np.testing.assert_equal(after, before)


def test_a_failed_rebuild_leaves_the_scorer_working(model, tmp_path):
    engine = Held(model)
    with LiveScorer(engine, tmp_path / "live.db") as scorer:
        engine.fails = True
        with pytest.raises(MemoryError):
            scorer.rebuild().result()
        assert 0 < scorer.score(PAYMENTS[0]).score < 1
        engine.fails = False
        scorer.rebuild().result()
        assert scorer.rebuilds == 2


def test_a_new_day_starts_a_rebuild_by_itself(model, tmp_path):
    with LiveScorer(CorePipeline(model), tmp_path / "live.db") as scorer:
        assert scorer.score(PAYMENTS[0]).stale  # its cut has not been built yet
    assert scorer.rebuilds == 2  # closing waits for it


def test_a_rebuild_can_promote_another_model(model, scorer):
    other = replace(model, trees=model.trees[:5])
    assert scorer.score(PAYMENTS[0]).score == batch(model, LATER.head(1))[0]
    scorer.rebuild(CorePipeline(other)).result()
    assert scorer.score(PAYMENTS[1]).score == batch(other, LATER.head(2))[1]
    narrow = replace(model, history=model.history.with_rows(model.history.rows.drop("kind")))
    with pytest.raises(FraudlabError, match="other columns"):
        scorer.rebuild(CorePipeline(narrow))


def test_a_restart_cannot_undo_a_promotion_unasked(model, tmp_path):
    other, database = replace(model, trees=model.trees[:5]), tmp_path / "live.db"
    old, new = CorePipeline(model), CorePipeline(other)
    with LiveScorer(old, database) as scorer:
        scorer.rebuild(new).result()
    before = database.read_bytes()
    with pytest.raises(FraudlabError, match=f"{new.fingerprint[:12]}.*promote=True"):
        LiveScorer(old, database, from_frame(LATER, MAPPING).rows)
    assert database.read_bytes() == before
    with LiveScorer(new, database, wait=True) as scorer:
        assert scorer.score(PAYMENTS[0]).score == batch(other, LATER.head(1))[0]
    with LiveScorer(old, database, wait=True, promote=True) as scorer:
        assert scorer.score(PAYMENTS[1]).score == batch(model, LATER.head(2))[1]
    with pytest.raises(FraudlabError, match="Another model"):
        LiveScorer(new, database)


def test_a_failed_promotion_leaves_the_old_model_in_charge(model, tmp_path):
    old, broken = CorePipeline(model), Held(replace(model, trees=model.trees[:5]))
    broken.fails = True
    with LiveScorer(old, tmp_path / "live.db") as scorer:
        with pytest.raises(MemoryError):
            scorer.rebuild(broken).result()
        broken.fails = False
        scorer._journal.connection.execute("PRAGMA query_only = ON")
        with pytest.raises(FraudlabError, match="cannot be read or written"):
            scorer.rebuild(broken).result()
        assert scorer.engine is old
    broken.fails = True
    with pytest.raises(MemoryError):
        LiveScorer(broken, tmp_path / "live.db", promote=True)
    LiveScorer(old, tmp_path / "live.db").close()


def test_a_model_is_the_same_after_saving_and_an_update(model, folder):
    LiveScorer(CorePipeline(model), "live.db").close()
    pipeline.save_model(model, "model")
    LATER.write_csv("later.csv")
    assert main(["score", "model", "later.csv", "--out", "scores.csv", "--update"]) == 0
    updated = pipeline.load_model("model")
    assert len(updated.history) > len(model.history)
    with LiveScorer(CorePipeline(updated, slack=1e6), "live.db", wait=True) as scorer:
        assert scorer.score(PAYMENTS[0]).score == batch(model, LATER.head(1))[0]


def test_a_database_in_format_1_keeps_its_events_and_records_its_model(tmp_path):
    saved = shutil.copytree(Path(__file__).parent / "stored" / "0.3.0", tmp_path / "saved")

    def query(statement):
        with closing(sqlite3.connect(saved / "live.db")) as connection:
            return connection.execute(statement).fetchall()

    model, events = pipeline.load_model(saved / "model"), query("SELECT * FROM events")
    assert query("PRAGMA user_version") == [(1,)]
    for _ in range(2):
        LiveScorer(CorePipeline(model), saved / "live.db").close()
    assert query("SELECT * FROM events") == [(*row, None, None, None) for row in events]
    assert query("PRAGMA user_version") == [(2,)]
    assert query("SELECT * FROM model") == [(CorePipeline(model).fingerprint,)]
    with pytest.raises(FraudlabError, match="Another model"):
        LiveScorer(CorePipeline(replace(model, trees=model.trees[:1])), saved / "live.db")


def test_the_collector_skips_the_libraries_until_the_last_scorer_closes(model, tmp_path):
    def is_inspected():
        return any(each is vars(pl) for each in gc.get_objects())

    first, second = (LiveScorer(CorePipeline(model), tmp_path / name) for name in "ab")
    assert not is_inspected()
    first.close()
    assert not is_inspected()
    second.close()
    assert is_inspected()


def test_rebuilds_and_further_scorers_leave_no_garbage(model, scorer, tmp_path):
    for turn in range(3):
        scorer.score(PAYMENTS[turn])
        cycle = threading.Event()  # stands for whatever the user's server has in hand
        cycle.itself = cycle
        gone = [weakref.ref(each) for each in (cycle, scorer.state, scorer.state.index)]
        scorer.rebuild().result()
        LiveScorer(CorePipeline(model), tmp_path / "shadow.db").close()
        del cycle
        gc.collect()
        assert [each() for each in gone] == [None] * 3


def test_threads_that_send_the_same_payments_count_each_once(model, tmp_path):
    with LiveScorer(CorePipeline(model), tmp_path / "live.db") as scorer:
        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(scorer.score, [p for p in PAYMENTS[:40] for _ in range(3)]))
        assert sum(not answer.repeat for answer in answers) == 40
        assert scorer.state.index.size == len(model.history) + 40


def test_unusable_databases_are_explained_and_left_alone(model, scorer, tmp_path):
    (tmp_path / "text.db").write_text("time,card\n" * 100)
    for name, statement in {
        "other": "CREATE TABLE t (a)",
        "newer": "PRAGMA user_version = 9",
    }.items():
        with closing(sqlite3.connect(tmp_path / f"{name}.db")) as connection:
            connection.execute(statement)
    for name, advice in {
        "live": "Another scorer",
        "text": "not a database",
        "other": "name a new database",
        "newer": "update fraudlab",
    }.items():
        before = (tmp_path / f"{name}.db").stat().st_size
        with pytest.raises(FraudlabError, match=advice):
            LiveScorer(scorer.engine, tmp_path / f"{name}.db")
        assert (tmp_path / f"{name}.db").stat().st_size == before
    scorer.close()
    with pytest.raises(FraudlabError, match="has been closed"):
        scorer.score(PAYMENTS[0])


def test_a_killed_scorer_has_lost_nothing_that_it_acknowledged(model, tmp_path):
    pipeline.save_model(model, tmp_path / "model")
    context = multiprocessing.get_context("forkserver")  # so that torch is imported only once
    context.set_forkserver_preload(["fraudlab.serving.live.core", "fraudlab.serving.live.scorer"])
    rng, told = np.random.default_rng(0), {"opening": {}, "score": {}, "label": {}}
    for messages in (1, 1, *rng.integers(2, 30, 5)):  # the first two die while they open
        ours, theirs = context.Pipe()
        arguments = tmp_path, PAYMENTS[len(told["label"]) :], theirs
        process = context.Process(target=live_worker.serve, args=arguments)
        process.start()
        theirs.close()
        try:
            heard = [ours.recv() for _ in range(min(messages, 2 * len(arguments[1])))]
            time.sleep(rng.uniform(0, 0.03))
        finally:
            process.kill()
            process.join()
        with suppress(EOFError):
            while True:
                heard.append(ours.recv())
        for kind, ref, value in heard:
            assert told[kind].setdefault(ref, value) == value  # a retry gets the first answer
        if told["score"]:
            assert told["score"].items() <= stored(tmp_path / "live.db", "_score").items()
            assert told["label"].items() <= stored(tmp_path / "live.db", "label").items()
    assert len(told["label"]) >= 20
    with LiveScorer(CorePipeline(model), tmp_path / "live.db", wait=True) as scorer:
        again = [scorer.score(payment) for payment in PAYMENTS]
        extra = PAYMENTS[-1] | {"ref": "extra", "when": PAYMENTS[-1]["when"] + timedelta(hours=1)}
        assert scorer.score(extra).score == batch(model, pl.DataFrame([*PAYMENTS, extra]))[-1]
    assert all(answer.repeat for answer in again[: len(told["score"])])
