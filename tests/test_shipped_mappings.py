"""The mappings that come with the package: Bitcoin OTC's, and that of IBM's laundering layout."""

import hashlib
import shlex
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from fraudlab.cli import main
from fraudlab.cli.models import train
from fraudlab.datasets import public, read_table, simulate_laundering
from fraudlab.datasets.bitcoin_otc import read_bitcoin_otc
from fraudlab.errors import FraudlabError
from tests.conftest import public_file
from tests.test_reading_mappings import LAUNDERING_HEADER

RATINGS = b"7,8,3,1300000000.25\n8,7,-1,1300000060.5\n9,8,-10,1300090000\n"


def columns_of(name):
    return train.make_context("train", ["t", "--columns", name, "--out", "m"]).params["columns"]


def test_get_leaves_ratings_that_train_reads_without_the_rating(folder, monkeypatch, capsys):
    entry = replace(public.SETS["bitcoin_otc"], sha256=hashlib.sha256(RATINGS).hexdigest())
    monkeypatch.setitem(public.SETS, "bitcoin_otc", entry)
    monkeypatch.setenv("FRAUDLAB_DATA", "my data")
    monkeypatch.setenv("FRAUDLAB_MIRROR", "mirror")
    Path("mirror", entry.file).parent.mkdir(parents=True)
    Path("mirror", entry.file).write_bytes(RATINGS)
    assert main(["data", "get", "bitcoin_otc"]) == 0
    command = shlex.split(capsys.readouterr().out.split("To train on it: fraudlab train")[1])
    options = train.make_context("train", command).params
    table = read_table(options["path"], options["columns"])
    assert table.rows.drop("source_row").rows() == [
        (datetime(2011, 3, 13, 7, 6, 40, 250_000), "7", "8", "1", 0),
        (datetime(2011, 3, 13, 7, 7, 40, 500_000), "8", "7", "2", 1),
        (datetime(2011, 3, 14, 8, 6, 40), "9", "8", "3", 1),
    ]
    assert table.mapping.same_accounts == table.entities and table.mapping.delay == 86_400
    assert read_bitcoin_otc(public.find("bitcoin_otc")).rows.equals(table.rows)

    options["columns"].write_text("# edited")
    assert main(["data", "get", "bitcoin_otc"]) == 0
    assert options["columns"].read_text() == "# edited"


def test_the_real_ratings_have_the_published_counts():
    table = read_bitcoin_otc(public_file("bitcoin_otc"))
    assert len(table) == 35_592
    assert len({*table.rows["rater"], *table.rows["rated"]}) == 5_881
    test = table.since("2013-12-29 04:09:05").rows["label"]
    assert (test.sum(), len(test)) == (755, 5_339)


@pytest.mark.parametrize("contents", [None, "", "rater,rated,rating,time\n", "1,+1\n"])
def test_another_file_is_not_taken_for_the_ratings(tmp_path, contents):
    if contents is not None:
        (tmp_path / "other.csv").write_text(contents)
    with pytest.raises(FraudlabError, match="data get bitcoin_otc"):
        read_bitcoin_otc(tmp_path / "other.csv")


def test_ibms_layout_is_read_by_its_name(folder):
    Path("ibm.csv").write_text(
        f"{LAUNDERING_HEADER}"
        "2022/09/01 00:20,010,8000A1,010,8000A1,5.00,Euro,5.00,Euro,Reinvestment,0\n"
        "2022/09/02 13:05,010,8000A1,10,8000A1,700.50,Yen,4.75,Euro,ACH,1\n"
    )
    rows = read_table("ibm.csv", columns_of("ibm_laundering")).rows
    assert rows.select("time", "payer", "payee", "amount", "Amount_Received", "label").rows() == [
        (datetime(2022, 9, 1, 0, 20), "010/8000A1", "010/8000A1", 5, 5, 0),
        (datetime(2022, 9, 2, 13, 5), "010/8000A1", "10/8000A1", 4.75, 700.5, 1),
    ]


def test_ten_days_in_ibms_layout_train_and_score(folder):
    def account(name):
        return f"0{int(name[1:]) % 7},8000{int(name[1:]) // 7:05X}"

    lines = []
    for number, time, payer, payee, amount, label in simulate_laundering(4_000).transfers.rows():
        when = datetime(2022, 9, 1) + (time - datetime(2019, 1, 1)) / 18
        ends = f"{account(payer)},{account(payee if number % 10 else payer)}"
        lines += [f"{when:%Y/%m/%d %H:%M},{ends},{amount},Euro,{amount},Euro,ACH,{label}\n"]
    Path("ibm.csv").write_text(LAUNDERING_HEADER + "".join(lines))
    train = "train ibm.csv --columns ibm_laundering --model history --out model"
    score = "score model ibm.csv --columns ibm_laundering --out scores.csv"
    assert main(train.split()) == main(score.split()) == 0
    scores, dirty = pl.read_csv("scores.csv")["score"], pl.read_csv("ibm.csv")["Is Laundering"] == 1
    assert scores.filter(dirty).mean() > scores.filter(~dirty).mean()


def test_the_users_own_file_comes_before_a_shipped_one(folder):
    Path("ibm_laundering").write_text("")
    assert columns_of("ibm_laundering") == Path("ibm_laundering")
    assert columns_of("missing.toml") == Path("missing.toml")
