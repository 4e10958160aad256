"""Lesson 01's recipe gives one answer in pandas and Polars, and no row sees its own label."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from benchmarks.preprocess import require_equal
from fraudlab.datasets import public, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab_support import recipe_pandas, recipe_polars
from fraudlab_support.recipe_pandas import ERROR_FLAGS, FOLDS, RATES, SMOOTHING


@pytest.fixture(scope="module")
def export():
    return simulate_bank(5_000).transactions.with_columns(pl.col(pl.Categorical).cast(pl.String))


@pytest.fixture(
    params=[partial(recipe_pandas.preprocess, device="cpu"), recipe_polars.preprocess],
    ids=["pandas", "polars"],
)
def prepare(request, tmp_path):
    def prepared(frame):
        frame.write_csv(tmp_path / "payments.csv")
        return pl.DataFrame(request.param(tmp_path / "payments.csv"))

    return prepared


def assert_recipes_agree(path):
    reference = recipe_pandas.preprocess(path, "cpu")
    assert not reference.isna().any().any()
    fast = recipe_polars.preprocess(path).to_pandas()
    pd.testing.assert_frame_equal(fast, reference, rtol=1e-6, atol=0)


def test_for_cudf_no_text_is_read_as_a_category(export, tmp_path, monkeypatch):
    """cuDF raises on `category == "Yes"` in a file with no fraud. pandas stands in for it here."""
    export.write_csv(path := tmp_path / "payments.csv")
    expected = recipe_pandas.preprocess(path, "cpu")
    cudf = SimpleNamespace(__name__="cudf", read_csv=pd.read_csv)
    monkeypatch.setattr(recipe_pandas, "table_backend", lambda _: SimpleNamespace(pandas=cudf))
    assert recipe_pandas.read_payments(path).select_dtypes("category").empty
    pd.testing.assert_frame_equal(recipe_pandas.preprocess(path), expected)


def relabelled(export, where):
    flipped = pl.col("Is Fraud?").replace({"Yes": "No", "No": "Yes"})
    return export.with_columns(pl.when(where).then(flipped).otherwise("Is Fraud?"))


@pytest.mark.parametrize(
    "keep",
    [
        pytest.param(pl.lit(True), id="all"),
        pytest.param(pl.col("Year") < 2018, id="no later rows"),
        pytest.param(pl.col("Year") >= 2018, id="no training rows"),
        pytest.param(pl.col("Errors?").is_null(), id="no errors"),
        pytest.param(pl.col("Zip").is_null(), id="no zips"),
        pytest.param(pl.int_range(pl.len()) == 0, id="one row"),
    ],
)
def test_recipes_agree(export, keep, tmp_path):
    export.filter(keep).write_csv(tmp_path / "payments.csv")
    assert_recipes_agree(tmp_path / "payments.csv")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_recipes_agree_across_blocks_with_no_last_line_end(export, line_end, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe_polars, "BLOCK_BYTES", 50_000)
    text = export.write_csv(line_terminator=line_end).rstrip()
    (tmp_path / "payments.csv").write_bytes(text.encode())
    assert_recipes_agree(tmp_path / "payments.csv")


def test_recipes_agree_on_the_real_excerpt():
    assert_recipes_agree(public.find("tabformer-excerpt") or pytest.skip("no TabFormer excerpt"))


def test_rates_match_their_definition(export, prepare):
    rates = prepare(export)["zip_rate"]
    zips, years = export["Zip"].fill_null(0).to_numpy(), export["Year"].to_numpy()
    fold = ((export["User"] + export["Card"]) % FOLDS).to_numpy()
    fraud = (export["Is Fraud?"] == "Yes").to_numpy()
    for row in range(0, len(export), 37):
        teachers = (years < 2018) & ((fold != fold[row]) | (years[row] >= 2018))
        alike = fraud[teachers & (zips == zips[row])]
        expected = (alike.sum() + SMOOTHING * fraud[teachers].mean()) / (len(alike) + SMOOTHING)
        assert rates[row] == pytest.approx(expected, rel=1e-5)


def test_no_label_of_a_card_reaches_its_own_training_rows(export, prepare):
    user, card = export.filter(pl.col("Year") < 2018).select("User", "Card").row(0)
    own = (export["User"] == user) & (export["Card"] == card) & (export["Year"] < 2018)
    before, after = (prepare(rows).select(*RATES) for rows in (export, relabelled(export, own)))
    assert before.filter(own).equals(after.filter(own))
    assert not before.equals(after)


def test_later_labels_reach_no_feature(export, prepare):
    changed = relabelled(export, pl.col("Year") >= 2018)
    assert prepare(export).drop("label").equals(prepare(changed).drop("label"))


def test_card_ids_do_not_collide(export, prepare):
    cards = export.head(2).with_columns(User=pl.Series([1, 11]), Card=pl.Series([11, 1]))
    assert prepare(cards)["card"].to_list() == [111, 1101]
    with pytest.raises(FraudlabError, match="'Card' holds 100"):
        prepare(cards.with_columns(Card=pl.Series([100, 0])))


def test_awkward_values_survive(export, prepare):
    rows = export.head(3).with_columns(
        pl.Series("Merchant Name", [2**62 + 1, 2**62, -(2**63)]),
        pl.Series("Errors?", ["Bad PIN,Insufficient Balance", None, "Bad CVV"]),
        Amount=pl.Series(["$-292.00", "$0.00", "$1234.50"]),
        Year=pl.Series([2017, 2018, 2019]),
    )
    prepared = prepare(rows)
    assert prepared["merchant"].to_list() == [2, 1, 0]
    assert prepared["unseen"].to_list() == [False, True, True]
    assert prepared["amount"].to_list() == [-292, 0, 1234.5]
    flagged = [[name for name in ERROR_FLAGS if row[name]] for row in prepared.to_dicts()]
    assert flagged == [["bad_pin", "insufficient_balance"], [], ["bad_cvv"]]


def test_benchmark_refuses_unequal_tables(tmp_path):
    for side, last in {"a": 10_000_000, "b": 10_000_001}.items():
        (tmp_path / side).mkdir()
        np.save(tmp_path / side / "card", np.array([1, last]))
    with pytest.raises(FraudlabError, match="column 'card'"):
        require_equal(tmp_path / "a", tmp_path / "b")
