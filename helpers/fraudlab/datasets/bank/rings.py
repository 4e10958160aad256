"""Slow rings, and the honest clubs that look like them. See docs/simulated-data.md.

Both are groups of cards that each pay now and then at whichever small online shop the group is
using. A ring's cards come from all over the bank. A club's are neighbours, who pass on a tip.
"""

import numpy as np
import polars as pl

from fraudlab.datasets.bank.market import ANYONE, Market
from fraudlab.datasets.bank.people import People
from fraudlab.datasets.bank.scale import DAY, END
from fraudlab.datasets.bank.spending import ring_up, times_of_day

SLOW_RING = "slow_ring"
CARDS, SHOPS = 60, 10  # per group
RETURNS = 0.5  # mean payments per card after its first, so most have no fraud in their own past
STAY = 7 * DAY  # a ring has left a shop by the time its first label there is known
CLUBS_PER_RING = 3
NEIGHBOURHOOD = 0.1  # the share of the bank's customers that a club draws on
MONTH = 30 * DAY
GOLDEN_RATIO = (1 + 5**0.5) / 2


def rings_and_clubs(
    frauds: int, market: Market, people: People, honest: pl.DataFrame, rng: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`frauds` payments with their `crew` and `episode`, and the clubs' with their `club`."""
    # By month and then town, so that nearby rows are neighbours whose cards were then in use.
    month = (pl.col("time") - people.start) // MONTH
    in_use = honest.select("card", "town", month=month).sort("month", "town", maintain_order=True)
    rings = _groups(frauds, 1, market, people, in_use, rng)
    clubs = _groups(CLUBS_PER_RING * frauds, NEIGHBOURHOOD, market, people, in_use, rng)
    rings = rings.with_columns(
        fraud_type=pl.lit(SLOW_RING), episode=pl.struct("group", "card").rank("dense")
    )
    return rings.rename({"group": "crew"}), clubs.rename({"group": "club"})


def _groups(
    payments: int,
    reach: float,
    market: Market,
    people: People,
    in_use: pl.DataFrame,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """Each group draws its cards from a run of `in_use`: the share `reach` of one month's rows."""
    groups = payments // CARDS + 3  # more than enough, since the bank's last day cuts some short
    # Steps of the golden ratio leave no year without a group, however many are kept.
    phase = (rng.random() + GOLDEN_RATIO * np.arange(groups)) % 1
    begins = people.start + MONTH + (phase * (END - people.start - MONTH)).astype(int)
    month_before = (begins - people.start) // MONTH - 1
    low, high = np.searchsorted(in_use["month"], [month_before, month_before + 1])[..., None]
    place = (rng.random((groups, 1)) + reach * rng.random((groups, CARDS))) % 1
    members = in_use["card"].to_numpy()[low + (place * (high - low)).astype(int)]

    member = np.repeat(np.arange(members.size), 1 + rng.poisson(RETURNS, members.size))
    group, card = member // CARDS, members.ravel()[member]
    user, elapsed = people.owner[card], rng.integers(0, SHOPS * STAY, len(card))
    time = times_of_day(begins[group] + elapsed, people.peak_hour[user], rng)
    luck = rng.random((groups, SHOPS))[group, elapsed // STAY]
    shop = market.choose(np.full(len(card), market.online), ANYONE, begins[group], luck)
    town, _ = people.whereabouts(user, time.clip(max=END - 1))
    paid = ring_up(market, rng, card, shop, town, time, people.spending[user])
    paid = paid.with_columns(group=pl.Series(group + 1, dtype=pl.UInt32))
    return paid.filter(time < END).head(payments)
