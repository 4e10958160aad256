"""The folds, the rule, the figures and the command of `assess`."""

import gzip
import json
import zipfile
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from fraudlab.assess import Settings, assess, inputs, report, report_figures, save_report
from fraudlab.assess.folds import plan_folds
from fraudlab.assess.verdict import WORTHWHILE, Evidence, decide, widened
from fraudlab.audit.findings import Finding
from fraudlab.cli import main
from fraudlab.datasets import from_frame, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import Estimate
from fraudlab.graphs import plan_schedule
from fraudlab.models.xgboost import predict
from tests.assess_worlds import assessed, with_leak
from tests.worlds import MAPPING, random_frame, random_table

BLOCKER = Finding("leak", "blocker", "status", "'status' gives the label away.", {})


@given(st.integers(0, 99), st.sampled_from(["0d", "5h", "2d", "6d"]))
def test_folds_run_forward_with_a_label_delay_between_their_parts(seed, delay):
    table = from_frame(random_frame(seed, 3_000), replace(MAPPING, label_delay=delay))
    first_snapshot = plan_schedule(table).first_snapshot
    folds = plan_folds(table, first_snapshot, seed)
    assert len(folds) == 3
    for fold in folds:
        clock = table.clock.gather(fold.at).to_numpy()
        assert fold.at[0] == 0 and clock[fold.validation][0] >= first_snapshot
        for earlier, later in pairwise(
            clock[p] for p in (fold.training, fold.validation, fold.test)
        ):
            assert earlier.max() + table.mapping.delay <= later.min() > earlier.max()
    tested = pl.concat(fold.at[fold.test] for fold in folds)
    assert tested.to_list() == list(range(tested[0], len(table)))


def evidence(
    aggregates=0.0, embeddings=0.0, lead=0.0, spread=0.01, by_fold=(1, 1, 1), temporal=(0, 0)
):
    def about(value):
        return Estimate(value, value - spread, value + spread)

    gains = {"graph aggregates": about(aggregates), "embeddings": about(embeddings)}
    gains["temporal network"], leads = about(temporal[0]), (about(lead), about(temporal[1]))
    return Evidence("history", 0, gains, dict.fromkeys(gains, by_fold), *leads)


@pytest.mark.parametrize(
    ("found", "answer", "rung"),
    [
        (evidence(), "no", None),
        (evidence(0.012, 0.012, spread=0.003), "no", None),  # real, but too small to want
        (evidence(spread=0.05), "cannot tell", None),
        (evidence(0.015), "cannot tell", None),
        (evidence(0.05, spread=0.06), "cannot tell", None),
        (evidence(0.05, 0.05), "yes", "graph aggregates"),
        (evidence(0.05, 0.1, lead=0.05), "yes", "embeddings"),
        (evidence(0, 0.1, lead=0.005), "cannot tell", None),  # the control gains as much
        (evidence(0.05, 0.1, lead=0.05, by_fold=(1, -1, 0)), "cannot tell", None),
        (evidence(0.05, temporal=(0.1, 0.05)), "yes", "temporal network"),
        (evidence(temporal=(0.05, 0)), "cannot tell", None),  # all from blending two models
        (evidence(0, 0.2, lead=0.2, temporal=(0.1, 0.1)), "yes", "embeddings"),
    ],
)
def test_the_rule(found, answer, rung):
    verdict = decide(found, [replace(BLOCKER, severity="warning")])
    assert (verdict.answer, verdict.rung) == (answer, rung)
    blocked = decide(found, [BLOCKER])
    assert (blocked.answer, blocked.rung) == ("cannot tell", None)
    assert BLOCKER.message in blocked.reason


def test_intervals_widen_for_three_rungs_and_for_luck():
    gain = Estimate(0.03, 0.01, 0.04)
    assert widened(gain, 0).low == pytest.approx(0.03 - 0.02 * 2.3940 / 1.96, abs=1e-5)
    sure = Estimate(WORTHWHILE, WORTHWHILE, WORTHWHILE)
    assert widened(sure, 0.02).low < 0 < widened(sure, 0.002).low


def test_embeddings_earn_the_positive_control_and_shuffled_edges_do_not():
    assessment = assessed()
    assert (assessment.verdict.answer, assessment.verdict.rung) == ("yes", "embeddings")
    gains = assessment.ladder.evidence.gains
    assert gains["embeddings"].low > 0.15 > 0.1 > gains["shuffled edges"].value


