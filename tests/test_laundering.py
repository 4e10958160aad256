"""The laundering world holds its patterns, and no short cut to the label."""

from pathlib import Path

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from fraudlab.cli import main
from fraudlab.datasets import read_table, simulate_laundering
from fraudlab.datasets.laundering import LAUNDERING, PATTERNS
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision
from fraudlab.features import history_features, row_features
from tests.two_hops import WINDOWS, laundering_counts, laundering_ladder

WORLD = simulate_laundering()
ROWS = WORLD.transfers.hstack(WORLD.truth)
SCHEMES = ROWS.drop_nulls("scheme")
SIMULATE = "data simulate --world laundering"


@given(st.integers(1_000, 5_000), st.integers(0, 10**6))
@example(1_000, 0)
def test_any_size_and_seed_give_the_rows_asked_for(rows, seed):
    world = simulate_laundering(rows, seed)
    transfers = world.transfers
    assert transfers.height == world.truth.height == transfers["transfer_id"].n_unique() == rows
    assert transfers["time"].is_sorted() and (transfers["time"].dt.year() == 2019).all()
    assert (transfers["payer"] != transfers["payee"]).all() and (transfers["amount"] > 0).all()
    assert (world.table.rows["label"] == world.table_truth["scheme"].is_not_null()).all()


def test_the_seed_fixes_the_world():
    again = simulate_laundering()
    assert again.transfers.equals(WORLD.transfers) and again.truth.equals(WORLD.truth)
    assert not simulate_laundering(seed=1).transfers.equals(WORLD.transfers)


def test_there_are_hundreds_of_schemes_among_accounts_that_send_and_receive():
    assert set(ROWS["pattern"]) == set(PATTERNS.categories)
    assert set(SCHEMES["pattern"]) == set(LAUNDERING)
    assert SCHEMES["scheme"].n_unique() == SCHEMES.select("scheme", "pattern").n_unique() > 250
    payers, payees = set(ROWS["payer"]), set(ROWS["payee"])
    assert len(payers & payees) > 0.95 * len(payers | payees)
    assert WORLD.table.mapping.same_accounts == WORLD.table.entities


def test_money_arrives_before_it_moves_on():
    arrived = SCHEMES.group_by("scheme", step=pl.col("step") + 1, payer="payee").agg(
        arrived=pl.max("time")
    )
    onward = SCHEMES.filter(pl.col("step") > 0)
    traced = onward.join(arrived, on=["scheme", "step", "payer"])
    assert traced.height > 0.9 * onward.height  # the rest came through another bank
    assert (traced["arrived"] <= traced["time"]).all()


def test_each_pattern_has_its_shape():
    def widest(end):
        return pl.col(end).unique_counts().max()

    shapes = SCHEMES.group_by("pattern", "scheme").agg(
        spreads=widest("payer") > 2,
        gathers=widest("payee") > 2,
        returns=pl.first("payer") == pl.last("payee"),
    )
    usual = shapes.drop("scheme").group_by("pattern").agg(pl.all().mean() > 0.6)
    assert {pattern: tuple(signs) for pattern, *signs in usual.rows()} == {
        "fan_out": (True, False, False),
        "fan_in": (False, True, False),
        "cycle": (False, False, True),
        "chain": (False, False, False),
        "scatter_gather": (True, True, False),
        "gather_scatter": (True, True, False),
    }


def test_no_column_or_one_hop_count_gives_the_label_away():
    table, labels = WORLD.table, WORLD.table.rows["label"]
    one_hop = laundering_counts(table)["one hop"]
    for column in (*row_features(table), *history_features(table, WINDOWS), *one_hop):
        values = column.fill_nan(-1e9).clip(-1e9, 1e9)
        assert max(average_precision(labels, sign * values) for sign in (1, -1)) < 0.2, column.name
    for end in ("payer", "payee"):
        number = ROWS[end].cast(pl.String).str.slice(1).cast(pl.Int64)
        assert roc_auc_score(ROWS["is_laundering"], number) == pytest.approx(0.5, abs=0.08)


def test_two_hops_add_to_xgboost():
    found = laundering_ladder(WORLD)
    assert found["history"] < 0.35
    assert found["one hop"] + 0.1 < found["two hops"] < 0.8


def test_the_null_world_keeps_each_column_and_holds_no_structure():
    null = simulate_laundering(null_world=True)
    for column in WORLD.transfers:
        assert column.sort().equals(null.transfers[column.name].sort())
    found = laundering_ladder(null)
    assert max(found.values()) < found["row"] + 0.01 < 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((999,), "1,000 to 10,000,000"), ((10**10,), "1,000 to 10,000,000"), ((1_000, -1), "seed")],
)
def test_what_cannot_be_made_is_refused(arguments, message):
    with pytest.raises(FraudlabError, match=message):
        simulate_laundering(*arguments)


@pytest.mark.parametrize("out", ["world.csv", "world.parquet"])
def test_the_command_writes_the_world_and_its_mapping(folder, out):
    for seed in (0, 1):  # the second replaces the first
        assert main(f"{SIMULATE} --rows 3000 --seed {seed} --out {out}".split()) == 0
    assert read_table(out, "world.toml").rows.equals(simulate_laundering(3_000, 1).table.rows)


def test_the_command_replaces_nothing_else(refusal):
    Path("mine.csv").write_text("payer,payee\nA1,A2\n")
    assert "mine.csv exists" in refusal(f"{SIMULATE} --out mine.csv")
    assert "columns.toml exists" in refusal(f"{SIMULATE} --out columns.csv")
    assert "for the bank" in refusal(f"{SIMULATE} --slow-rings 1 --out world.csv")
    assert "not 0" in refusal(f"{SIMULATE} --rows 0 --out world.csv")
