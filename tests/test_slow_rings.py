"""The bank's dial from bursts to slow rings."""

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fraudlab.cli import main
from fraudlab.datasets import load_bank, read_table, simulate_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.errors import FraudlabError
from fraudlab_support.drift import with_cramming
from fraudlab_support.online_shop import online_export
from tests.two_hops import first_meetings, recent, ring_counts, ring_ladder

ROWS = 100_000
IS_RING = (pl.col("fraud_type").cast(pl.String) == "slow_ring").fill_null(False)


@pytest.fixture(scope="module")
def bank():
    return simulate_bank(ROWS, slow_rings=1)


def payments(bank):
    return bank.table.rows.hstack(bank.table_truth)


@given(st.integers(1_000, 4_000), st.integers(0, 10**6), st.floats(0, 1), st.booleans())
@example(1_000, 0, 1e-9, False)
@example(1_000, 0, 1.0, True)
def test_any_setting_gives_the_rows_asked_for_and_a_consistent_truth(rows, seed, dial, null):
    bank = simulate_bank(rows, seed, null, slow_rings=dial)
    assert bank.transactions.height == bank.truth.height == rows
    assert bank.transactions["Year"].is_between(2017, 2019).all()
    labelled = bank.truth.filter(bank.transactions["Is Fraud?"] == "Yes")
    assert labelled["fraud_type"].null_count() == 0
    for number in ("episode", "crew"):  # a ring never shares its number with a burst
        methods = bank.truth.drop_nulls(number).group_by(number).agg(pl.n_unique("fraud_type"))
        assert (methods["fraud_type"] == 1).all()


@pytest.mark.parametrize("dial", [0, 0.3, 0.7, 1])
def test_the_dial_is_the_share_of_the_fraud(dial):
    bank = load_bank("simulated", 40_000, 1, slow_rings=dial)
    fraud = bank.truth.drop_nulls("fraud_type")
    share = fraud.select(IS_RING.mean()).item()
    assert share == pytest.approx(dial, abs=0.1 if 0 < dial < 1 else 0)  # bursts vary in length
    assert fraud.height == pytest.approx(40_000 * bank.world.scale.fraud_rate, rel=0.25)
    assert ("club" in bank.truth) == (dial > 0)
    assert bank.transactions.equals(simulate_bank(40_000, 1, slow_rings=dial).transactions)


def test_a_ring_is_slow_and_keeps_changing_shops(bank):
    rings = payments(bank).filter(IS_RING)
    span = (pl.max("time") - pl.min("time")).dt.total_days()
    per_ring = rings.group_by("crew").agg(pl.n_unique("card", "merchant"), days=span).median()
    assert per_ring["days"][0] > 50 and per_ring["card"][0] > 30 and per_ring["merchant"][0] > 6
    per_card = rings.group_by("episode").agg(pl.len(), pl.n_unique("card", "crew"), days=span)
    assert (per_card["card"] == 1).all() and (per_card["crew"] == 1).all()
    assert per_card["len"].mean() < 2
    assert per_card.filter(pl.col("len") > 1)["days"].median() > 14


def test_clubs_are_honest_and_look_like_rings_but_are_neighbours(bank):
    counts = ring_counts(bank.table)["one hop"]
    rows = payments(bank).hstack(counts).with_columns(new=first_meetings(bank.table))
    rings, clubs = rows.filter(IS_RING), rows.drop_nulls("club")
    assert clubs["label"].sum() == 0 and clubs.height > 2 * rings.height
    for name in ("new", "customers"):
        assert clubs[name].mean() == pytest.approx(rings[name].mean(), rel=0.25)
    assert clubs["amount"].median() == pytest.approx(rings["amount"].median(), rel=0.4)

    def towns(members, group):
        return members.group_by(group).agg(pl.n_unique("home_city"))["home_city"].median()

    assert towns(clubs, "club") < 0.6 * towns(rings, "crew")


def test_the_evidence_is_in_the_merchants_other_customers(bank):
    table, counts = bank.table, ring_counts(bank.table)
    rows = payments(bank).with_columns(
        card=counts["one hop"]["known"],
        merchant=recent(table, table.rows["label"], "merchant", "merchant", 30, delay=7) > 0,
        customers=counts["two hops"]["suspects"] > 0,
    )
    seen = rows.filter(IS_RING).select(pl.mean("card", "merchant", "customers")).row(0, named=True)
    assert seen["merchant"] < 0.15 and seen["card"] < 0.5 < seen["customers"]


def test_two_hops_add_to_xgboost(bank):
    found = ring_ladder(bank)
    assert found["two hops"] > found["one hop"] + 0.03
    assert found["row"] < 0.2 and found["history"] < 0.5


def test_the_null_world_keeps_each_column_and_breaks_the_rings(bank):
    null = simulate_bank(ROWS, null_world=True, slow_rings=1)
    for column in bank.transactions:
        assert column.sort().equals(null.transactions[column.name].sort())
    rings = payments(null).filter(IS_RING)
    assert rings.select("crew", "merchant").n_unique() > 0.7 * rings.height
    assert simulate_activity(null).truth["cause_device"].count() == 0


def test_some_of_a_rings_cards_share_a_device(bank):
    activity = simulate_activity(bank)
    rings = activity.events.hstack(activity.truth).filter(IS_RING)
    assert rings.height == bank.truth.filter(IS_RING).height
    planted = rings.filter(pl.col("device") == pl.col("cause_device"))
    assert 0.2 < planted.height / rings.height < 0.4
    shared = planted.group_by("device").agg(pl.n_unique("card", "crew"))
    assert shared["card"].max() > 3 and shared["crew"].max() == 1


def test_the_lessons_own_methods_can_be_added(bank):
    assert {"slow_ring", "reshipping"} < set(online_export(bank)[1])
    assert {"slow_ring", "cramming"} < set(with_cramming(bank, "2019-03-01").truth["fraud_type"])


@pytest.mark.parametrize("dial", [-0.1, 1.1, float("nan")])
def test_a_share_outside_the_dial_is_refused(dial, refusal):
    with pytest.raises(FraudlabError, match="from 0 to 1"):
        load_bank("null-world", slow_rings=dial)
    assert "from 0 to 1" in refusal(f"data simulate --slow-rings={dial} --out bank.csv")


def test_the_command_turns_the_dial(folder):
    assert main(["data", "simulate", "--rows=3000", "--slow-rings=0.5", "--out=bank.csv"]) == 0
    assert read_table("bank.csv").rows.equals(simulate_bank(3_000, slow_rings=0.5).table.rows)
