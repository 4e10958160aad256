"""The capstone's table: the bank's online orders, as a data warehouse might export them.

It adds delivery addresses, a fraud method that no other lesson shows, and an export's usual faults.
In *reshipping*, a crew orders ordinary goods with bought cards and has them sent to a few
recruits, who forward the parcels and are dropped within weeks. Some recruits are customers of the
bank. Honest parcels also go to strangers' homes as gifts, to shared lockers and to new homes.
"""

from datetime import datetime

import numpy as np
import polars as pl

from fraudlab.datasets.bank import Bank, World
from fraudlab.datasets.bank.activity import payment_events
from fraudlab.datasets.bank.people import FORTNIGHT
from fraudlab.datasets.bank.scale import DAY, END, MICROSECONDS_A_MINUTE, YEAR
from fraudlab.datasets.bank.spending import times_of_day
from fraudlab.errors import FraudlabError

SLOWEST_REPORT = 14 * DAY
UNDELIVERED = ("digital", "money", "bills", "transport", "travel")
GIFT_SHARE, LOCKER_SHARE = 0.1, 0.08
CREWS, RECRUITS, CARDS = 12, 5, 16  # recruits and cards per crew
CREW_LIFE, RECRUIT_LIFE = 120 * DAY, 40 * DAY
NEVER_REPORTED = 0.1


def online_export(bank: Bank) -> tuple[pl.DataFrame, pl.Series]:
    """The export, and row for row the fraud method, which no model may read."""
    if (world := bank.world) is None or world.is_null:
        raise FraudlabError('Only the simulated bank has this export: use data = "simulated".')
    rng = world.rng("online export")
    orders = _orders(bank)
    orders = orders.with_columns(address=_addresses(orders, world, rng))
    orders = pl.concat([orders, _reshipping(orders, world, rng)], how="vertical_relaxed")
    orders = orders.filter(pl.col("time") < END).sort("time", maintain_order=True)

    count = orders.height
    reported = pl.col("time") + pl.Series(rng.integers(DAY, SLOWEST_REPORT, count)) < END
    fraud = (pl.col("label") == 1) & reported
    names = pl.lit(pl.Series(rng.permutation(orders["address"].n_unique() + 1) + 10_000))
    address = pl.format("A{}", names.gather(pl.col("address").rank("dense")))
    disputed = fraud | pl.Series(rng.random(count) < 0.002)  # honest parcels go missing too
    # As of the export: most cards with a fraud have been replaced, and so have some without.
    luck = pl.lit(pl.Series(rng.random(count))).gather(
        pl.col("card").cast(pl.String).rank("min") - 1
    )
    misused = pl.col("card").is_in(pl.col("card").filter(fraud).implode())
    replaced = luck < pl.when(misused).then(0.9).otherwise(0.1)
    export = orders.select(
        order_id=pl.format("W{}", pl.int_range(pl.len()) + 100_000),
        ordered_at=(pl.col("time") * MICROSECONDS_A_MINUTE).cast(pl.Datetime("us")),
        card_id=pl.col("card").cast(pl.String),
        merchant_id=pl.col("merchant").cast(pl.String),
        delivery_address=address.fill_null("UNKNOWN"),
        amount="amount",
        trade=pl.col("trade").cast(pl.String),
        settlement=pl.when(disputed).then(pl.lit("reversed")).otherwise(pl.lit("settled")),
        card_status=pl.when(replaced).then(pl.lit("replaced")).otherwise(pl.lit("active")),
        is_fraud=fraud.cast(pl.Int8),
        method="method",
    )
    # The export was made in two parts, which overlap by a week.
    twice = export.filter(
        pl.col("ordered_at").is_between(datetime(2018, 7, 1), datetime(2018, 7, 8))
    )
    export = pl.concat([export, twice], rechunk=True)
    return export.drop("method"), export["method"]


def _orders(bank: Bank) -> pl.DataFrame:
    payments = payment_events(bank).with_columns(trade=bank.table_truth["trade"].cast(pl.String))
    return payments.filter("online", pl.col("amount") > 0).select(
        "card",
        "merchant",
        "amount",
        "label",
        "time",
        "trade",
        user="account",
        method=pl.col("fraud_type").cast(pl.String),
        episode=pl.col("episode").cast(pl.Int64),
    )


