"""`train` keeps the simplest model that validation supports, and every kind goes the whole road."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from fraudlab import pipeline
from fraudlab.cli import main
from fraudlab.datasets import from_frame, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision
from fraudlab.explain import case_file, index_cases
from fraudlab.explain.tracing import trace
from fraudlab.pipeline.settings import AUTO
from fraudlab.pipeline.training_set import expected_labels
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer
from fraudlab.serving.triton.service import build_service, request_for
from tests.conftest import QUICK
from tests.worlds import MAPPING, breaches, on_days, positive_control, random_frame

TRAIN = ["train", "table.csv", "--columns=columns.toml", "--out=model", "--device=cpu"]


def test_auto_keeps_history_where_a_graph_adds_nothing(folder, capsys):
    breaches(rows=8_000).write_csv("table.csv")
    assert main(TRAIN) == 0
    said = capsys.readouterr()
    assert "Kept history, as no graph model gains more than one standard error" in said.out
    assert "a label delay of 2 days" in said.err
    model = pipeline.load_model("model")
    assert list(model.validation.candidates) == list(AUTO) and not model.featurizer.embedder
    assert not any("degree" in name or "embedding" in name for name in model.trees.feature_names)


def test_auto_keeps_embeddings_where_only_they_can_tell():
    model = pipeline.train(positive_control(0, 8_000, 200, 200), pipeline.Settings(device="cpu"))
    assert model.featurizer.kind == "embeddings"
    assert model.validation.candidates["embeddings"].gain.value > 0.3


def test_too_little_fraud_only_warns_and_keeps_history(folder, capsys):
    frame = random_frame(rows=2_000)
    frame.with_columns(fraud=(pl.col("payer") == "c1") & (pl.col("value") > 20)).write_csv(
        "table.csv"
    )
    assert main(TRAIN) == 0
    said = capsys.readouterr()
    assert "too few" in said.err and "Kept history" in said.out


@pytest.mark.parametrize("kind", AUTO)
def test_each_kind_is_saved_scored_served_and_explained(kind, tmp_path):
    frame = random_frame(rows=1_500)
    past, new = frame.filter(on_days(0, 38)), frame.filter(on_days(38, 40))
    trained = pipeline.train(from_frame(past, MAPPING), replace(QUICK, model=kind))
    pipeline.save_model(trained, tmp_path / "model")
    model, table = pipeline.load_model(tmp_path / "model"), from_frame(new, MAPPING)
    assert (model.featurizer.kind, model.repairs) == (kind, trained.repairs)
    assert ("card.merchant_degree" in model.trees.feature_names) == (
        kind in ("aggregates", "embeddings")
    )
    scores = pipeline.score(model, table)["score"].to_numpy()
    assert np.array_equal(scores, pipeline.score(trained, table)["score"]) and scores.std() > 0
    assert np.allclose(build_service(model, table).score(request_for(model, table)), scores)
    with LiveScorer(CorePipeline(model), tmp_path / "db", wait=True) as scorer:
        assert np.allclose([scorer.score(each).score for each in new.to_dicts()], scores)
    index = index_cases(model, table)
    assert case_file(index, 5).score == scores[5]
    if kind != "embeddings":
        with pytest.raises(FraudlabError, match="--model embeddings"):
            trace(index, 5, "card", "merchant")


def test_scores_are_calibrated_on_later_rows_although_the_trees_fit_a_sample(tmp_path):
    frame = breaches(rows=60_000)
    settings = replace(QUICK, model="history", legitimate_share=0.03)
    model = pipeline.train(from_frame(frame.filter(on_days(0, 55)), MAPPING), settings)
    assert model.validation.expected_frauds == pytest.approx(model.validation.frauds, rel=0.2)
    pipeline.save_model(model, tmp_path / "model")
    model, new = pipeline.load_model(tmp_path / "model"), frame.filter(on_days(55, 80))
    new = new.hstack(pipeline.score(model, from_frame(new, MAPPING)))
    for rows in (new, new.filter(pl.col("score") > 0.1)):
        assert rows["score"].sum() == pytest.approx(rows["fraud"].sum(), rel=0.12)


def test_young_rows_hold_the_frauds_that_are_yet_to_be_reported():
    chance, ones = np.full(100, 0.1), np.ones(100)
    for reported, total in ((2, 10), (10, 10), (30, 30)):
        labels = expected_labels((np.arange(100) < reported).astype(float), chance, ones)
        assert labels[:reported].min() == 1 and labels.sum() == pytest.approx(total)


@pytest.mark.slow
def test_over_five_banks_the_default_is_as_good_as_history():
    gains = []
    for seed in range(5):
        table = simulate_bank(seed=seed).table
        past, later = table.before("2018-12-25"), table.since("2018-12-25")
        rows = later.rows.sort("source_row")
        tested, level = rows["time"].dt.year() == 2019, []
        for kind in ("auto", "history"):
            model = pipeline.train(past, pipeline.Settings(model=kind, device="cpu"))
            scores = pipeline.score(model, later)["score"]
            level.append(average_precision(rows["label"].filter(tested), scores.filter(tested)))
        gains.append(level[0] - level[1])
    print(f"The default less history, by seed: {np.round(gains, 4)}")
    assert np.mean(gains) >= -0.005
