"""A replayed stream gives the batch scores: with ties, repeats and late news."""

import weakref
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudlab import pipeline
from fraudlab.datasets import Mapping, from_frame, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features, row_features
from fraudlab.serving.live import time_index
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer
from tests.conftest import QUICK, sensitive_model
from tests.worlds import MAPPING, random_frame

seeds = st.integers(0, 1000)


def untidy(rows, rng, label):
    """The rows a little out of order, and some again later, with a new or corrected label."""
    arrivals = []
    for place, row in enumerate(rows):
        place += rng.uniform(0, 6) * (rng.random() < 0.3)
        first = rng.choice([row[label], row[label], None, int(rng.integers(2))])
        arrivals.append((place, row | {label: first}))
        if rng.random() < 0.5:
            arrivals.append((place + rng.uniform(0, len(rows) / 2), row))
    return [row for _, row in sorted(arrivals, key=lambda arrival: arrival[0])]


def feed(state, events):
    """What the scorer does to its state, with no rebuild to cover for a mistake."""
    received = {}
    for event in events:
        if (known := received.get(event["id"])) is None:
            state.add(event)
        elif event["label"] not in (None, known["label"]):
            state.relabel(known, event["label"])
        else:
            continue
        received[event["id"]] = event
    return list(received.values())


def replay(scorer, arrivals, id, label, rng, checks):
    """Yields some first answers, each with all that had arrived by then. Labels come both ways."""
    received = {}
    for row in arrivals:
        if (known := received.get(row[id])) is None:
            received[row[id]] = row
            answer = scorer.score(row)
            if rng.random() < checks and answer.score is not None:
                yield answer, list(received.values())
            continue
        received[row[id]] = known if row[label] is None else row
        if rng.random() < 0.5 or (known[label], row[label]) == (1, 0):  # no repeat withdraws one
            scorer.label(row[id], row[label])
        else:
            assert scorer.score(row).repeat


def card_payments(seed, rows=60):
    """Two weeks after the test model's history, with gaps, and many ties at odd microseconds."""
    rng = np.random.default_rng(seed)
    gaps = zip(rng.random((4, rows)) < 0.1, ["fraud", "payee", "value", "kind"], strict=True)
    return random_frame(seed, rows, days=12).with_columns(
        *(pl.when(~pl.Series(gap)).then(name) for gap, name in gaps),
        ref="new" + pl.col("ref"),
        payer=pl.Series(rng.choice(["c0", "c1", "c2", "stranger"], rows)),
        when=pl.col("when").dt.truncate("12h") + timedelta(27, 0, seed % 2 * 333_337),
    )


@settings(max_examples=12)
@given(seeds, st.sampled_from(["0d", "2d"]), st.sampled_from([5, 10_000]))
def test_live_history_features_are_the_batchs_after_any_arrivals(model, seed, delay, large):
    mapping = replace(MAPPING, label_delay=delay)
    engine = CorePipeline(replace(model, history=replace(model.history, mapping=mapping)))
    past, rng = engine.history().select(list(engine.schema)), np.random.default_rng(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time_index, "LARGE_KEY", large)
        state = engine.build(past, model.trained_until)
    old = past.to_dicts()
    for event in old[seed % 9 :: 9]:
        state.relabel(event, label := 1 - event["label"])
        event["label"] = label
    new = feed(state, map(engine.read, untidy(card_payments(seed).to_dicts(), rng, "fraud")))
    table = engine.build(pl.DataFrame(old + new, engine.schema), 0).index.table
    at = pl.int_range(len(table) - 70, len(table), dtype=pl.UInt32, eager=True)
    wanted = row_features(table, at).hstack(history_features(table, engine.schedule.windows, at))
    found = [state.history.describe(row) for row in table.rows[at].to_dicts()]
    assert list(found[0]) == wanted.columns
    found = np.array([list(each.values()) for each in found], np.float32)
    np.testing.assert_array_equal(found, wanted.to_numpy())


@pytest.mark.parametrize(("seed", "wait"), [(0, True), (1, False)])
def test_core_scores_are_the_batchs_on_what_had_arrived(model, tmp_path, seed, wait):
    frame, rng, exact = card_payments(seed, 40), np.random.default_rng(seed), []
    with LiveScorer(CorePipeline(model), tmp_path / "live.db", wait=wait) as scorer:
        arrivals = untidy(frame.to_dicts(), rng, "fraud")
        for answer, rows in replay(scorer, arrivals, "ref", "fraud", rng, 0.4):
            scorer.rebuild().result()  # so that, without `wait`, some later ones are not stale
            if not answer.stale:
                table = from_frame(pl.DataFrame(rows, frame.schema), MAPPING)
                assert answer.score == pipeline.score(model, table)["score"][-1]
                exact.append(answer.score)
            assert not (wait and answer.stale)
    assert len(set(exact)) >= (10 if wait else 2)


def test_late_news_makes_the_graph_stale_until_a_rebuild(model, tmp_path):
    payment = card_payments(0).row(0, named=True) | {"when": model.history.rows["time"][-1]}
    old = model.history.rows.filter(label=0).row(-60, named=True)
    with LiveScorer(CorePipeline(model), tmp_path / "live.db") as scorer:
        late = payment | {"ref": "late", "when": payment["when"] - timedelta(2)}
        for number, news in enumerate(
            [lambda: scorer.label(old["id"], 1), lambda: scorer.score(late)]
        ):
            assert not scorer.score(payment | {"ref": f"before{number}"}).stale
            news()
            assert scorer.score(payment | {"ref": f"after{number}"}).stale
            scorer.rebuild().result()


def test_tabformer_payments_with_no_id_column(tmp_path):
    bank = simulate_bank(3_000)
    model = pipeline.train(bank.table.before("2019-12-26"), QUICK)
    raw = bank.transactions.with_row_index("id")[bank.table.since("2019-12-26").rows["source_row"]]
    with LiveScorer(CorePipeline(model), tmp_path / "a b.db", wait=True) as scorer:
        live = [scorer.score(payment).score for payment in raw.to_dicts()]
    assert len(set(live)) > 3
    assert live == pipeline.score(model, from_frame(raw))["score"].to_list()


def test_three_entities_and_a_counter_for_time(tmp_path):
    entities = {"user": "payer", "shop": "payee", "order by": "kind"}
    mapping = Mapping("step", "fraud", 20, entities, id="ref", numeric=["value"])
    frame = random_frame().with_row_index("step")
    model = sensitive_model(from_frame(frame.head(580), mapping))
    with LiveScorer(CorePipeline(model), tmp_path / "live.db", wait=True) as scorer:
        live = [scorer.score(payment).score for payment in frame.tail(20).to_dicts()]
    assert live == pipeline.score(model, from_frame(frame.tail(20), mapping))["score"].to_list()


def test_bad_missed_events_never_reach_the_database(model, tmp_path):
    with pytest.raises(FraudlabError, match="the model's mapping"):
        LiveScorer(CorePipeline(model), tmp_path / "payments.db", random_frame())


def test_a_rebuild_frees_the_state_that_it_replaces(model, tmp_path):
    with LiveScorer(CorePipeline(model), tmp_path / "live.db") as live:
        first = weakref.ref(live.state.index)
        live.rebuild().result()
        assert first() is None
