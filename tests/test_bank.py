import polars as pl
import pytest

from benchmarks.bank import statistics
from fraudlab.datasets import load_bank, read_table, simulate_bank
from fraudlab.datasets.bank.scale import FULL_ROWS
from fraudlab.datasets.bank.thieves import METHODS
from fraudlab.errors import FraudlabError
from fraudlab.files import write_table
from fraudlab_support.drift import with_cramming
from tests.conftest import public_file


@pytest.fixture(scope="module")
def bank():
    return simulate_bank()


@pytest.mark.parametrize("rows", [1_000, 7_777])
@pytest.mark.parametrize("seed", range(5))
def test_a_seed_fixes_exactly_the_rows_asked_for(rows, seed):
    first, again, other = (simulate_bank(rows, s).transactions for s in (seed, seed, seed + 1))
    assert first.height == rows
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("rows", [0, 10**9])
def test_sizes_past_the_limits_are_refused(rows):
    with pytest.raises(FraudlabError, match="1,000 to 50,000,000"):
        simulate_bank(rows)


def test_rows_are_spelt_like_tabformers(bank):
    rows = bank.transactions.with_columns(pl.col(pl.Categorical).cast(pl.String))
    online = rows.filter(pl.col("Use Chip") == "Online Transaction")
    assert rows["User"].is_sorted()
    assert rows["Amount"].str.contains(r"^\$-?\d+\.\d\d$").all()
    assert rows["Amount"].str.starts_with("$-").any()
    assert rows["Merchant Name"].min() < -(2**62)
    assert rows["Errors?"].str.split(",").explode(empty_as_null=True).drop_nulls().n_unique() == 7
    assert online["Zip"].is_null().all() and online["Merchant State"].is_null().all()


def test_header_is_the_real_files(bank):
    real = pl.read_csv(public_file("tabformer-excerpt"), n_rows=1)
    assert bank.transactions.columns == real.columns


def test_every_label_is_true_and_some_fraud_is_never_labelled(bank):
    rows = bank.table.rows.select("label").with_columns(bank.table_truth["fraud_type"])
    assert set(rows.filter(label=1)["fraud_type"]) == set(METHODS)
    assert 0 < rows.drop_nulls().filter(label=0).height < 0.15 * rows["label"].sum()


def test_null_world_keeps_each_column_and_loses_the_habits(bank):
    null = simulate_bank(null_world=True).transactions
    for column in bank.transactions:
        assert column.sort().equals(null[column.name].sort())
    real, dealt = statistics(bank.transactions), statistics(null)
    assert dealt["95th percentile burst"] == 1 < real["median burst"]
    assert (
        dealt["rows % in 2018 that repeat a pair"] < real["rows % in 2018 that repeat a pair"] / 2
    )


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_written_bank_reads_back_the_same(tmp_path, ending):
    small, path = simulate_bank(3_000), tmp_path / f"bank.{ending}"
    write_table(small.transactions, path)
    assert read_table(path).rows.equals(small.table.rows)
    assert load_bank(str(path)).table.rows.equals(small.table.rows)


@pytest.mark.slow
def test_full_size_has_tabformers_texture():
    found = statistics(simulate_bank(FULL_ROWS).transactions)
    reported = {
        "users": 2_000,
        "cards": 6_139,
        "merchants": 100_343,
        "mccs": 109,
        "fraud %": 0.122,
        "fraud %, Swipe Transaction": 0.043,
        "fraud %, Chip Transaction": 0.077,
        "fraud %, Online Transaction": 0.676,
        "median burst": 2,
        "95th percentile burst": 9,
        "rows % after 2017 with an unseen card or merchant": 5,
    }
    assert {name: found[name] for name in reported} == pytest.approx(reported, rel=0.25)


def test_a_file_with_no_labels_is_no_bank(tmp_path):
    simulate_bank(1_000).transactions.drop("Is Fraud?").write_csv(tmp_path / "bank.csv")
    with pytest.raises(FraudlabError, match="no column 'Is Fraud"):
        load_bank(str(tmp_path / "bank.csv"))


def test_cramming_begins_on_its_date_which_the_bank_must_have():
    bank = simulate_bank(20_000)
    changed = with_cramming(bank, "2019-03-01")
    crammed = (changed.table_truth["fraud_type"] == "cramming").arg_true()
    assert crammed.min() >= changed.table.rows_before("2019-03-01")
    assert changed.transactions.head(20_000).equals(bank.transactions)
    for outside in ("2010-03-01", "2020-03-01"):
        with pytest.raises(FraudlabError, match=f"to 2019-12-31, not {outside}"):
            with_cramming(bank, outside)
