from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from fraudlab.evaluation import (
    average_precision,
    bootstrap,
    compare,
    money_saved,
    precision_at_capacity,
    reviewed,
)
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.pipeline.split import split_by_time
from tests.worlds import random_table


@given(st.integers(0, 1000))
def test_average_precision_equals_scikit_learns_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    labels, scores, weights = rng.random(200) < 0.2, rng.integers(0, 15, 200), rng.random(200)
    expected = average_precision_score(labels, scores, sample_weight=weights)
    assert average_precision(labels, scores, weights) == pytest.approx(expected)


def test_no_fraud_is_undefined_rather_than_zero():
    assert np.isnan(average_precision([0, 0], [0.1, 0.2]))
    assert "undefined" in str(compare([0, 0], {"a": [0.1, 0.2]}, [1, 2])["a"])


def test_capacity_is_per_day():
    labels, scores, day = [1, 0, 0, 0, 1], [0.9, 0.8, 0.1, 0.3, 0.2], [1, 1, 1, 2, 2]
    assert precision_at_capacity(labels, scores, day, 1) == 0.5
    assert money_saved(labels, scores, day, [100, 7, 7, 7, 40], 2, review_cost=5) == 120


def test_bursts_on_one_card_widen_the_interval_and_pairing_narrows_a_gain():
    rng = np.random.default_rng(0)
    labels = rng.random(300) < 0.2
    scores = labels + rng.normal(size=300)
    labels, scores, card = (np.repeat(column, 10) for column in (labels, scores, np.arange(300)))
    models = {"a": scores, "b": scores + rng.normal(0, 0.05, len(scores))}
    by_card, by_row = (compare(labels, models, groups)["a"] for groups in (card, np.arange(3000)))
    gain = compare(labels, models, card, against="a")["b"]
    assert by_card.low < by_card.value < by_card.high
    assert by_card.high - by_card.low > 2 * (by_row.high - by_row.low) > gain.high - gain.low > 0


def test_sample_weights_restore_the_fraud_rate():
    labels = np.tile([1] + [0] * 98 + [np.nan], 2_000)
    at, weights = sample_legitimate(labels, keep=0.1)
    assert labels[at].sum() == 2_000
    assert np.average(labels[at], weights=weights) == pytest.approx(1 / 99, rel=0.03)


def test_a_split_leaves_a_label_delay_before_each_period():
    table = random_table()
    split = split_by_time(table, "2024-01-05", "2024-01-20", "2024-01-30")
    clock = table.clock.gather(split.at)
    for earlier, later in (split.training, split.validation), (split.validation, split.test):
        assert clock[later].min() - clock[earlier].max() >= table.mapping.delay
    assert len(split.test_rows) == len(table.since("2024-01-30"))


def test_a_missing_score_is_reviewed_last():
    scores, day = [np.nan, 0.9, -5.0], [1, 1, 1]
    assert reviewed(scores, day, 2).tolist() == [False, True, True]
    assert reviewed(scores, day, 3).all()


def test_an_interval_is_that_of_resampling_the_rows_of_whole_groups():
    rng = np.random.default_rng(0)
    labels, scores, weights = rng.random(300) < 0.3, rng.integers(0, 40, 300), rng.random(300)
    group, lots = np.arange(300) % 20, np.random.default_rng(1)
    draws = [np.bincount(lots.choice(20, 20), minlength=20)[group] for _ in range(30)]
    resampled = [average_precision_score(labels, scores, sample_weight=weights * d) for d in draws]
    found = compare(labels, {"a": scores}, group, weights=weights, draws=30, seed=1)["a"]
    assert found.value == pytest.approx(average_precision(labels, scores, weights))
    assert [found.low, found.high] == pytest.approx(np.percentile(resampled, [2.5, 97.5]))


def test_the_bootstrap_of_a_mean_has_its_textbook_error_and_pairs_its_draws():
    values = np.random.default_rng(0).normal(size=400)

    def means(times_drawn):
        mean = np.average(values, weights=times_drawn)
        return {"mean": mean, "shifted": mean + 1, "undefined": np.nan}

    found = bootstrap(means, len(values), draws=2_000)
    assert found["mean"].value == pytest.approx(values.mean())
    assert found["mean"].standard_error == pytest.approx(values.std() / 20, rel=0.1)
    assert np.isnan(astuple(found["undefined"])).all()
    assert astuple(bootstrap(means, len(values), "mean")["shifted"]) == pytest.approx((1, 1, 1))


def test_rows_with_no_group_are_drawn_together():
    labels, scores = [1, 0, 0, 1, 1, 0], {"a": [0.9, 0.8, 0.1, 0.3, 0.2, 0.5]}
    with_nulls = pl.Series([None, None, "b", "b", "c", "d"])
    assert compare(labels, scores, with_nulls) == compare(labels, scores, with_nulls.fill_null("a"))
