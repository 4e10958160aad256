"""`fraudlab label`, on lists as people save them."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import fraudlab
from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame
from fraudlab.pipeline.preparation import Repairs
from tests.worlds import MAPPING, on_days, random_frame

WEEK = random_frame().filter(on_days(28, 35))
FRAUDS = WEEK.filter(fraud=1)
A, B = FRAUDS["ref"].head(2)


@pytest.fixture
def unlabelled(model, folder):
    """A saved model that has been updated with a week of payments, and none of their labels."""
    updated = pipeline.updated(model, from_frame(WEEK.drop("fraud"), MAPPING))
    pipeline.save_model(updated, "model")
    return updated


def stored():
    return pipeline.load_model("model").history.since("2024-01-29").rows


def label(text, *options):
    Path("list.csv").write_text(text, encoding="utf-8")
    assert main(["label", "model", "list.csv", *options]) == 0
    return stored()


def test_a_list_of_frauds_gives_the_scores_of_a_labelled_export(model, unlabelled, capsys):
    label("\n".join(FRAUDS["ref"]))
    assert f"{len(FRAUDS)} to fraud" in capsys.readouterr().out
    later = random_frame().filter(on_days(35, 40))
    wanted = fraudlab.score(pipeline.updated(model, from_frame(WEEK, MAPPING)), later)
    assert fraudlab.score("model", later).equals(wanted)
    assert not fraudlab.score(unlabelled, later).equals(wanted)
    label("\n".join(FRAUDS["ref"]))  # twice, which must not use up the undo
    assert main(["undo", "model"]) == 0
    assert stored()["label"].is_null().all()


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"{A},\n{B},\n",
        f"ref,\n{A},\n{B},\n",
        f"\ufeffREF\r\n{A}\r\n\r\n {B} \r\n",
        f"Chargebacks, week 5\nref\n{A}\n{B}\n{A}\n",
        f"Chargebacks\n\nPayment\n{A}\n{B}\n",
        f"id;Payment;Reason\n1;{A};stolen\n2;{B};lost card\n;;\n",
        f"{A}\t12.5\n{B}\t3.0\n",
        f"ref,when\n{A},2024-01-29\n{B},2024-01-29\n",
        FRAUDS.head(2)
        .select("ref", pl.col("when").dt.strftime("%d/%m/%Y").alias("Date"))
        .write_csv(),
    ],
)
def test_a_list_as_people_save_it(unlabelled, text):
    rows = label(text, "--only-listed")
    assert dict(rows.drop_nulls("label").select("id", "label").rows()) == {A: 1, B: 1}
    assert "label.time" not in rows


def test_a_workbook_and_parquet(unlabelled):
    FRAUDS.head(1).select("ref").write_excel("list.xlsx")
    FRAUDS.slice(1, 1).select("ref", "fraud").write_parquet("list.parquet")
    for name in "list.xlsx", "list.parquet":
        assert main(["label", "model", name]) == 0
    assert set(stored().filter(label=1)["id"]) == {A, B}


@pytest.mark.parametrize("only_listed", [(), ("--only-listed",)])
def test_dates_change_no_score_before_them(unlabelled, only_listed):
    pipeline.save_model(replace(unlabelled, repairs=Repairs()), "model")  # 0s alone are no lull
    label(f"{WEEK.filter(fraud=0)['ref'][-1]},2024-03-01", *only_listed)
    later = random_frame().filter(on_days(35, 40))
    before = fraudlab.score("model", later)["score"]
    label(FRAUDS.select("ref", reported=pl.lit("6 Feb 2024")).write_csv(), *only_listed)
    after, known = fraudlab.score("model", later)["score"], later["when"].dt.day() > 6
    assert after.filter(~known).equals(before.filter(~known))
    assert not after.filter(known).equals(before.filter(known))


def test_verdicts_touch_only_their_rows_and_a_fraud_is_withdrawn_only_on_request(unlabelled):
    rows = label(f"ref,Verdict\n{A},fraud\n{B},legitimate\n")
    assert dict(rows.drop_nulls("label").select("id", "label").rows()) == {A: 1, B: 0}
    assert label(f"ref,fraud\n{A},0\n").filter(id=A)["label"].item() == 1
    assert label(f"ref,fraud\n{A},0\n", "--withdraw-frauds").filter(id=A)["label"].item() == 0
    WEEK.write_csv("week.csv")
    assert main(["score", "model", "week.csv", "--out", "scores.csv", "--update"]) == 0
    assert stored().filter(pl.col("id").is_in([A, B])).sort("time")["label"].to_list() == [0, 1]
    assert label(A).filter(id=A)["label"].item() == 1


def test_a_later_update_keeps_a_labels_time(unlabelled):
    known = FRAUDS["when"][0] + timedelta(hours=3)
    times = label(f"ref,reported\n{A},{known}\n").filter(id=A)["label.time"]
    WEEK.write_csv("week.csv")
    assert main(["score", "model", "week.csv", "--out", "scores.csv", "--update"]) == 0
    assert (
        stored().filter(id=A)["label.time"].item()
        == times.item()
        == unlabelled.history.clock_at(known)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"ref\n{A}\nt9999\n", "'t9999' in row 3"),
        ("ref\n", "lists no ids"),
        (f"ref,note\n{A},x\n,y\n", "row 3: column 'ref' has an empty cell"),
        (f"ref,fraud\n{A},1\n{A},0\n", "both fraud and legitimate"),
        (f"ref,fraud\n{A},perhaps\n", "row 2: column 'fraud' has 'perhaps'"),
        (f"ref,upheld\n{A},yes\n{B},no\n", "--label-column"),
        (f"ref,opened,closed\n{A},2024-02-20,2024-02-25\n", "--time-column"),
        (f"ref,reported\n{A},2023-02-20\n", "before its payment"),
        (f"ref,reported\n{A},03/04/2024\n", "either way round"),
        (f"first,second\n{A},{B}\n", "--id-column"),
    ],
)
def test_a_list_that_cannot_be_trusted_is_refused(unlabelled, refusal, text, cause):
    Path("list.csv").write_text(text)
    assert cause in refusal("label model list.csv")


def test_unknown_ids_are_left_out_on_request(unlabelled, capsys):
    assert label(f"t9999\n{A}\n", "--skip-unknown").filter(label=1)["id"].to_list() == [A]
    assert "1 of the 2 ids" in capsys.readouterr().out
