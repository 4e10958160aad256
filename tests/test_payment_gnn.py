"""What the networks of lessons 00, 06 and 06c read is what was known at the time."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from fraudlab.datasets import Table
from fraudlab_support.payment_gnn import NEIGHBOURS, Neighbourhoods
from fraudlab_support.payments import load_transfers
from fraudlab_support.transfers import windows_of


@pytest.fixture(scope="module")
def world():
    return load_transfers("simulated", None, 3_000, seed=0)


@pytest.mark.parametrize("review_every", [None, "1d"])
def test_no_neighbour_tells_of_later_rows_or_of_labels_yet_to_come(world, review_every):
    table = Table(world.table.rows, replace(world.table.mapping, review_every=review_every))
    split = world.split(seed=0)
    place = (split.test.start + len(split.at)) // 2
    row = split.at[place]
    position, known = pl.int_range(pl.len()), table.labels_known_at(table.clock[row])
    changed = table.rows.with_columns(
        label=pl.when(position >= known).then(1 - pl.col("label")).otherwise("label"),
        payer=pl.when(position > row).then(pl.col("payer").shift()).otherwise("payer"),
    )
    before, after = (
        Neighbourhoods.of(each, world.schedule, split).inputs[1]
        for each in (table, table.with_rows(changed))
    )
    assert torch.equal(before[: place + 1], after[: place + 1])
    assert not torch.equal(before, after)


def test_neighbours_are_the_weeks_latest_at_the_payee(world):
    table, split = world.table, world.split(seed=0)
    clock, payee = table.clock.to_numpy(), table.rows["payee"].to_numpy()
    age = clock[split.at, None] - clock
    within = (payee[split.at, None] == payee) & (age > 0) & (age <= 7 * world.schedule.day)
    present = Neighbourhoods.of(table, world.schedule, split).inputs[2]
    assert np.array_equal(present.sum((1, 2)), within.sum(1).clip(max=NEIGHBOURS))


@pytest.mark.parametrize("days_ahead", [0, 2])
def test_windows_hold_each_relations_transfers(world, days_ahead):
    table, day = world.table, world.schedule.day
    clock = table.clock.to_numpy()
    payer, payee = (table.rows[end].to_numpy() for end in ("payer", "payee"))
    order, bounds = windows_of(table, 3 * day, days_ahead * day)
    periods = [(-3 * day, 0), (0, days_ahead * day)][: 1 + bool(days_ahead)]
    for row in np.random.default_rng(0).choice(len(table), 40):
        later = clock - clock[row]
        expected = [
            np.flatnonzero((role == own[row]) & (later >= start) & (later < stop)).tolist()
            for own, role in [(payer, payer), (payee, payee), (payer, payee), (payee, payer)]
            for start, stop in periods
        ]
        assert [order[start:stop].tolist() for start, stop in bounds[row]] == expected
