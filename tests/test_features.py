"""The history features against their plain definitions, written as loops."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import history
from benchmarks.window_rivals import RIVALS
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features, row_features
from fraudlab.features.aggregates import node_aggregates
from fraudlab.graphs import Edges, Graph
from tests.worlds import MAPPING, random_frame

DAY = 86_400
WINDOWS = {"1h": 3_600, "3d": 3 * DAY}


def mean(values):
    return np.mean(values) if len(values) else np.nan


def spent(rows, since):
    return mean([row["amount"] for row in rows if row["time"] >= since and row["amount"]])


def coarse(rate):
    return 2 ** np.round(np.log2(rate)) if rate > 0 else rate


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(["0d", "2d"]))
def test_features_equal_their_definitions(seed, delay):
    gaps = np.random.default_rng(seed).random((4, 150)) < 0.1
    frame = random_frame(seed, rows=150, days=8).with_columns(
        pl.when(~pl.Series(gap)).then(name)
        for gap, name in zip(gaps, ["fraud", "payee", "value", "kind"], strict=True)
    )
    table = from_frame(frame, replace(MAPPING, label_delay=delay))
    rows = table.rows.with_columns(time=table.clock).to_dicts()
    computed = history_features(table, WINDOWS).with_columns(row_features(table)).to_dicts()
    for row, features in zip(rows, computed, strict=True):
        now, matured = row["time"], row["time"] - table.mapping.delay
        past = [other for other in rows if other["time"] < now]
        known = [o for o in past if o["time"] <= matured and o["label"] is not None]
        card = [other for other in past if other["card"] == row["card"]]
        card_labels = [other for other in known if other["card"] == row["card"]]
        sizes = [np.log1p(other["amount"]) for other in card if other["amount"] is not None]
        kind = [other["label"] for other in known if other["kind"] == row["kind"]]
        overall = sum(other["label"] for other in known) / max(1, len(known))
        good = [other["time"] for other in card_labels if other["label"] == 0]
        run = []  # the times of the frauds since the last legitimate payment
        for other in card_labels:
            run = [*run, other["time"]] if other["label"] else []
        pair = sum(other["merchant"] == row["merchant"] for other in card)
        at_merchant = sum(other["merchant"] == row["merchant"] for other in past)
        expected = {
            "card.payments_3d": sum(other["time"] >= now - 3 * DAY for other in card),
            "card.since_last": now - card[-1]["time"] if card else np.nan,
            "card.usual_amount": mean(sizes),
            "card.fraud_rate": mean([other["label"] for other in card_labels]),
            "card.frauds_3d": sum(o["label"] for o in card_labels if o["time"] > matured - 3 * DAY),
            "card.since_good": now - good[-1] if good else np.nan,
            "card.since_frauds_began": now - run[0] if run else np.nan,
            "card.spending_3d_over_usual": spent(card, now - 3 * DAY) / spent(card, -np.inf),
            "card.merchant.payments": pair if row["merchant"] else np.nan,
            "merchant.payments": coarse(at_merchant) if row["merchant"] else np.nan,
            "kind.share": coarse(mean([other["kind"] == row["kind"] for other in past])),
            "kind.fraud_rate": coarse((sum(kind) + 50 * overall) / (len(kind) + 50)),
        }
        if delay == "0d":  # there the window's far edge is inclusive, like the payments'
            del expected["card.frauds_3d"]
        found = {name: features[name] for name in expected}
        assert found == pytest.approx(expected, abs=1e-3, nan_ok=True)


def test_two_hop_share_leaves_out_a_cards_own_fraud():
    # Cards 0, 1 and 2 paid merchant 0; card 2 also paid merchant 1. Card 0 was hit.
    edges = Edges(torch.tensor([0, 1, 2, 2]), torch.tensor([0, 0, 0, 1]), torch.ones(4))
    graph = Graph({"card": 3, "merchant": 2}, {("card", "merchant"): edges})
    hit = {"card": torch.tensor([1.0, 0, 0]), "merchant": torch.zeros(2)}
    found = {
        f"{kind}.{name}": values.tolist() for kind, name, values in node_aggregates(graph, hit)
    }
    assert found["merchant.card_hit_share"] == pytest.approx([1 / 3, 0])
    assert found["card.merchant_two_hop_hit_share"] == pytest.approx([0, 1 / 3, 1 / 6])
    assert found["card.merchant_two_hop_hit_max"] == pytest.approx([0, 1 / 3, 1 / 3])


def test_table_features_do_not_wait_for_torch():
    program = "import sys, fraudlab_support.recipe_polars; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("count", [0, 1, 40, 150])
def test_rows_may_be_asked_about_in_any_order_or_twice(count):
    table = from_frame(random_frame(0, rows=150, days=8), MAPPING)
    at = pl.Series(np.random.default_rng(count).integers(150, size=count), dtype=pl.UInt32)
    assert history_features(table, WINDOWS, at).equals(history_features(table, WINDOWS)[at])
    assert row_features(table, at).equals(row_features(table)[at])


@pytest.mark.parametrize("delay", ["0d", "2d"])
def test_late_rows_get_the_same_features_from_counts_of_the_early_ones(delay):
    table = from_frame(random_frame(1, rows=150, days=8), replace(MAPPING, label_delay=delay))
    whole = row_features(table)
    for start in range(0, 150, 7):
        at = pl.Series([149, start], dtype=pl.UInt32)
        assert row_features(table, at).equals(whole[at])


@pytest.mark.parametrize("rival", RIVALS)
def test_the_benchmarks_rivals_compute_our_columns(rival):
    table = from_frame(history.payments("bank", 4_000), history.MAPPING)
    frame = table.rows.with_columns(pl.col("time").dt.epoch("s"))
    theirs = RIVALS[rival](frame, table.entities, history.LENGTHS, history.DELAY)
    ours = history_features(table, history.LENGTHS)
    assert theirs.width == 38
    history.require_equal(ours, theirs, rival)
    with pytest.raises(FraudlabError, match="other values"):
        history.require_equal(ours, theirs.reverse(), rival)
