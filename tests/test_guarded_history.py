"""`score` takes only what continues the history, and an update loses nothing."""

import resource
import stat
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.pipeline import storage
from fraudlab.pipeline.preparation import Repairs
from fraudlab.pipeline.scoring import with_history
from tests.conftest import QUICK
from tests.worlds import MAPPING, breaches, on_days, relabelled

FRAME = breaches()
PAST, NEW = FRAME.filter(on_days(0, 60)), FRAME.filter(on_days(60, 80))
ROW, WHEN, VALUE = pl.int_range(pl.len()), pl.col("when"), pl.col("value")
SCORE = "score model table.csv --out scores.csv"


def train(frame):
    return pipeline.train(from_frame(frame, MAPPING), replace(QUICK, model="history"))


@pytest.fixture(scope="module")
def trained():
    return train(PAST)


@pytest.fixture
def saved(folder, trained):
    pipeline.save_model(trained, "model")


def run(command, frame=None):
    if frame is not None:
        frame.write_csv("table.csv")
    assert main(command.split()) == 0


def history():
    return pipeline.load_model("model").history.rows


def where(rows, column, value):
    return NEW.with_columns(pl.when(rows).then(value).otherwise(column).alias(column))


BREAKS = {
    "a gap": (NEW.filter(on_days(70, 80)), "a gap of 10 days"),
    "a missing week": (NEW.filter(~on_days(65, 72)), "a gap of 7 days"),
    "a late year": (where(ROW == 5, "when", WHEN.dt.offset_by("18y")).head(9), "Row 6 "),
    "an early year": (where(ROW == 5, "when", WHEN.dt.offset_by("-1y")), "Row 6 "),
    "capitals": (where(True, "payer", pl.col("payer").str.to_uppercase()).head(20), "'payer'"),
    "padded midway": (
        where(ROW > 3_000, "payee", pl.col("payee").str.replace("m", "m00")),
        "'payee'",
    ),
    "hashed ids": (where(True, "payee", pl.col("payee").hash().cast(pl.String)), "'payee'"),
    "renamed categories": (where(True, "kind", pl.col("kind") + " payment"), "'kind'"),
    "cents": (where(True, "value", VALUE * 100).head(40), "other units"),
    "cents at first": (where(ROW < 600, "value", VALUE * 100), "other units"),
    "cents at last": (where(ROW >= 3_700, "value", VALUE * 100), "other units"),
    "a small file's late month": (
        where(ROW == 5, "when", WHEN.dt.offset_by("2mo")).head(80),
        "Row 6 ",
    ),
    "an empty column": (where(True, "value", None), "'value' is empty"),
    "a column of placeholders": (where(True, "payee", pl.lit("NULL")), "'payee' is empty"),
    "renamed overlap": (
        FRAME.filter(on_days(50, 70)).with_columns(pl.col("ref").str.to_uppercase()),
        "another 'ref'",
    ),
    "thousands midway": (where(ROW > 1_500, "value", VALUE / 1_000), "other units"),
}


@pytest.mark.parametrize(("frame", "cause"), BREAKS.values(), ids=BREAKS)
def test_a_break_is_refused_until_it_is_forced(saved, refusal, frame, cause):
    frame.write_csv("table.csv")
    for command in (SCORE, f"{SCORE} --update", "serve model --payments table.csv --export x"):
        said = refusal(command)
        assert cause in said and said.count("--") == 1 and "--force" in said
    run(f"{SCORE} --force")
    assert len(pl.read_csv("scores.csv")) == len(frame)


CONTINUATIONS = {
    "overlap": FRAME.filter(on_days(30, 70)),
    "rescoring": PAST,
    "rescoring the dearest": PAST.top_k(200, by="value"),
    "one row": NEW.head(1),
    "a small file with a quiet weekend": pl.concat(
        [NEW.head(20), NEW.filter(on_days(63, 64))[:20]]
    ),
    "a few rows of a month": NEW.gather_every(500),
    "a few newcomers": where(True, "payer", "new" + pl.col("payer")).head(30),
    "one large payment": where(True, "value", pl.lit(1e6)).head(1),
    "card testing": where(ROW % 4 > 0, "value", pl.lit(0.5)).head(400),
    "many newcomers": where(ROW % 3 > 0, "payer", pl.format("new{}", ROW)),
    "a flood of one small amount": where(ROW.is_between(500, 1_200), "value", pl.lit(0.5)),
    "many empty amounts": where(ROW % 4 > 0, "value", None),
}


@pytest.mark.parametrize("frame", CONTINUATIONS.values(), ids=CONTINUATIONS)
def test_what_continues_the_history_is_never_refused(trained, frame):
    assert len(pipeline.score(trained, from_frame(frame, MAPPING))) == len(frame)


def test_a_small_file_after_a_gap_is_scored_with_a_warning(trained, caplog):
    assert len(pipeline.score(trained, from_frame(NEW.tail(5), MAPPING))) == 5
    assert "lack the recent past" in caplog.text and "a gap of 20 days" in caplog.text


def test_a_pause_like_those_in_the_history_is_no_gap(trained):
    weekdays = FRAME.filter(WHEN.dt.weekday() < 6)
    monday = from_frame(weekdays.filter(on_days(63, 64)), MAPPING)
    assert len(pipeline.score(train(weekdays.filter(on_days(0, 63))), monday)) == len(monday)
    with pytest.raises(FraudlabError, match="a gap of 3 days"):
        pipeline.score(trained, monday)


