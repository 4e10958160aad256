"""All that a bank's accounts do: payments, logins and transfers. See docs/simulated-data.md."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fraudlab.datasets.bank import Bank, World, banking
from fraudlab.datasets.bank.devices import Equipment
from fraudlab.datasets.bank.scale import MICROSECONDS_A_MINUTE
from fraudlab.datasets.table import Table
from fraudlab.errors import FraudlabError

KINDS = pl.Enum(["payment", "login", "transfer"])
COLUMNS = (
    "time", "kind", "account", "merchant", "device", "ip", "receiver", "amount",
    "card", "category", "town", "online", "swiped", "error", "label", "payment",
)  # fmt: skip
# Method: share of episodes run from the thief's device, and of those with a spoofed fingerprint.
# The others use the holder's own: by remote control, or because the holder is in on it.
TRADECRAFT = {
    "card_testing": (1.0, 0.6),
    "compromised_merchant": (1.0, 0.4),
    "account_takeover": (0.75, 0.3),
    "mule_ring": (0.5, 0.1),
    "synthetic_identity": (0.8, 0.1),
    "slow_ring": (0.3, 0.3),
}


@dataclass(frozen=True)
class Activity:
    """`events` is in time order, and an event's number is its row. `truth` has the same rows.

    `table` is `bank.table` with `device` and `ip` as two more entities. `events["payment"]` is a
    payment's row in either table. No model may read `truth`.
    """

    events: pl.DataFrame
    truth: pl.DataFrame
    table: Table

    @property
    def payments(self) -> np.ndarray:
        """The event number of each row of `table`."""
        return (self.events["kind"] == "payment").arg_true().to_numpy().astype(np.int64)


def simulate_activity(bank: Bank) -> Activity:
    """Add logins and transfers to a simulated bank, and a device and address to what is online."""
    if (world := bank.world) is None:
        raise FraudlabError(
            "A TabFormer file records no devices, IP addresses or transfers: "
            'use data = "simulated" or "null-world".'
        )
    payments = payment_events(bank)
    plots = (
        payments.drop_nulls("episode")
        .group_by("episode", maintain_order=True)
        .agg(pl.first("fraud_type", "crew", "account"), start=pl.first("time"))
    )
    parts = {
        "payment": [payments.drop("fraud_type", "crew")],
        "login": [banking.honest_logins(world), banking.planted_logins(world, plots)],
        "transfer": [banking.honest_transfers(world), banking.planted_transfers(world, plots)],
    }
    events = pl.concat(
        [part.with_columns(kind=pl.lit(kind, KINDS)) for kind in parts for part in parts[kind]],
        how="diagonal_relaxed",
    )
    events = events.filter(_is_possible(world)).sort("time", maintain_order=True)
    events = _with_sessions(events, plots, world)
    if world.is_null:
        events = _dealt_at_random(events, world.rng("null activity"))
    events = _with_names(events, world.rng("names"))
    sessions = events.filter(kind="payment").select("device", "ip")
    mapping = bank.table.mapping
    mapping = replace(mapping, entities=mapping.entities | {"device": "Device", "ip": "IP"})
    rows = bank.table.rows.hstack(sessions)
    rows = rows.select(first := ["time", *mapping.entities]).hstack(rows.drop(first))  # as if read
    return Activity(events.select(COLUMNS), _truth(events, plots), Table(rows, mapping))


def payment_events(bank: Bank) -> pl.DataFrame:
    """The rows of `bank.table` with their account and truth, on the simulator's clock."""
    rows, channel = bank.table.rows, pl.col("Use_Chip").cast(pl.String)
    breached = pl.col("cause").cast(pl.String).cast(pl.Categorical)
    return rows.select(
        "card",
        "merchant",
        "amount",
        "label",
        time=pl.col("time").dt.epoch("us") // MICROSECONDS_A_MINUTE,
        account=bank.transactions["User"].gather(rows["source_row"]).cast(pl.Int64),
        category="MCC",
        town="Merchant_City",
        online=channel == "online transaction",
        swiped=channel == "swipe transaction",
        error=pl.col("Errors").is_not_null(),
        payment=pl.int_range(pl.len(), dtype=pl.UInt32),
    ).hstack(bank.table_truth.select("fraud_type", "episode", "crew", cause_merchant=breached))


