"""Small tables for tests. The positive control is a fixture, and never a result."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, from_frame

MAPPING = Mapping(
    time="when",
    label="fraud",
    label_delay="2d",
    amount="value",
    id="ref",
    categorical=["kind"],
    entities={"card": "payer", "merchant": "payee"},
)
MAPPING_TOML = """\
time = "when"
label = "fraud"
label_delay = "2d"
amount = "value"
id = "ref"
categorical = ["kind"]

[entities]
card = "payer"
merchant = "payee"
"""
START = datetime(2024, 1, 1)


def payments(rng, payer, payee, fraud, hours):
    count = len(payer)
    return pl.DataFrame(
        {
            "ref": [f"t{number}" for number in range(count)],
            "when": [START + timedelta(hours=int(hour)) for hour in hours],
            "payer": [f"c{number}" for number in payer],
            "payee": [f"m{number}" for number in payee],
            "value": rng.lognormal(3, 1, count).round(2),
            "kind": rng.choice(["chip", "swipe", "online"], count),
            "fraud": np.asarray(fraud, dtype=int),
        }
    )


def random_frame(seed=0, rows=600, days=40):
    """Times on the hour, so that ties are common, and entities that keep arriving."""
    rng = np.random.default_rng(seed)
    hours = np.sort(rng.integers(0, days * 24, rows))
    crowd = 8 + np.arange(rows) * 30 // rows
    return payments(
        rng, rng.integers(0, crowd), rng.integers(0, crowd), rng.random(rows) < 0.15, hours
    )


def random_table(seed=0, rows=600, days=40):
    return from_frame(random_frame(seed, rows, days), MAPPING)


def positive_control(seed, rows=40_000, cards=1_000, merchants=1_000, communities=10):
    """Fraud is a payment outside the card's community, and nothing else marks it.

    Most honest payments are to a new merchant too, so only paths of three hops tell them apart.
    """
    rng = np.random.default_rng(seed)
    payer, fraud = rng.integers(0, cards, rows), rng.random(rows) < 0.02
    community = (payer + fraud * rng.integers(1, communities, rows)) % communities
    payee = rng.integers(0, merchants // communities, rows) * communities + community
    hours = np.sort(rng.integers(0, 200 * 24, rows))
    return from_frame(payments(rng, payer, payee, fraud, hours), MAPPING)


def breaches(seed=0, rows=16_000, days=80):
    """Every third day a payee is breached for nine. One payment in 200 is a large theft besides."""
    rng = np.random.default_rng(seed)
    hours = np.sort(rng.integers(0, days * 24, rows))
    payer, payee = rng.integers(0, 150, rows), rng.integers(0, 100, rows)
    breached = np.zeros(rows, bool)
    for start in range(-9 * 24, days * 24, 3 * 24):
        breached |= (payee == rng.integers(100)) & (hours >= start) & (hours < start + 9 * 24)
    theft = rng.random(rows) < 0.005
    frame = payments(rng, payer, payee, breached | theft, hours)
    return frame.with_columns(value=pl.col("value") + pl.Series(300 * theft))


def on_days(first, stop):
    """True from day `first` up to day `stop`, counted from `START`."""
    return pl.col("when").is_between(START + timedelta(first), START + timedelta(stop), "left")


def relabelled(frame, where, label):
    return frame.with_columns(fraud=pl.when(where).then(label).otherwise("fraud"))
