"""The bank's devices, addresses, logins and transfers agree with its payments and its truth."""

from dataclasses import replace

import polars as pl
import pytest

from fraudlab import pipeline
from fraudlab.datasets import from_frame, simulate_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.errors import FraudlabError
from tests.conftest import QUICK

BANK = simulate_bank(40_000)
ACTIVITY = simulate_activity(BANK)
EVENTS = ACTIVITY.events.hstack(ACTIVITY.truth)
HONEST = EVENTS.filter(pl.col("episode").is_null())


def test_payments_are_the_banks_own_and_only_what_is_online_has_a_session():
    payments = EVENTS[ACTIVITY.payments]
    shared = "time", "card", "merchant", "amount", "label"
    assert payments.select(shared).equals(BANK.table.rows.select(shared))
    assert payments["fraud_type"].equals(BANK.table_truth["fraud_type"])
    assert payments.select("device", "ip").equals(ACTIVITY.table.rows.select("device", "ip"))
    connected = EVENTS["online"].fill_null(False) | (EVENTS["kind"] == "login")
    assert all((EVENTS[name].is_not_null() == connected).all() for name in ("device", "ip"))
    assert EVENTS["time"].is_sorted()


def test_the_same_seed_gives_the_same_activity():
    again = simulate_activity(simulate_bank(40_000))
    assert again.events.equals(ACTIVITY.events)
    assert again.truth.equals(ACTIVITY.truth)


def test_each_planted_cause_is_in_the_data():
    frauds = EVENTS.filter(pl.col("episode").is_not_null(), kind="payment")
    for name in ("device", "ip"):
        planted = frauds.drop_nulls(f"cause_{name}").select(
            "account", pl.col(f"cause_{name}").alias(name)
        )
        assert planted.height > 50
        assert planted.join(EVENTS, on=["account", name], how="anti").is_empty()
    assert not set(frauds["cause_device"].drop_nulls()) & set(HONEST["device"])
    frauds = frauds.drop_nulls("cause_transfer")
    transfers = EVENTS[frauds["cause_transfer"]]
    assert frauds.height > 20
    assert (transfers["time"] < frauds["time"]).all()
    assert (
        (transfers["account"] == frauds["account"]) | (transfers["receiver"] == frauds["account"])
    ).all()
    alone = EVENTS.filter(pl.col("fraud_type").is_in(["stolen_card", "first_party"]))
    assert alone.select(pl.col("^cause_.*$").is_null().all()).to_numpy().all()


def test_every_sign_has_an_innocent_look_alike():
    accounts = pl.col("account").n_unique()
    assert (HONEST.drop_nulls("device").group_by("device").agg(accounts)["account"] > 1).sum() > 50
    assert (HONEST.drop_nulls("ip").group_by("ip").agg(accounts)["account"] > 10).sum() > 10
    assert len(set(EVENTS["cause_ip"].drop_nulls()) & set(HONEST["ip"])) > 3
    first_uses = EVENTS.drop_nulls("device").unique(["account", "device"], keep="first")
    assert first_uses.filter(kind="payment")["episode"].is_null().mean() > 0.7


def test_in_the_null_world_a_device_says_nothing_of_fraud():
    def fraud_after_fraud(activity):
        """How many times likelier an online payment is fraud if its device's last one was."""
        online = activity.events.filter("online")
        return online.filter(pl.col("label").shift().over("device") == 1)["label"].mean() / (
            online["label"].mean()
        )

    null = simulate_activity(simulate_bank(40_000, null_world=True))
    assert fraud_after_fraud(ACTIVITY) > 5
    assert fraud_after_fraud(null) < 2  # bursts still share a date, and so a generation of phones
    assert null.truth.select(pl.col("^cause_.*$").is_null().all()).to_numpy().all()


def test_the_core_pipeline_trains_on_devices_and_addresses():
    table = simulate_activity(simulate_bank(3_000)).table
    model = pipeline.train(table.before("2019-06-01"), QUICK)
    assert any(name.startswith("device.") for name in model.trees.feature_names)
    assert pipeline.score(model, table.since("2019-06-01"))["score"].is_between(0, 1).all()


def test_a_file_has_no_activity():
    with pytest.raises(FraudlabError, match="records no devices"):
        simulate_activity(replace(BANK, world=None))


def test_the_table_is_what_reading_its_export_gives():
    bank = simulate_bank(5_000)
    table = simulate_activity(bank).table
    sessions = table.rows.sort("source_row").select(Device="device", IP="ip")
    assert from_frame(bank.transactions.hstack(sessions), table.mapping).rows.equals(table.rows)