def test_one_forced_row_sets_no_precedent(trained):
    wild = where(True, "when", WHEN.dt.offset_by("18y")).head(1)
    cents = where(True, "value", VALUE * 100)
    for forced, later, cause in (
        (wild, NEW.filter(on_days(70, 80)), "a gap of 10 days"),
        (cents.head(300), cents.slice(300), "other units"),
    ):
        model = pipeline.updated(trained, from_frame(forced, MAPPING), force=True)
        with pytest.raises(FraudlabError, match=cause):
            pipeline.score(model, from_frame(later, MAPPING))


def test_a_new_year_is_no_new_unit():
    frame = FRAME.with_columns(month=pl.when(on_days(0, 60)).then(12).otherwise(1))
    mapping = replace(MAPPING, numeric=["month"])
    past, new = (from_frame(frame.filter(on_days(*days)), mapping) for days in ((0, 60), (60, 80)))
    assert len(pipeline.score(pipeline.train(past, replace(QUICK, model="history")), new)) == len(
        new
    )


def test_no_stretch_of_the_bank_is_refused(trained):
    table = simulate_bank(30_000).table
    for start in range(3_000, 30_000, 3_000):
        model = replace(trained, history=table.with_rows(table.rows.head(start)))
        model = replace(model, repairs=Repairs(), trained_until=table.clock[start - 1])
        for rows in (1, 10, 150, 30_000):
            new = table.with_rows(table.rows.slice(start, rows))
            assert len(with_history(model, new).position) == len(new)


def test_a_fraud_is_withdrawn_only_on_request_and_changes_are_counted(saved, capsys):
    overlap = FRAME.filter(on_days(40, 61))
    known, disputed = PAST["fraud"].sum(), PAST.filter(on_days(40, 60))["fraud"].sum()
    run(f"{SCORE} --update", relabelled(overlap, True, 0))
    assert history()["label"].sum() == known
    assert f"{disputed} known frauds read 0" in capsys.readouterr().out
    late = overlap.filter(on_days(60, 61))["fraud"].sum()
    run(f"{SCORE} --update", overlap)
    assert f"Changed labels: {late} to fraud" in capsys.readouterr().out
    run(f"{SCORE} --update --withdraw-frauds", relabelled(overlap, True, 0))
    assert history()["label"].sum() == known - disputed
    assert f"{disputed + late} frauds withdrawn" in capsys.readouterr().out


def test_the_last_update_can_be_undone_even_after_running_it_twice(saved, refusal):
    assert "no update to undo" in refusal("undo model")
    run(f"{SCORE} --update", NEW.head(100))
    before = history()
    wrong = NEW.slice(100, 1).with_columns(WHEN + timedelta(5_000))
    for _ in range(2):
        run(f"{SCORE} --update --force", wrong)
    assert len(history()) == len(before) + 1
    run("undo model")
    assert history().equals(before)
    assert "no update to undo" in refusal("undo model")
    assert "not a model folder" in refusal("undo elsewhere")


def test_private_files_stay_private(saved, model):
    run(SCORE, NEW.head(50))
    for path in [*Path("model").iterdir(), Path("scores.csv")]:
        path.chmod(0o600)
    Path("model").chmod(0o700)
    for change in (
        lambda: run(f"{SCORE} --update"),
        lambda: run("undo model"),
        lambda: pipeline.save_model(model, "model"),  # with a network, so it has more files
    ):
        change()
        paths = [Path("scores.csv"), *Path("model").glob("[!.]*")]
        assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600}
        assert stat.S_IMODE(Path("model").stat().st_mode) == 0o700


def test_retraining_waits_for_an_update(saved, model):
    retraining = threading.Thread(target=pipeline.save_model, args=(model, "model"))
    with storage.locked(Path("model")):
        retraining.start()
        retraining.join(1)
        assert retraining.is_alive() and len(history()) == len(PAST)
    retraining.join()
    assert len(history()) == len(model.history)


def test_a_retraining_during_a_read_gives_one_model_whole(saved, monkeypatch):
    other, read = train(PAST.head(5_000)), pl.read_parquet

    def retrain_first(*arguments, **options):
        monkeypatch.setattr(pl, "read_parquet", read)
        pipeline.save_model(other, "model")
        return read(*arguments, **options)

    monkeypatch.setattr(pl, "read_parquet", retrain_first)
    loaded = pipeline.load_model("model")
    assert (len(loaded.history), loaded.trained_until) == (5_000, other.trained_until)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_command_replaces_only_what_it_wrote(saved, refusal, ending):
    NEW.head(20).write_csv("table.csv")
    out = Path(f"out.{ending}")
    write = getattr(pl.DataFrame, f"write_{ending}")
    for command, edit in (
        (f"score model table.csv --out {out}", pl.lit("called her").alias("note")),
        (f"data simulate --rows 3000 --out {out}", pl.lit("La Verne").alias("Merchant City")),
    ):
        out.write_bytes(b"")
        run(command)
        run(command)
        write(getattr(pl, f"read_{ending}")(out).with_columns(edit), out)
        assert "another path" in refusal(command)
        out.write_bytes(b'\xff"notes')
        assert "another path" in refusal(command)


@pytest.mark.parametrize("out", ["scores.csv", "scores.parquet", "few.csv --update"])
def test_a_full_disk_is_named_and_nothing_is_lost(saved, out):
    NEW.head(20 if "update" in out else 4_000).write_parquet("table.parquet")
    before = history()
    full = subprocess.run(
        [
            sys.executable,
            "-m",
            "fraudlab",
            "score",
            "model",
            "table.parquet",
            "--out",
            *out.split(),
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5_000, 5_000)),
        capture_output=True,
        text=True,
    )
    assert full.returncode == 1 and "free some disk space" in full.stderr.splitlines()[-1]
    assert "Traceback" not in full.stderr and not list(Path().glob("scores.*"))
    assert history().equals(before)
