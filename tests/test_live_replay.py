"""A replayed stream gives the batch scores: with ties, repeats, late news and expiry."""

import weakref
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fraudlab import pipeline
from fraudlab.datasets import Mapping, from_frame, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features, row_features
from fraudlab.features.accounts import AccountHistory
from fraudlab.graphs.accounts import DAY
from fraudlab.models.attention import AccountNetwork, AttentionSettings
from fraudlab.models.focal import score_payments, train_attention
from fraudlab.serving.live import time_index
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.graph import time_of
from fraudlab.serving.live.scorer import LiveScorer
from fraudlab.serving.live.tree import grow_tree
from fraudlab.serving.live.two_hop import TwoHop
from tests.conftest import QUICK, sensitive_model
from tests.test_accounts import random_events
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
        patch.setattr(time_index, "LARGE_ACCOUNT", large)
        state = engine.build(past, model.trained_until)
    old = past.to_dicts()
    for event in old[seed % 9 :: 9]:
        state.relabel(event, label := 1 - event["label"])
        event["label"] = label
    new = feed(state, map(engine.read, untidy(card_payments(seed).to_dicts(), rng, "fraud")))
    table = engine.build(pl.DataFrame(old + new, engine.schema), 0).graph.table
    at = pl.int_range(len(table) - 70, len(table), dtype=pl.UInt32, eager=True)
    wanted = row_features(table, at).hstack(history_features(table, engine.schedule.windows, at))
    found = [engine.describe(state.accounts.past(row)) for row in table.rows[at].to_dicts()]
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


def sensitive_network(fanouts=(4, 2), delay=7 * DAY):
    """Random weights, made large enough for any one edge to show in the score."""
    torch.manual_seed(0)
    network = AccountNetwork(AttentionSettings(width=16, fanouts=fanouts)).eval()
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    network.calibration.copy_(torch.tensor([0.2, -0.1]))
    network.label_delay = delay
    return network


def account_events(seed, count, days):
    fraction = pl.Series(np.random.default_rng(seed).choice([0, 0, 0, 250, 999], count))
    events = random_events(seed, count, days).with_row_index("id")
    return events.with_columns(pl.col("time") + pl.duration(milliseconds=fraction)).sort(
        "time", "id"
    )


def arrived(rows, engine):
    """The batch history of rows in order of arrival, and each one's event number."""
    frame = pl.DataFrame(rows, engine.schema).with_row_index("arrival").sort("time", "arrival")
    return AccountHistory.of(frame, engine.label_delay), frame["arrival"].arg_sort()


@settings(max_examples=12)
@given(seeds, st.sampled_from([0, 7 * DAY]), st.sampled_from([(4, 2), (3,), (3, 2, 2)]))
def test_two_hop_scores_are_the_batchs_as_edges_and_habits_expire(seed, delay, fanouts):
    network, events = sensitive_network(fanouts, delay), account_events(seed, 300, days=300)
    engine = TwoHop(network, slack=seed % 2 * DAY)
    state, live, waiting = engine.build(engine.history(), 0), [], []
    for event in map(engine.read, events.to_dicts()):
        while waiting and time_of(waiting[0]) <= time_of(event) - delay / 2:
            due = waiting.pop(0)  # each label comes on its own, and in time
            state.relabel(due | {"label": None}, due["label"])
        live.append(state.score(unlabelled := event | {"label": None}))
        state.add(unlabelled)
        waiting += [event] * (event["label"] is not None)
    history = AccountHistory.of(events, delay)
    wanted = score_payments(network, history, history.payments)
    assert wanted.std() > 0.01
    np.testing.assert_allclose([s for s in live if s is not None], wanted, atol=2e-6)
    assert state.graph.edges < len(history.graph.link)  # of twice as many made


@settings(max_examples=12)
@given(seeds)
def test_edges_counts_and_labels_take_late_news_at_once(seed):
    engine, rng = TwoHop(sensitive_network(), slack=20 * DAY), np.random.default_rng(seed)
    state, rows = engine.build(engine.history(), 0), account_events(seed, 150, 100).to_dicts()
    events = feed(state, map(engine.read, untidy(rows, rng, "label")))
    history, numbers = arrived(events, engine)
    assert state.is_stale(events[-1])
    for event, number in [
        pair for pair in zip(events, numbers, strict=True) if pair[0]["merchant"]
    ][-8:]:
        _, links, records = state._described(event)
        live = grow_tree(state.graph, int(time_of(event)), links, records, engine.fanouts)
        trees = history.neighbourhoods(number, engine.fanouts)
        assert live.root.tolist() == [*trees.x[0].tolist(), *trees.payment[0].tolist()]
        # Only what was fixed when each edge was made waits for the rebuild.
        moving = np.hstack([live.senders[:, :6], live.senders[:, -3:]])
        wanted = torch.cat([trees.x[1:], trees.edge_attr[:, -3:]], 1)
        assert sorted(moving.tolist()) == sorted(wanted.tolist())


