"""The simulated bank: seeded, offline, with known ground truth. See docs/simulated-data.md."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from fraudlab.datasets import public, tabformer
from fraudlab.datasets.bank.export import as_tabformer
from fraudlab.datasets.bank.market import Market, build_market
from fraudlab.datasets.bank.people import People, build_people
from fraudlab.datasets.bank.rings import SLOW_RING, rings_and_clubs
from fraudlab.datasets.bank.scale import LAPTOP_ROWS, Scale
from fraudlab.datasets.bank.spending import honest_payments
from fraudlab.datasets.bank.thieves import METHODS, Underworld
from fraudlab.datasets.sources import LINE, read_columns
from fraudlab.datasets.table import Table, from_frame
from fraudlab.datasets.values import parse_labels, parse_numbers
from fraudlab.errors import FraudlabError

NEVER_REPORTED = 0.06  # share of episodes that nobody notices, so their label stays "No"


@dataclass(frozen=True)
class World:
    """The people and places behind a simulated bank, from which its other tables are drawn."""

    scale: Scale
    market: Market
    people: People
    seed: int
    is_null: bool

    def rng(self, part: str) -> np.random.Generator:
        """A stream per table, so that adding or changing one leaves the others as they were."""
        return np.random.default_rng([self.seed, *part.encode()])


@dataclass(frozen=True)
class Bank:
    """What the bank recorded, and what only the simulator knows.

    `transactions` is in TabFormer's format. `truth` has the same rows in the same order:
    `fraud_type` (null if honest), `episode`, `crew`, `cause` (the breached merchant), and the
    holder's `home_city` and `lifestyle` and the merchant's `trade`. With slow rings it also has
    `club`, for their honest look-alikes. No model may read it.
    """

    transactions: pl.DataFrame
    truth: pl.DataFrame
    world: World | None = None  # None for a file

    @cached_property
    def table(self) -> Table:
        """The transactions in the canonical schema, sorted by time."""
        return from_frame(self.transactions)

    @property
    def table_truth(self) -> pl.DataFrame:
        """`truth`, in the order of `table.rows`."""
        return self.truth[self.table.rows["source_row"]]

    @property
    def review_capacity(self) -> int:
        """Alerts a day: the team's 100 per 5,000 daily payments, scaled to this bank in 2019."""
        return max(1, round((self.transactions["Year"] == 2019).sum() / 365 * 100 / 5_000))


def simulate_bank(
    rows: int = LAPTOP_ROWS, seed: int = 0, null_world: bool = False, *, slow_rings: float = 0
) -> Bank:
    """Simulate exactly `rows` card payments that end with 2019.

    `slow_rings`, from 0 to 1, is the share of the fraud that comes from slow rings, not bursts.

    In the null world the same rows are dealt at random to cards and merchants: each column keeps
    its distribution, and who paid whom says nothing.
    """
    scale = Scale.of(rows)
    if seed < 0:
        raise FraudlabError(f"The seed must be 0 or more, not {seed}.")
    if not 0 <= slow_rings <= 1:
        raise FraudlabError(f"The share of slow rings must be from 0 to 1, not {slow_rings}.")
    # A stream per part, so that a change to one part leaves the others as they were.
    streams = np.random.default_rng(seed).spawn(6)
    for_market, for_people, for_spending, for_thieves, rng, for_rings = streams
    market = build_market(scale, for_market)
    people = build_people(scale, market, for_people)
    honest = honest_payments(scale, market, people, for_spending)
    frauds = round(rows * scale.fraud_rate / (1 - NEVER_REPORTED))
    slow, methods = round(frauds * slow_rings), list(METHODS)
    fraud = Underworld(market, people, honest, for_thieves).commit(frauds - slow)
    if slow == frauds:
        fraud = fraud.clear()  # each method strikes at least once, even when asked for nothing
    clubs = honest.clear()
    if slow_rings:
        rings, clubs = rings_and_clubs(slow, market, people, honest, for_rings)
        numbered_on = (pl.col(name) + (fraud[name].max() or 0) for name in ("episode", "crew"))
        fraud = pl.concat([fraud, rings.with_columns(numbered_on)], how="diagonal")
        methods.append(SLOW_RING)

    episode = fraud["episode"].to_numpy()
    reported = rng.random(episode.max() + 1) >= NEVER_REPORTED
    displaced = rng.random(rows)
    displaced[fraud["replaces"].drop_nulls()] = -1
    kept = np.ones(rows, bool)
    added = fraud.height + clubs.height
    kept[np.argpartition(displaced, added)[:added]] = False
    fraud = fraud.drop("replaces").with_columns(
        pl.col("fraud_type").cast(pl.Enum(methods)), label=reported[episode]
    )
    payments = pl.concat([honest.filter(kept), fraud, clubs], how="diagonal", rechunk=True)
    payments = payments.with_columns(named_merchant="merchant")
    if null_world:
        payments = payments.with_columns(
            pl.col(name).gather(rng.permutation(rows)) for name in ("card", "named_merchant")
        )
    tables = as_tabformer(payments.sort("card", "time", maintain_order=True), market, people)
    return Bank(*tables, World(scale, market, people, seed, null_world))


def load_bank(
    data: str = "simulated", rows: int = LAPTOP_ROWS, seed: int = 0, *, slow_rings: float = 0
) -> Bank:
    """A lesson's data: "simulated", "null-world", a public set's name, or a TabFormer CSV's path.

    A file has no ground truth: its `truth` has only `fraud_type`, which is "not recorded".
    `rows`, `seed` and `slow_rings` do not apply to it.
    """
    if data in ("simulated", "null-world"):
        return simulate_bank(rows, seed, null_world=data == "null-world", slow_rings=slow_rings)
    path = public.find(data) if data in public.SETS else Path(data)
    if path is None:
        raise FraudlabError(f"'{data}' is not on this machine yet: run `fraudlab data get {data}`.")
    transactions = read_columns(path, tabformer.MAPPING).drop(LINE)
    if "Is Fraud?" not in transactions:
        raise FraudlabError(f"{path} has no column 'Is Fraud?': the lessons need its labels.")
    numbers = {
        name: parse_numbers(transactions[name])[0].cast(pl.Int32)
        for name in ("User", "Card", "Year", "Month", "Day", "Zip", "MCC")
    }
    fraud = parse_labels(transactions["Is Fraud?"]) == 1
    truth = pl.select(fraud_type=pl.when(fraud).then(pl.lit("not recorded", pl.Categorical)))
    return Bank(transactions.with_columns(**numbers), truth)
