"""Small tables of every shape that the temporal network must take."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, from_frame
from fraudlab.models.training import TrainingSettings
from tests.worlds import MAPPING, payments, random_frame

BRIEF = TrainingSettings(most_steps=12, check_every=6, rows=200)
TRANSFERS = replace(MAPPING, same_accounts=["merchant", "card"])
MAPPINGS = {
    "cards": MAPPING,
    "transfers": TRANSFERS,
    "devices": replace(
        MAPPING, entities=MAPPING.entities | {"device": "device"}, numeric=["distance"]
    ),
    "bare": Mapping("hour", "fraud", 48, MAPPING.entities, id="ref"),
    "review": replace(TRANSFERS, review_every="1d"),
}


def frame_of(shape, seed=0, rows=600, days=40):
    """With ties, empty cells, entities that keep arriving, and some labels that never come."""
    rng, frame = np.random.default_rng(seed), random_frame(seed, rows, days)

    def holed(values, share):
        return pl.Series(values).set(pl.Series(rng.random(rows) < share), None)

    frame = frame.with_columns(
        payee=holed(frame["payee"], 0.03),
        value=holed(frame["value"], 0.05),
        fraud=holed(frame["fraud"], 0.05),
        device=holed(rng.integers(0, 25, rows).astype(str), 0.5),
        distance=holed(rng.normal(0, 50, rows).round(1), 0.1),
        hour=pl.col("when").dt.epoch("s") // 3_600,
    )
    if MAPPINGS[shape].same_accounts:
        frame = frame.with_columns(pl.col("payee").str.replace("m", "c"))
    return frame


def table_of(shape, seed=0, rows=600, days=40):
    return from_frame(frame_of(shape, seed, rows, days), MAPPINGS[shape])


def tainted_chains(seed=0, rows=9_000, accounts=900, days=60):
    """Fraud is passing on money within a day from an account that had just been sent a large sum.

    Only the large transfer, two hops back, sets it apart from honest chains.
    """
    rng, chains = np.random.default_rng(seed), rows // 3
    path, large = rng.integers(0, accounts, (4, chains)), rng.random(chains) < 0.12
    hours = rng.integers(0, days * 24, chains) + rng.integers(1, 12, (3, chains)).cumsum(0)
    fraud = np.append(np.zeros(2 * chains), large)
    frame = payments(rng, path[:3].ravel(), path[1:].ravel(), fraud, hours.ravel())
    frame = frame.with_columns(
        pl.col("payee").str.replace("m", "c"),
        value=pl.col("value") + pl.Series(np.append(5_000 * large, np.zeros(2 * chains))),
    )
    return from_frame(
        frame.filter(pl.col("when") < pl.col("when").min() + timedelta(days)), TRANSFERS
    )