@pytest.mark.parametrize(("seed", "wait"), [(0, True), (1, False)])
def test_two_hop_scores_are_the_batchs_on_what_had_arrived(tmp_path, seed, wait):
    network, rng, exact = sensitive_network(), np.random.default_rng(seed), []
    engine, events = TwoHop(network, slack=20 * DAY), account_events(seed, 400, days=300)
    past = [engine.read(row) for row in events.head(350).to_dicts()]  # longer than a rebuild reads
    arrivals = untidy(events.tail(50).to_dicts(), rng, "label")
    with LiveScorer(engine, tmp_path / "live.db", events.head(350), wait) as scorer:
        for answer, rows in replay(scorer, arrivals, "id", "label", rng, 0.5):
            scorer.rebuild().result()
            if not answer.stale:
                history, numbers = arrived(past + [engine.read(row) for row in rows], engine)
                exact.append(score_payments(network, history, np.array(numbers[-1:]))[0])
                assert answer.score == pytest.approx(exact[-1], abs=2e-6)
            assert not (wait and answer.stale)
    assert len(exact) >= (10 if wait else 2)


def test_memory_is_released_when_nodes_never_return():
    engine = TwoHop(sensitive_network())
    state, sizes = engine.build(engine.history(), 0), []
    template = engine.read(account_events(0, 50, 1).filter(pl.col("online")).row(0, named=True))
    for day in range(600):
        fresh = dict.fromkeys(("id", "account", "merchant", "device", "town"), str(day))
        state.add(template | fresh | {"time": template["time"] + timedelta(day), "label": 1})
        parts = [part for part in vars(state.graph).values() if hasattr(part, "times")]
        held = [each for part in parts for each in vars(part).values() if hasattr(each, "__len__")]
        held += [each for part in held if isinstance(part, dict) for each in part.values()]
        sizes.append(sum(map(len, held)))
    assert max(sizes[400:]) <= 1.02 * max(sizes[200:400])


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"account": None}, "needs an account"),
        (dict.fromkeys(["merchant", "device", "ip", "receiver"]), "needs an account, and one of"),
        ({"time": "1931-01-01 00:00:00"}, "years 1970 to 2200"),
        ({"online": "perhaps"}, "'online' has 'perhaps'"),
        ({"amount": float("inf")}, "too large"),
    ],
)
def test_a_bad_event_is_explained(change, advice):
    with pytest.raises(FraudlabError, match=advice):
        TwoHop(sensitive_network()).read(account_events(0, 5, 1).row(0, named=True) | change)


def test_bad_missed_events_never_reach_the_database(model, tmp_path):
    engine, events = TwoHop(sensitive_network()), account_events(0, 20, 5)
    for spoilt, advice in (
        (events.drop("id"), "column 'id'"),
        (events.with_columns(label=2), "label"),
    ):
        with pytest.raises(FraudlabError, match=advice):
            LiveScorer(engine, tmp_path / "events.db", spoilt)
    with LiveScorer(engine, tmp_path / "events.db") as scorer:
        assert not scorer.score(events.row(0, named=True)).repeat
    with pytest.raises(FraudlabError, match="the model's mapping"):
        LiveScorer(CorePipeline(model), tmp_path / "payments.db", random_frame())


@pytest.mark.parametrize("delay", [0, 2 * DAY])
def test_two_hop_scores_are_the_batchs_at_the_delay_of_training(tmp_path, delay):
    events, quick = account_events(0, 200, days=30), AttentionSettings(batch_size=32, steps=20)
    history = AccountHistory.of(events, delay)
    network = train_attention(history, history.graph.time[-1], quick, device="cpu")
    with LiveScorer(TwoHop(network), tmp_path / "live.db") as scorer:
        live = [scorer.score(event).score for event in events.to_dicts()]
    wanted = score_payments(network, history, history.payments)
    np.testing.assert_allclose([s for s in live if s is not None], wanted, atol=2e-6)
    after_a_week = score_payments(network, AccountHistory.of(events, 7 * DAY), history.payments)
    assert np.abs(after_a_week - wanted).max() > 1e-3


def test_two_hop_never_guesses_the_delay():
    trained = sensitive_network(delay=DAY)
    with pytest.raises(FraudlabError, match="86,400 seconds, not 604,800"):
        TwoHop(trained, 7 * DAY)
    restored = AccountNetwork(trained.settings)
    restored.load_state_dict(trained.state_dict())
    with pytest.raises(FraudlabError, match="does not know its label delay"):
        TwoHop(restored)
    assert TwoHop(restored, DAY).fingerprint == TwoHop(trained, DAY).fingerprint


def test_a_database_knows_its_network_and_frees_a_replaced_state(tmp_path):
    with LiveScorer(TwoHop(sensitive_network()), tmp_path / "db", account_events(0, 20, 5)) as live:
        first_graph = weakref.ref(live.state.graph)
        live.rebuild().result()
        assert first_graph() is None
    recalibrated = sensitive_network()
    recalibrated.calibration[1] += 1
    for other in (recalibrated, sensitive_network((4, 3)), sensitive_network(delay=DAY)):
        with pytest.raises(FraudlabError, match="Another model"):
            LiveScorer(TwoHop(other), tmp_path / "db")
    LiveScorer(TwoHop(sensitive_network(), slack=DAY), tmp_path / "db").close()


def test_only_the_gat_runs_live():
    with pytest.raises(FraudlabError, match="GAT only"):
        TwoHop(AccountNetwork(AttentionSettings(layer="hgt")))