def _homes(world: World, household: np.ndarray, time: np.ndarray) -> np.ndarray:
    """An address number, which changes when the household moves to another town."""
    people = world.people
    town = people.home[household, (time - people.start) // FORTNIGHT]
    return household * world.scale.towns + town


def _addresses(orders: pl.DataFrame, world: World, rng: np.random.Generator) -> pl.Series:
    """Homes are numbered first. Then come lockers, homes of strangers, and thieves' drops."""
    count, towns, households = orders.height, world.scale.towns, len(world.people.lifestyle)
    household, time = world.people.household[orders["user"]], orders["time"].to_numpy()
    home = _homes(world, household, time)
    locker = households * towns + home % towns
    # Each household has three friends, and one of them banks here too.
    nth = rng.integers(0, 3, count)
    customer = _homes(world, rng.integers(0, households, households)[household], time)
    friend = np.where(nth == 0, customer, (households + 1) * towns + 3 * household + nth)
    luck = rng.random(count)
    honest = np.select([luck < GIFT_SHARE, luck > 1 - LOCKER_SHARE], [friend, locker], home)
    # A thief uses one address per misused card, or a locker. Complicit holders use their own.
    episode = orders["episode"].fill_null(0).to_numpy()
    drop = np.where(episode % 3 == 0, households * towns + episode % towns, 2**32 + episode)
    by_thief = ~orders["method"].is_in(["first_party", "synthetic_identity", "mule_ring"])
    address = pl.Series(np.where(by_thief.fill_null(False), drop, honest))
    return address.set(orders["trade"].is_in(UNDELIVERED), None)


def _reshipping(orders: pl.DataFrame, world: World, rng: np.random.Generator) -> pl.DataFrame:
    crews = max(1, round(CREWS * orders.height / 35_000))
    begins = rng.integers(world.scale.start + YEAR // 2, END - CREW_LIFE // 2, crews)
    recruited = np.sort(begins[:, None] + rng.integers(0, CREW_LIFE, (crews, RECRUITS)))
    recruited[:, 0] = begins
    household = rng.integers(0, len(world.people.lifestyle), (crews, RECRUITS))
    outsider = 2**33 + np.arange(recruited.size).reshape(recruited.shape)
    own_home = _homes(world, household, recruited.clip(max=END - 1))
    drop = np.where(rng.random(recruited.shape) < 0.4, own_home, outsider)

    # One entry per bought card, and then one per order.
    crew = np.repeat(np.arange(crews), rng.poisson(CARDS, crews))
    bought = recruited[crew, rng.integers(0, RECRUITS, len(crew))]
    bought += rng.integers(0, RECRUIT_LIFE, len(crew))
    lately = np.searchsorted(orders["time"].to_numpy(), bought) - rng.integers(1, 1_000, len(crew))
    reported = rng.random(len(crew)) >= NEVER_REPORTED
    card = np.repeat(np.arange(len(crew)), rng.geometric(0.4, len(crew)))
    time = times_of_day(bought[card] + rng.integers(0, 10 * DAY, len(card)), 14, rng)
    age = time[:, None] + DAY - recruited[crew[card]]
    # Any recruit who is at work will do, and failing that, one who has been.
    recruit = (rng.random(age.shape) + (age >= 0) + ((age >= 0) & (age < RECRUIT_LIFE))).argmax(1)
    # The goods are those of an honest parcel of about that time.
    parcels = orders.filter(pl.col("method").is_null(), ~pl.col("trade").is_in(UNDELIVERED))
    like = np.searchsorted(parcels["time"].to_numpy(), time) - rng.integers(1, 1_000, len(card))
    holders = orders[lately.clip(0)[card]]
    return parcels[like.clip(0)].with_columns(
        card=holders["card"],
        user=holders["user"],
        amount=(pl.col("amount") * pl.Series(rng.lognormal(0.4, 0.3, len(card)))).round(2),
        label=pl.Series(reported[card]).cast(pl.Int8),
        time=pl.Series(time),
        method=pl.lit("reshipping"),
        address=pl.Series(drop[crew[card], recruit]),
    )