def test_figures_equal_those_worked_out_again_from_the_scores():
    ladder, climb = assessed().ladder, assessed().climb
    rows = climb.table.rows[climb.at].with_columns(score=climb.scores["embeddings"])
    rung = ladder.rungs["embeddings"]
    expected = average_precision_score(rows["label"], rows["score"])
    assert rung.average_precision.value == pytest.approx(expected)
    lot = pl.col("score").rank("random", descending=True, seed=0)
    alerts = rows.filter(lot.over(pl.col("time").dt.date()) <= 2)
    assert (rung.alerts, rung.frauds_caught) == (alerts.height, alerts["label"].sum())
    assert rung.precision == pytest.approx(alerts["label"].mean())
    saved = alerts.filter(label=1)["amount"].sum() - 3 * alerts.height
    assert rung.money_saved == pytest.approx(saved)
    newcomers = rows["card"].cast(pl.String).str.ends_with("-new").sum()
    assert ladder.unseen.rows == newcomers > 0
    assert ladder.known.frauds + ladder.unseen.frauds == rows["label"].sum()


def test_a_fold_scores_the_same_with_the_future_deleted():
    climb = assessed().climb
    fold = climb.folds[-1]
    at = fold.at[fold.test].head(50)
    past = climb.table.with_rows(climb.table.rows.head(at[-1] + 1))
    known = pl.int_range(pl.len()) < past.labels_known_at(past.clock[-1])
    past = past.with_rows(past.rows.with_columns(label=pl.when(known).then("label")))
    scores = predict(climb.latest["embeddings"].trees[0], climb.featurizer.matrix(past, at))
    np.testing.assert_allclose(
        scores, climb.fits["embeddings"][0, climb.fold == climb.fold[-1]][:50], rtol=1e-5
    )


def test_case_files_are_the_last_folds_top_alerts():
    climb, alerts = assessed().climb, assessed().alerts
    assert len(alerts) == 2
    assert alerts[0].case.score == pytest.approx(
        climb.fits["embeddings"][0, climb.fold == climb.fold[-1]].max()
    )
    assert alerts[0].case.records[0].name != alerts[1].case.records[0].name
    assert not any(alert.case.in_training_period for alert in alerts)


def test_a_leak_is_named_in_the_verdict():
    frame, mapping = with_leak(random_table(rows=1_000), "status")
    verdict = assess(frame, replace(mapping, label_delay="15d")).verdict
    assert verdict.answer == "cannot tell"
    assert "'status' gives the label away" in verdict.reason


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.with_columns(fraud=0),
        lambda frame: frame.with_columns(fraud=1),
        lambda frame: frame.with_columns(when=pl.first("when")),
        lambda frame: frame.head(1),
        lambda frame: frame.head(60),  # hardly longer than the label delay
    ],
)
def test_a_table_that_cannot_be_tested_gets_a_report_that_says_so(change, folder, capsys):
    change(random_frame()).write_csv("t.csv")
    assert main(["assess", "t.csv", "--columns", "columns.toml", "--out", "out"]) == 0
    figures = json.loads((folder / "out" / "report.json").read_text(encoding="utf-8"))
    assert (figures["verdict"]["answer"], figures["ladder"]) == ("cannot tell", None)
    assert "too_few_folds" in [finding["kind"] for finding in figures["findings"]]
    assert "Cannot tell" in capsys.readouterr().out


def test_a_mapping_is_proposed_once_and_works_when_confirmed(folder, refusal, capsys):
    random_frame(rows=200).write_csv("t.csv")
    assert main(["assess", "t.csv", "--out", "out"]) == 1
    proposal = folder / "out" / "columns.toml"
    assert [*proposal.parent.iterdir()] == [proposal]
    assert "--columns" in capsys.readouterr().err
    assert "label_delay" in refusal("assess t.csv --columns out/columns.toml --out out")
    confirmed = proposal.read_text().replace("# label_delay", "label_delay")
    proposal.write_text(confirmed)
    assert "left alone" in refusal("assess t.csv --out out")
    assert main(["assess", "t.csv", "--columns", str(proposal), "--out", "out"]) == 0
    assert proposal.read_text() == confirmed
    assert (folder / "out" / "report.html").exists()


