"""Transfers with laundering among them, seeded and offline. See docs/simulated-data.md."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fraudlab.datasets.table import Table, from_frame
from fraudlab.errors import FraudlabError
from fraudlab.files import MAPPINGS

MAPPING_FILE = MAPPINGS / "laundering_world.toml"
LESSON_ROWS, FEWEST_ROWS, MOST_ROWS = 60_000, 1_000, 10_000_000
FIRST_DAY, DAYS, MONTH = np.datetime64("2019-01-01", "us"), 181, 30
ROWS_PER_ACCOUNT = 25
NARROWEST, WIDEST = 3, 8  # accounts in a fan
UNSEEN = 0.05  # share of a pattern's transfers that go through another bank

# A shape is the layers that money passes through: 1 is one account, N a fan of them, and R the
# first account again. Pattern: its shapes, how many per 10,000 rows, and the months that each runs.
LAUNDERING = {
    "fan_out": ("111N", 8, 1),
    "fan_in": ("NN11", 6, 1),
    "cycle": ("111R 1111R 11111R", 15, 1),
    "chain": ("11111 111111 1111111", 15, 1),
    "scatter_gather": ("11N11", 6, 1),
    "gather_scatter": ("N11N", 6, 1),
}
HONEST = {
    "payroll": ("11N", 40, 6),
    "payout": ("1N 11N", 70, 1),
    "collection": ("N1 N11", 70, 1),
    "rent_chain": ("NN1 N11", 20, 6),
    "loan": ("11R", 100, 1),
    "trade_circle": ("111R", 15, 6),
    "pass_through": ("111", 250, 1),
    "supply_chain": ("11111", 20, 6),
    "house_chain": ("11111", 5, 1),
    "subcontracting": ("1N1", 20, 1),
    "prize_pool": ("N1N", 20, 1),
}
EVERYDAY = {"friend": 0.45, "hub": 0.4, "one_off": 0.15}  # shares of the remaining rows
PATTERNS = pl.Enum([*LAUNDERING, *HONEST, *EVERYDAY])


@dataclass(frozen=True)
class LaunderingWorld:
    """What the bank recorded, and what only the simulator knows.

    `transfers` has `transfer_id`, `time`, `payer`, `payee`, `amount` and `is_laundering`. `truth`
    has the same rows: `pattern`, `scheme` (null if honest) and `step`, the number of transfers
    that the money has been through in its pattern. No model may read it.
    """

    transfers: pl.DataFrame
    truth: pl.DataFrame

    @cached_property
    def table(self) -> Table:
        """The transfers in the canonical schema."""
        return from_frame(self.transfers, MAPPING_FILE)

    @property
    def table_truth(self) -> pl.DataFrame:
        """`truth`, in the order of `table.rows`."""
        return self.truth[self.table.rows["source_row"]]


def simulate_laundering(
    rows: int = LESSON_ROWS, seed: int = 0, null_world: bool = False
) -> LaunderingWorld:
    """Simulate exactly `rows` transfers in the first half of 2019.

    In the null world the same rows are dealt at random to payers and payees: each column keeps
    its distribution, and who paid whom says nothing.
    """
    if not FEWEST_ROWS <= rows <= MOST_ROWS:
        raise FraudlabError(
            f"The laundering world can have {FEWEST_ROWS:,} to {MOST_ROWS:,} rows, not {rows:,}."
        )
    if seed < 0:
        raise FraudlabError(f"The seed must be 0 or more, not {seed}.")
    rng, accounts = np.random.default_rng(seed), 100 + rows // ROWS_PER_ACCOUNT
    parts: list[pl.DataFrame] = []
    for pattern, (listed, rate, months) in (LAUNDERING | HONEST).items():
        for shape in (shapes := listed.split()):
            count = math.ceil(rate * rows / 10_000 / len(shapes))
            layers = _participants((count, len(shape), WIDEST), accounts, pattern, rng)
            flows = _flows(shape, layers, months, rng)
            parts.append(flows.with_columns(pattern=pl.lit(pattern, PATTERNS), shape=len(parts)))
    parts.append(_everyday(rows - sum(map(len, parts)), accounts, rng))
    moved = pl.concat(parts, how="diagonal").sort("day", maintain_order=True)
    # In a random order, so that a name does not tell a hub or a mule from any other account.
    names = ("A" + pl.Series(rng.permutation(accounts)).cast(pl.String)).cast(pl.Categorical)
    if null_world:
        moved = moved.with_columns(
            pl.col(end).gather(rng.permutation(rows)) for end in ("payer", "payee")
        )

    dirty = pl.col("pattern").is_in(list(LAUNDERING))
    transfers = moved.select(
        transfer_id=pl.int_range(1, rows + 1),
        time=_timestamps(moved["day"].to_numpy()),
        payer=names.gather(moved["payer"]),
        payee=names.gather(moved["payee"]),
        amount=(pl.col("amount") * 100).ceil().truediv(100).round(2),
        is_laundering=dirty.cast(pl.Int8),
    )
    scheme = pl.when(dirty).then(pl.struct("shape", "instance")).rank("dense")
    return LaunderingWorld(transfers, moved.select("pattern", scheme.alias("scheme"), "step"))


def is_simulated(rows: pl.DataFrame) -> bool:
    """Whether a file's first rows are a laundering world's, and so may be replaced."""
    if rows.columns != ["transfer_id", "time", "payer", "payee", "amount", "is_laundering"]:
        return False
    return rows["payer"].cast(pl.String).str.contains(r"^A\d+$").all()


def _hubs(size: tuple[int, ...], accounts: int, rng: np.random.Generator) -> np.ndarray:
    """The first hundredth of the accounts are shops and utilities, and a few of them are huge."""
    return (rng.random(size) ** 2 * (accounts // 100)).astype(int)


def _participants(
    size: tuple[int, ...], accounts: int, pattern: str, rng: np.random.Generator
) -> np.ndarray:
    """Mostly any account. Regular mules, and the agents of honest patterns, overlap by half."""
    regulars = accounts // 25
    first = accounts // 2 + (regulars // 2 if pattern in LAUNDERING else 0)
    luck = rng.random(size)
    return np.select(
        [luck < 0.03, luck < 0.15],
        [_hubs(size, accounts, rng), first + rng.integers(0, regulars, size)],
        rng.integers(0, accounts, size),
    )


def _flows(shape: str, layers: np.ndarray, months: int, rng: np.random.Generator) -> pl.DataFrame:
    """Money passed through `layers`, the accounts by [instance, layer, place in the fan].

    Sums, pace and fees are drawn alike for every pattern, so none of them tells the label.
    """
    count = len(layers)
    width = rng.integers(NARROWEST, WIDEST + 1, count)
    total, pace = rng.lognormal(7, 1, count), rng.lognormal(0, 0.6, count)  # dollars; days a step
    # Some began before the first day, so that the first weeks are as busy as the rest.
    begins = rng.uniform(-MONTH * months, DAYS, count)
    portion = rng.lognormal(0, 0.4, (count, WIDEST)) * (np.arange(WIDEST) < width[:, None])
    portion /= portion.sum(axis=1, keepdims=True)
    if shape.endswith("R"):
        layers[:, -1] = layers[:, 0]
    steps = []
    for step in range(len(shape) - 1):
        from_fan, to_fan = shape[step] == "N", shape[step + 1] == "N"
        carried = portion if from_fan or to_fan else np.ones((count, 1))
        instance, place, month = np.nonzero(np.repeat(carried[..., None], months, axis=2))
        elapsed = (step + rng.random(len(instance))) * pace[instance]
        columns = {
            "payer": layers[instance, step, place * from_fan],
            "payee": layers[instance, step + 1, place * to_fan],
            "day": begins[instance] + MONTH * month + elapsed,
            "amount": total[instance] * carried[instance, place],
            "instance": instance,
        }
        steps.append(pl.DataFrame(columns).with_columns(step=pl.lit(step, pl.Int8)))
        total = total * rng.uniform(0.85, 1, count)  # each layer keeps a cut
    flows = pl.concat(steps)
    return flows.filter(
        pl.Series(rng.random(flows.height) >= UNSEEN),
        pl.col("day").is_between(0, DAYS, closed="left"),
        pl.col("payer") != pl.col("payee"),
    )


def _everyday(count: int, accounts: int, rng: np.random.Generator) -> pl.DataFrame:
    """Each account deals with two friends and two hubs, in both directions, and with anyone."""
    activity = rng.lognormal(0, 0.7, accounts)
    own = rng.choice(accounts, count, p=activity / activity.sum())
    kind = rng.choice(len(EVERYDAY), count, p=list(EVERYDAY.values()))
    which = rng.integers(0, 2, count)
    friend = rng.integers(0, accounts, (accounts, 2))[own, which]
    hub = _hubs((accounts, 2), accounts, rng)[own, which]
    other = np.choose(kind, [friend, hub, rng.integers(0, accounts, count)])
    other = np.where(other == own, (own + 1) % accounts, other)
    sends = rng.random(count) < 0.7
    return pl.DataFrame(
        {
            "payer": np.where(sends, own, other),
            "payee": np.where(sends, other, own),
            "day": rng.uniform(0, DAYS, count),
            "amount": rng.lognormal(5, 1.3, count),
            "pattern": pl.Series(list(EVERYDAY), dtype=PATTERNS).gather(kind),
        }
    )


def _timestamps(day: np.ndarray) -> pl.Series:
    """Nine in ten fall between 8:00 and 21:00. The order is kept, so money arrives first."""
    hours = 24 * (day // 1) + np.interp(day % 1, [0, 0.05, 0.95, 1], [0, 8, 21, 24])
    return pl.Series(FIRST_DAY + (hours * 3_600).astype("timedelta64[s]"))
