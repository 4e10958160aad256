"""A row's features and score use only earlier rows, and only labels at least the delay old."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fraudlab import pipeline
from fraudlab.datasets import from_frame, simulate_bank
from fraudlab.graphs import plan_schedule
from fraudlab.pipeline.training_set import training_set
from tests.conftest import QUICK
from tests.worlds import MAPPING, random_frame, random_table

few = settings(max_examples=8)
seeds, shares = st.integers(0, 1000), st.floats(0.45, 0.95)


def moment(table, share):
    return table.clock[int(share * len(table))]


def up_to(table, time):
    return table.with_rows(table.rows.filter(table.clock <= time))


def flipped(table, which):
    label = pl.col("label")
    return table.with_rows(
        table.rows.with_columns(pl.when(which).then(1 - label).otherwise(label).alias("label"))
    )


def young(table, time):
    return (table.clock > time - table.mapping.delay) | (table.clock >= time)


def matrix_up_to(table, time, fixed):
    """With one more row, days later, so that every label is old enough to be fitted."""
    last = table.rows.tail(1).with_columns(pl.col("time") + timedelta(9), label=pl.lit(1, pl.Int8))
    matrix = training_set(table.with_rows(pl.concat([table.rows, last])), fixed)
    features = matrix.features["embeddings"].with_columns(at=matrix.at)
    return features.filter(matrix.table.clock.gather(matrix.at) <= time)


def fixed_settings(table, legitimate_share=1.0):
    """The schedule and sample size follow from a table's length, so a comparison must pin them."""
    return replace(QUICK, schedule=plan_schedule(table), legitimate_share=legitimate_share)


def same(a, b):
    assert a.height > 0
    assert_frame_equal(a, b, check_exact=True)


@few
@given(seeds, shares)
def test_removing_later_rows_changes_no_earlier_training_row(seed, share):
    table = random_table(seed)
    time, fixed = moment(table, share), fixed_settings(table, legitimate_share=0.7)
    same(matrix_up_to(table, time, fixed), matrix_up_to(up_to(table, time), time, fixed))


@few
@given(seeds, shares, st.sampled_from(["0d", "5h", "2d"]))
def test_flipping_young_labels_changes_no_earlier_training_row(seed, share, delay):
    table = from_frame(random_frame(seed), replace(MAPPING, label_delay=delay))
    time, fixed = moment(table, share), fixed_settings(table)
    changed = flipped(table, young(table, time))
    same(matrix_up_to(table, time, fixed), matrix_up_to(changed, time, fixed))


def test_the_simulated_bank_has_no_look_ahead():
    table = simulate_bank(6_000).table
    time, fixed = moment(table, 0.7), fixed_settings(table)
    changed = flipped(up_to(table, time), young(up_to(table, time), time))
    same(matrix_up_to(table, time, fixed), matrix_up_to(changed, time, fixed))


def test_matured_labels_do_change_every_group_that_reads_labels():
    """Without this, the tests above would pass on features that ignore labels."""
    table = random_table()
    time, fixed = moment(table, 0.8), fixed_settings(table)
    before = matrix_up_to(table, time, fixed)
    after = matrix_up_to(flipped(table, ~young(table, time)), time, fixed)
    for name in ("kind.fraud_rate", "card.frauds_7d", "merchant.card_hit_share"):
        assert not before[name].equals(after[name])


@few
@given(st.floats(0.05, 0.95))
def test_scores_ignore_later_rows_and_young_labels(model, share):
    table = random_table().since("2024-01-29")
    time = moment(table, share)
    early = up_to(table, time)
    expected = pipeline.score(model, table).filter(pl.col("id").is_in(early.rows["id"].implode()))
    same(expected, pipeline.score(model, early))
    same(expected, pipeline.score(model, flipped(early, young(early, time))))


def test_scores_use_labels_once_their_delay_has_passed(model):
    table = random_table().since("2024-01-29")
    other = pipeline.score(model, flipped(table, pl.lit(True)))
    assert not np.array_equal(pipeline.score(model, table)["score"], other["score"])


@few
@given(seeds)
def test_rows_at_one_instant_never_see_each_other(model, seed):
    frame = random_frame(seed).with_columns(ref="new" + pl.col("ref"), when=pl.datetime(2024, 2, 3))
    together = pipeline.score(model, from_frame(frame.head(40), MAPPING))
    same(together.slice(25, 1), pipeline.score(model, from_frame(frame.slice(25, 1), MAPPING)))


@pytest.mark.parametrize("share", [0.3, 0.9])
def test_training_and_scoring_compute_the_same_features(model, share):
    table = model.history
    at = pl.Series([int(share * len(table))], dtype=pl.UInt32)
    same(model.featurizer.matrix(table)[at], model.featurizer.matrix(table, at))
