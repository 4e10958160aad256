"""Scoring continues from the saved history, and counts no payment twice."""

import json
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from fraudlab import pipeline
from fraudlab.datasets import Mapping, from_frame
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features
from fraudlab.pipeline import scoring
from tests.conftest import sensitive_model
from tests.worlds import MAPPING, random_frame

FRAME = random_frame()
IS_LATER = pl.col("when") >= pl.datetime(2024, 1, 29)
LATER = FRAME.filter(IS_LATER)


def score(model, frame):
    return pipeline.score(model, from_frame(frame, model.history.mapping))


def test_one_row_out_per_row_in_input_order(model):
    shuffled = pl.concat([LATER, LATER.head(3)]).sample(fraction=1, shuffle=True, seed=0)
    expected = shuffled.select(id="ref").join(score(model, LATER), on="id", maintain_order="left")
    assert expected["score"].n_unique() > 10
    assert_frame_equal(score(model, shuffled), expected, check_exact=True)


@pytest.mark.parametrize("id_column", ["ref", None])
def test_overlap_with_the_history_is_marked_and_not_counted_twice(id_column):
    twins = FRAME.gather_every(7).with_columns(ref="twin" + pl.col("ref"))  # equal but for the id
    frame, mapping = pl.concat([FRAME, twins]), replace(MAPPING, id=id_column)
    model = sensitive_model(from_frame(frame.filter(~IS_LATER), mapping))
    everything, later = score(model, frame), frame.select(IS_LATER).to_series()
    assert len(model.history) == (~later).sum()
    assert everything["in_training_period"].equals(~later)
    assert everything.filter(later).equals(score(model, frame.filter(later)))


def test_day_by_day_updates_equal_one_batch_and_can_be_repeated(model):
    running, daily = model, []
    for _, day in LATER.group_by(pl.col("when").dt.date(), maintain_order=True):
        daily.append(score(running, day))
        table = from_frame(day, MAPPING)
        running = pipeline.updated(pipeline.updated(running, table), table)
    assert len(running.history) == len(FRAME)
    assert pl.concat(daily).equals(score(model, LATER))


def test_a_repeated_id_brings_a_late_label_and_an_empty_one_takes_none_away(model):
    first, rest = LATER.head(60), LATER.slice(60)
    unlabelled, labelled = from_frame(first.drop("fraud"), MAPPING), from_frame(first, MAPPING)
    waiting = pipeline.updated(model, unlabelled)
    informed = pipeline.updated(pipeline.updated(waiting, labelled), unlabelled)
    assert score(informed, rest).equals(score(model, LATER).slice(60))
    assert not score(waiting, rest).equals(score(informed, rest))


def test_an_id_reused_for_another_payment_is_refused(model):
    for reused in (pl.lit("t0"), pl.lit("same")):
        with pytest.raises(FraudlabError, match="two different payments"):
            score(model, LATER.head(2).with_columns(ref=reused))


def test_strangers_and_gaps_get_a_score(model):
    strangers = LATER.with_columns(
        payer="new" + pl.col("payer"), payee=None, kind=pl.lit("?"), value=None
    )
    assert score(model, strangers)["score"].is_between(0, 1, "none").all()


def test_scoring_in_pieces_changes_nothing(model, monkeypatch):
    whole = score(model, FRAME)
    monkeypatch.setattr(scoring, "ROWS_AT_ONCE", 170)
    assert score(model, FRAME).equals(whole)


@pytest.mark.parametrize("same_accounts", [[], ["card", "merchant"]])
def test_a_few_rows_read_only_their_entities_history_and_lose_nothing(model, same_accounts):
    frame = random_frame().with_columns(pl.col("payee").str.replace("m", "c"))
    frame = frame.with_columns(pl.when(pl.int_range(600) % 7 > 0).then("payee"))
    table = from_frame(frame, replace(MAPPING, same_accounts=same_accounts))
    whole = history_features(table, model.featurizer.schedule.windows)
    for start in range(0, 600, 49):
        at = pl.Series([start, start + 3], dtype=pl.UInt32)
        assert model.featurizer.history_columns(table, at).equals(whole[at])


def test_three_entities_and_a_counter_for_time(tmp_path):
    entities = {"user": "payer", "shop": "payee", "device id": "kind"}
    mapping = Mapping("step", "fraud", 20, entities, numeric=["value"])
    frame = FRAME.with_row_index("step")
    model = sensitive_model(from_frame(frame.head(450), mapping))
    pipeline.save_model(model, tmp_path / "model")
    assert score(pipeline.load_model(tmp_path / "model"), frame).equals(score(model, frame))
    assert "shop.device id.link_score" in model.trees.feature_names


def test_a_saved_model_holds_no_pickle_and_scores_the_same(model, tmp_path):
    for _ in range(2):  # the second replaces the first
        pipeline.save_model(model, tmp_path / "model")
    loaded = pipeline.load_model(tmp_path / "model", "cpu")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    endings = {path.suffix for path in (tmp_path / "model").iterdir()}
    assert endings == {".json", ".parquet", ".safetensors", ".ubj"}
    assert loaded.validation == model.validation
    assert score(loaded, FRAME).equals(score(model, FRAME))


@pytest.mark.parametrize("keep", [0, 0.5, None])
def test_damage_to_any_file_is_named(model, tmp_path, keep):
    pipeline.save_model(model, tmp_path)
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        path.unlink() if keep is None else path.write_bytes(whole[: int(len(whole) * keep)])
        with pytest.raises(FraudlabError, match=r"damaged|not a model folder"):
            pipeline.load_model(tmp_path)
        path.write_bytes(whole)


def test_one_changed_byte_in_the_trees_is_noticed(model, tmp_path):
    pipeline.save_model(model, tmp_path)
    trees = bytearray((tmp_path / "trees.ubj").read_bytes())
    trees[len(trees) // 2] ^= 1
    (tmp_path / "trees.ubj").write_bytes(trees)
    with pytest.raises(FraudlabError, match=r"trees\.ubj is not as it was saved"):
        pipeline.load_model(tmp_path)


def test_a_newer_format_is_refused(model, tmp_path):
    pipeline.save_model(model, tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FraudlabError, match="update fraudlab"):
        pipeline.load_model(tmp_path)
