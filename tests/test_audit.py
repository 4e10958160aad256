"""Planted faults are always named, and honest tables are never blocked."""

import json
from dataclasses import asdict, replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks import audit as benchmark
from fraudlab.assess.audit import audit
from fraudlab.datasets import Mapping, from_frame, read_table, simulate_bank
from fraudlab.datasets.sffsd import read_sffsd
from tests.conftest import public_file
from tests.worlds import MAPPING, positive_control, random_frame

FRAME = random_frame(rows=3_000)
ROW = pl.int_range(pl.len())


def findings(frame, kind, mapping=MAPPING):
    result = audit(from_frame(frame, mapping))
    json.dumps([asdict(finding) for finding in result.findings], allow_nan=False)
    return [finding for finding in result.findings if finding.kind == kind], result.table


@pytest.mark.parametrize("leak", benchmark.LEAKS)
@pytest.mark.parametrize(
    "seeds", [range(1), pytest.param(range(1, 10), marks=pytest.mark.slow)], ids=["one", "nine"]
)
def test_a_planted_leak_is_the_only_blocker(leak, seeds):
    for seed in seeds:
        table, column = benchmark.plant(positive_control(seed, rows=10_000), leak, seed)
        assert [(f.kind, f.column) for f in audit(table).blockers] == [("leak", column)]


@pytest.mark.parametrize(
    "seeds", [range(1), pytest.param(range(1, 10), marks=pytest.mark.slow)], ids=["one", "nine"]
)
def test_honest_worlds_are_not_blocked(seeds):
    for seed in seeds:
        assert not audit(positive_control(seed)).blockers
        for null_world in (False, True):
            assert not audit(simulate_bank(seed=seed, null_world=null_world).table).blockers


def test_the_handbook_is_blocked_only_by_its_scenario():
    entities = {"card": "CUSTOMER_ID", "merchant": "TERMINAL_ID"}
    mapping = Mapping(
        "TX_DATETIME", "TX_FRAUD", "7d", entities, "TX_AMOUNT", numeric=["TX_FRAUD_SCENARIO"]
    )
    result = audit(read_table(public_file("handbook"), mapping))
    assert [(f.severity, f.column) for f in result.findings if f.kind == "leak"] == [
        ("blocker", "TX_FRAUD_SCENARIO"),
        ("warning", "TX_AMOUNT"),  # its simulator makes every large payment a fraud
    ]


def test_sffsd_is_not_blocked():
    assert not audit(read_sffsd(public_file("sffsd"))).blockers


def test_accounts_that_only_thieves_use_are_no_leak():
    mules = pl.when(pl.col("fraud") == 1).then(pl.format("m{}", 101 + ROW % 6 * 2))
    honest = pl.format("m{}", 100 + ROW % 8 * 2)
    (found,), _ = findings(FRAME.with_columns(payee=mules.otherwise(honest)), "leak")
    assert (found.severity, found.column) == ("warning", "payee")


@pytest.mark.parametrize("placeholder", ["UNKNOWN", "n/a", "?", "0", "-1", "999999", "0.0.0.0"])
def test_placeholders_become_empty(placeholder):
    payee = pl.when(ROW % 3 == 0).then(pl.lit(placeholder)).otherwise("payee")
    (found,), table = findings(FRAME.with_columns(payee=payee), "placeholder")
    assert (found.column, found.figures) == ("payee", {"values": [placeholder], "rows": 1_000})
    assert (len(table), table.rows["merchant"].null_count()) == (3_000, 1_000)


def test_a_busy_merchant_number_zero_is_a_hub_and_stays():
    ranks = np.random.default_rng(0).zipf(1.3, FRAME.height) % 500 - 1
    frame = FRAME.with_columns(payee=np.abs(ranks))
    assert findings(frame, "placeholder")[0] == []
    (found,), table = findings(frame, "hub")
    assert (found.column, table.rows["merchant"].null_count()) == ("payee", 0)


def test_exactly_the_young_labels_become_unknown():
    (found,), table = findings(FRAME, "young_labels")
    young = table.rows["time"] > FRAME["when"].max() - timedelta(2)
    assert table.rows["label"].is_null().equals(young)
    assert found.figures["labels"] == young.sum() > 0
    assert findings(FRAME, "young_labels", replace(MAPPING, label_delay="0d"))[0] == []


def test_fraud_that_dries_up_questions_the_delay():
    unreported = FRAME.with_columns(fraud=pl.col("fraud") * (ROW < 2_500))
    assert "raise label_delay" in findings(unreported, "young_labels")[0][0].message


def test_only_an_id_makes_a_copy_safe_to_drop():
    twice = pl.concat([FRAME, FRAME.head(100)])
    (found,), table = findings(twice, "duplicates")
    assert (found.figures["rows"], len(table)) == (100, 3_000)
    (found,), table = findings(twice, "duplicates", replace(MAPPING, id=None))
    assert (found.figures["rows"], len(table)) == (100, 3_100)
    restated = pl.concat([FRAME, FRAME.head(7).with_columns(value=0.5)])
    (found,), table = findings(restated, "duplicates")
    assert (found.column, found.figures["rows"], len(table)) == ("ref", 7, 3_007)


def test_an_account_seen_in_its_other_role_is_not_new():
    frame = FRAME.with_columns(
        payer=pl.format("a{}", ROW % 20 + (ROW >= 2_400) * 20),
        payee=pl.format("a{}", ROW % 40),
    )
    apart = findings(frame, "unseen_entities")[0][0]
    assert (apart.column, apart.severity) == ("payer", "warning")
    assert apart.figures["share"] == pytest.approx(0.8, abs=0.01)
    shared = replace(MAPPING, same_accounts=["card", "merchant"])
    assert findings(frame, "unseen_entities", shared)[0][0].figures["share"] == 0


SCARCE = {
    "one row": FRAME.head(1),
    "no label": FRAME.drop("fraud"),
    "no fraud": FRAME.with_columns(fraud=0),
    "all fraud": FRAME.with_columns(fraud=1),
    "few": FRAME.with_columns(fraud=ROW % 100 == 0),
    "only early": FRAME.with_columns(fraud=pl.col("fraud") * (ROW < 1_000)),
    "one victim": FRAME.with_columns(fraud=(pl.col("payer") == "c1") & (ROW % 4 > 0)),
    "one instant": FRAME.with_columns(pl.col("when").max(), payee=None),
}


@pytest.mark.parametrize("frame", SCARCE.values(), ids=SCARCE)
def test_too_little_fraud_blocks(frame):
    (found,), table = findings(frame, "too_little_fraud", replace(MAPPING, vouched=["fraud"]))
    assert (found.severity, len(table)) == ("blocker", frame.height)