def test_a_proposal_for_a_file_in_another_encoding(folder, refusal):
    text = random_frame().with_columns(pl.col("kind") + "é").write_csv()
    (folder / "t.csv").write_text(text, encoding="cp1252")
    assert "--encoding cp1252" in refusal("assess t.csv --out out")
    assert "no text encoding" in refusal("assess t.csv --out out --encoding morse")
    assert main(["assess", "t.csv", "--out", "out", "--encoding", "cp1252"]) == 1
    assert 'encoding = "cp1252"' in (folder / "out" / "columns.toml").read_text()


def test_tabformer_needs_no_mapping(folder):
    simulate_bank(1_000).transactions.write_csv("t.csv")
    assert main(["assess", "t.csv", "--out", "out"]) == 0
    assert {path.name for path in (folder / "out").iterdir()} == set(report.MARKS)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("t.csv --out t.csv", "not a folder"),
        ("t.csv --out t.csv/deeper", "not a folder"),
        ("t.csv --out taken", "is a folder"),
        ("report.json --out .", "would replace"),
        ("missing.csv --out out", "no file"),
        ("t.csv --out out --review-capacity 0", "review capacity"),
        ("t.csv --out out --review-cost nan", "review cost"),
        ("t.csv --out out --cases 51", "cases"),
        ("t.csv --out out --initial-share 1", "initial share"),
        ("t.csv --out out --device tpu", "tpu"),
        ("unlabelled.csv --out out", "'fraud'"),
    ],
)
def test_refusals(options, words, folder, refusal):
    random_frame().write_csv("t.csv")
    random_frame().drop("fraud").write_csv("unlabelled.csv")
    (folder / "taken" / "report.html").mkdir(parents=True)
    assert words in refusal(f"assess {options} --columns columns.toml")
    assert not (folder / "out").exists()


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.zip", "t.parquet"])
def test_a_table_over_the_limit_is_refused_before_it_is_read(name, folder, refusal, monkeypatch):
    random_frame().write_parquet("t.parquet")
    random_frame().write_csv("t.csv")
    (folder / "t.csv.gz").write_bytes(gzip.compress((folder / "t.csv").read_bytes()))
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("t.csv")
    monkeypatch.setattr(inputs, "MOST_ROWS", 600)
    assert len(inputs.as_table(name, MAPPING)) == 600
    monkeypatch.setattr(inputs, "MOST_ROWS", 500)
    monkeypatch.delattr(inputs, "read_table")
    for mapping in ("", "--columns columns.toml"):
        assert "limit of 500 rows" in refusal(f"assess {name} {mapping} --out out")
    with pytest.raises(FraudlabError, match="limit of 500 rows"):
        assess(random_frame(), MAPPING)


def test_the_python_api_names_what_it_takes():
    with pytest.raises(FraudlabError, match="Cannot assess a LazyFrame"):
        assess(random_frame().lazy(), MAPPING)
    with pytest.raises(FraudlabError, match="own mapping"):
        assess(random_table(), MAPPING)
    with pytest.raises(FraudlabError, match="whole number"):
        Settings(review_capacity=2.5)


def test_a_report_replaces_only_a_report_and_only_when_complete(tmp_path, monkeypatch):
    (tmp_path / "report.json").write_text('{"sales": 1}')
    with pytest.raises(FraudlabError, match="no report of fraudlab's"):
        save_report(assessed(), tmp_path)
    before = {
        "notes.txt": "mine",
        "report.html": "<title>Does a graph help? No</title>",
        "report.json": '{"fraudlab": "0.3.0"}',
    }
    for name, text in before.items():
        (tmp_path / name).write_text(text)

    def contents():
        return {path.name: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}

    with monkeypatch.context() as patch:
        patch.setattr(report, "report_page", lambda assessment: "a new page")
        patch.setattr(report, "report_figures", lambda assessment: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            save_report(assessed(), tmp_path)
    assert contents() == before
    save_report(assessed(), tmp_path)
    after = contents()
    assert (after.keys(), after["notes.txt"]) == (before.keys(), "mine")
    assert json.loads(after["report.json"], parse_constant=pytest.fail) == report_figures(
        assessed()
    )
