"""Labels with times of their own: read from then on, never before, in batch and live alike."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fraudlab
from fraudlab import explain, pipeline
from fraudlab.datasets import from_frame
from fraudlab.errors import FraudlabError
from fraudlab.features import history_features, neighbour_features, row_features
from fraudlab.graphs import DynamicGraph, plan_schedule
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline.split import split_by_time
from fraudlab.serving.live.core import CorePipeline
from tests.conftest import QUICK
from tests.temporal_worlds import MAPPINGS, frame_of
from tests.worlds import MAPPING, START, on_days, random_frame

seeds, styles = st.integers(0, 1000), st.sampled_from(["chargebacks", "verdicts"])
WINDOWS = {"1h": 3_600, "1d": 86_400, "7d": 7 * 86_400}
DATED = replace(MAPPING, label_time="known")


def dated(frame, style, seed=0):
    """Most frauds, or most labels, come from at once to six days later. The delay is two."""
    rng = np.random.default_rng(seed)
    lag = pl.duration(hours=pl.Series(rng.integers(0, 6 * 24, len(frame))))
    chosen = pl.Series(rng.random(len(frame)) < 0.8) & (
        (pl.col("fraud") == 1) | (style == "verdicts")
    )
    return frame.with_columns(known=pl.when(chosen).then(pl.col("when") + lag))


def features_of(table, schedule):
    graph = neighbour_features(DynamicGraph.of(table), schedule)
    return row_features(table).hstack(history_features(table, WINDOWS)).hstack(graph).to_numpy()


@given(seeds, st.sampled_from(["cards", "transfers"]))
@settings(max_examples=4)
def test_times_that_equal_the_delay_change_nothing(seed, shape):
    frame = frame_of(shape, seed).with_columns(known=pl.col("when") + timedelta(2))
    plain, timed = (
        from_frame(frame, replace(MAPPINGS[shape], label_time=c)) for c in (None, "known")
    )
    assert timed.has_label_times
    schedule = plan_schedule(plain)
    np.testing.assert_array_equal(features_of(timed, schedule), features_of(plain, schedule))


@given(seeds, styles)
@settings(max_examples=8)
def test_features_are_those_of_the_export_that_could_be_made_then(seed, style):
    frame, now = dated(random_frame(seed), style, seed), START + timedelta(25)
    waiting = pl.col("known") > now
    then = frame.filter(pl.col("when") <= now).with_columns(
        fraud=pl.when(waiting).then(0 if style == "chargebacks" else None).otherwise("fraud"),
        known=pl.when(~waiting).then("known"),
    )
    whole, early = from_frame(frame, DATED), from_frame(then, DATED)
    schedule = plan_schedule(whole)
    assert early.rows["label"].sum() < whole.rows["label"].head(len(early)).sum()
    np.testing.assert_array_equal(
        features_of(whole, schedule)[: len(early)], features_of(early, schedule)
    )


@given(seeds, styles)
@settings(max_examples=4)
def test_counts_agree_with_a_count_by_hand(seed, style):
    table = from_frame(frame := dated(random_frame(seed, 200, 20), style, seed), DATED)
    rows, found = frame[table.rows["source_row"]].to_dicts(), history_features(table, WINDOWS)

    def reads(row, now):
        mature = row["when"] + timedelta(2) <= now
        if row["known"] is None:
            return row["fraud"] if mature else None
        return (
            row["fraud"]
            if row["known"] <= now
            else 0
            if mature and style == "chargebacks"
            else None
        )

    for place, row in enumerate(rows):
        past = [
            each for each in rows if each["payer"] == row["payer"] and each["when"] < row["when"]
        ]
        seen = [label for each in past if (label := reads(each, row["when"])) is not None]
        assert found["card.frauds"][place] == sum(seen)
        assert found["card.fraud_rate"][place] == pytest.approx(
            np.mean(seen) if seen else np.nan, nan_ok=True
        )


def test_a_bare_date_counts_from_the_end_of_its_day():
    frame = random_frame(rows=50).with_columns(known=pl.col("when").dt.strftime("%d %b %Y"))
    table = from_frame(frame, DATED)
    day_ends = table.rows["time"].dt.truncate("1d").dt.epoch("s") + 86_400
    assert table.rows["label.time"].to_list() == day_ends.to_list()


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        (pl.col("when") - timedelta(hours=1), "before its payment was made"),
        (pl.lit("soon"), "column 'known' has 'soon'"),
    ],
)
def test_a_time_that_cannot_be_right_is_refused(known, cause):
    with pytest.raises(FraudlabError, match=f"row 1: .*{cause}"):
        from_frame(random_frame().with_columns(known=known), DATED)


def test_the_column_may_be_missing_only_where_there_is_no_fraud():
    assert not from_frame(random_frame().drop("fraud"), DATED).has_label_times
    with pytest.raises(FraudlabError, match="no column 'known'"):
        from_frame(random_frame(), DATED)
    with pytest.raises(FraudlabError, match="would leak"):
        replace(DATED, numeric=["known"])


@pytest.mark.parametrize("style", ["chargebacks", "verdicts"])
def test_a_split_learns_no_label_that_came_after_its_period(style):
    table = from_frame(frame := dated(random_frame(rows=3_000), style), DATED)
    split = split_by_time(table, -np.inf, "2024-01-20", "2024-01-30")
    rows = frame[table.rows["source_row"]][split.at]
    for part, until in (
        (split.training, datetime(2024, 1, 20)),
        (split.validation, datetime(2024, 1, 30)),
    ):
        late = (rows["known"][part] > until + timedelta(hours=3)).fill_null(False).to_numpy()
        assert rows["fraud"][part].filter(late).sum() > 5 and not split.labels[part][late].any()
        assert (split.weights[part][late] == (style == "chargebacks")).all()
    assert split.labels[split.test].tolist() == rows["fraud"][split.test].to_list()


@cache
def trained(kind, style):
    frame = dated(frame_of("transfers"), style)
    mapping = replace(MAPPINGS["transfers"], label_time="known")
    brief = TrainingSettings(most_steps=12, check_every=6, rows=200, batch_size=64, fanouts=(3, 2))
    chosen = replace(QUICK, model=kind, training=brief)
    model = pipeline.train(from_frame(frame.filter(on_days(0, 28)), mapping), chosen)
    return model, frame.filter(on_days(28, 40))


CASES = [("aggregates", "verdicts"), ("temporal", "chargebacks"), ("gtan", "chargebacks")]


@pytest.mark.parametrize(("kind", "style"), CASES)
def test_no_model_looks_ahead_and_a_saved_one_keeps_the_times(kind, style, tmp_path):
    model, later = trained(kind, style)
    assert fraudlab.check_no_look_ahead(model, later) < 1e-5
    fraudlab.save_model(model, tmp_path / "model")
    assert fraudlab.score(tmp_path / "model", later).equals(fraudlab.score(model, later))
    undated = later.with_columns(known=None)
    assert not fraudlab.score(model, undated).equals(fraudlab.score(model, later))


@pytest.mark.parametrize(("kind", "style"), CASES)
def test_live_scores_equal_batch_scores_across_a_restart(kind, style, tmp_path):
    model, later = trained(kind, style)
    answers = []
    for part in later.head(40), later.slice(40, 40):
        with fraudlab.live_scorer(model, tmp_path / "live.db", wait=True) as scorer:
            answers += [scorer.score(row).score for row in part.to_dicts()]
    assert answers == pytest.approx(fraudlab.score(model, later)["score"][:80].to_list(), abs=1e-6)


@given(seeds, styles)
@settings(max_examples=5)
def test_live_features_are_the_batchs_after_any_news(model, seed, style):
    table = from_frame(dated(random_frame(seed, 200, 20), style, seed), DATED)
    engine, rng = CorePipeline(replace(model, history=table)), np.random.default_rng(seed)
    events = table.rows.drop("source_row")
    state, rows = engine.build(events.head(120), table.clock[119]), events.to_dicts()
    for row in rng.permutation(rows[120:]):
        state.add(row)
    for place in rng.integers(0, 200, 150).tolist():
        label = int(rng.integers(2))
        time = table.clock[place] + 3_600 * int(rng.integers(100)) if rng.random() < 0.7 else None
        state.relabel(rows[place], label, time)
        rows[place] = rows[place] | fraudlab.datasets.labels.relabelled(rows[place], label, time)
    table = table.with_rows(pl.DataFrame(rows, events.schema))
    wanted = row_features(table).hstack(history_features(table, engine.schedule.windows))
    found = [list(state.history.describe(row).values()) for row in rows]
    np.testing.assert_array_equal(np.array(found, np.float32), wanted.to_numpy())


def test_a_model_that_knew_no_times_takes_one_live(model, tmp_path):
    first, second = (
        random_frame()
        .filter(on_days(28, 29))
        .head(2)
        .with_columns(payer=pl.lit("c1"), fraud=None)
        .to_dicts()
    )
    second["when"] = first["when"] + timedelta(hours=5)
    with fraudlab.live_scorer(model, tmp_path / "live.db") as scorer:
        scorer.score(first)
        before = scorer.state.features(scorer.engine.read(second))["card.frauds"]
        scorer.label(first["ref"], True, first["when"] + timedelta(hours=1))
        assert scorer.state.features(scorer.engine.read(second))["card.frauds"] == before + 1


def test_a_case_file_counts_the_frauds_known_by_then():
    model, later = trained("temporal", "chargebacks")
    index = explain.index_cases(model, from_frame(later, model.history.mapping))
    for row in range(0, 150, 30):
        case = explain.case_file(index, row)
        assert case.records[0].frauds == index.features(index.locate(row))["card.frauds"][0]