def _is_possible(world: World) -> pl.Expr:
    """Nobody banks before they have an account, or sends money to themselves."""
    joined = pl.lit(pl.Series(world.people.joined))
    opened = pl.max_horizontal(joined.gather(pl.col(end)) for end in ("account", "receiver"))
    to_another = pl.col("account").ne_missing(pl.col("receiver"))
    return (pl.col("kind") == "payment") | ((pl.col("time") >= opened) & to_another)


def _with_sessions(events: pl.DataFrame, plots: pl.DataFrame, world: World) -> pl.DataFrame:
    """Give logins and online payments a device and an address. `by_thief` says whose they are."""
    rng, equipment = world.rng("sessions"), Equipment.of(world)
    plots = plots.filter(pl.col("fraud_type").is_in(list(TRADECRAFT)))
    remote, spoofs = np.array([TRADECRAFT[name] for name in plots["fraud_type"]]).reshape(-1, 2).T
    device, address = equipment.thief_sessions(plots["crew"].to_numpy().astype(int), spoofs, rng)
    thieves = plots.select("episode", device=device, ip=address)
    thieves = thieves.filter(rng.random(plots.height) < remote)
    device, address = equipment.own_sessions(
        events["account"].to_numpy(), events["time"].to_numpy(), rng
    )
    connected = pl.col("online") | (pl.col("kind") == "login")
    return events.join(thieves, on="episode", how="left", maintain_order="left").with_columns(
        by_thief=(connected & pl.col("device").is_not_null()).fill_null(False),
        device=pl.when(connected).then(pl.col("device").fill_null(pl.Series(device))),
        ip=pl.when(connected).then(pl.col("ip").fill_null(pl.Series(address))),
    )


def _dealt_at_random(events: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """The null world: each kind of event keeps its columns' distributions, and nothing links."""
    paid = pl.col("kind") == "payment"  # the bank has dealt these to accounts already

    def dealt(name: str) -> pl.Expr:
        return pl.col(name).shuffle(int(rng.integers(2**31))).over("kind", pl.col(name).is_null())

    return events.with_columns(
        *map(dealt, ("device", "ip", "receiver")),
        account=pl.when(paid).then("account").otherwise(dealt("account")),
        episode=pl.when(paid).then("episode"),
        by_thief=False,
        cause_merchant=pl.lit(None, pl.Categorical),
    ).filter(pl.col("account").ne_missing(pl.col("receiver")))


def _with_names(events: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Text ids, in a random order so that a name does not tell a thief's device from a phone."""

    def anonymous(name: str) -> pl.Expr:
        order = pl.Series(rng.permutation(events[name].n_unique() + 1))
        return pl.lit(order).gather(pl.col(name).rank("dense"))

    address = anonymous("ip")
    return events.with_columns(
        pl.col("account", "receiver").cast(pl.String).cast(pl.Categorical),
        time=(pl.col("time") * MICROSECONDS_A_MINUTE).cast(pl.Datetime("us")),
        device=pl.format("d{}", anonymous("device")).cast(pl.Categorical),
        ip=pl.format("10.{}.{}.{}", address // 2**16, address // 2**8 % 256, address % 256).cast(
            pl.Categorical
        ),
    )


def _truth(events: pl.DataFrame, plots: pl.DataFrame) -> pl.DataFrame:
    """Each event's episode, and the traces that the episode left."""
    planted = events.with_row_index("event").drop_nulls("episode")
    causes = planted.group_by("episode").agg(
        cause_device=pl.col("device").filter("by_thief").first(),
        cause_ip=pl.col("ip").filter("by_thief").first(),
        cause_transfer=pl.col("event").filter(pl.col("kind") == "transfer").last(),
        cause_merchant=pl.col("cause_merchant").drop_nulls().first(),
    )
    episodes = plots.select("episode", "fraud_type", "crew").join(causes, on="episode")
    return events.select("episode").join(episodes, on="episode", how="left", maintain_order="left")
