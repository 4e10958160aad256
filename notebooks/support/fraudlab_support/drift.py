"""A change in the world for a model to drift through: a new fraud method, with its look-alikes.

In *cramming*, a crew opens an online shop, charges one modest price to a list of bought cards in a
few batches, and closes. Honest online shops open all the time too, and half of them sell
subscriptions: one price, and renewals charged in a batch.
"""

from datetime import datetime

import numpy as np
import polars as pl

from fraudlab.datasets.bank import Bank
from fraudlab.datasets.bank.scale import DAY, END, MICROSECONDS_A_MINUTE
from fraudlab.datasets.bank.spending import CHANNELS, ONLINE, times_of_day
from fraudlab.errors import FraudlabError

CUSTOMERS = 12  # a new shop's mean number of cards from this bank
HONEST_PER_FAKE = 2
NEVER_REPORTED = 0.2  # more than for other fraud, since a small charge is easily overlooked


def with_cramming(bank: Bank, begins: str) -> Bank:
    """From the date `begins`, crews charge about as many cards a day as all other fraud does."""
    if (world := bank.world) is None:
        raise FraudlabError(
            'Only a simulated bank can be given a new method: use data = "simulated".'
        )
    rng, start = world.rng("cramming"), world.scale.start + 30 * DAY
    first_fake = int(np.datetime64(datetime.fromisoformat(begins), "m").astype(int))
    if not start <= first_fake < END:
        first_day = np.datetime64(start // DAY, "D")
        raise FraudlabError(f"A new method can begin from {first_day} to 2019-12-31, not {begins}.")
    fakes_a_minute = bank.truth["fraud_type"].count() / (END - start) / CUSTOMERS
    honest = rng.integers(start, END, rng.poisson(HONEST_PER_FAKE * fakes_a_minute * (END - start)))
    fakes = rng.integers(first_fake, END, rng.poisson(fakes_a_minute * (END - first_fake)))
    opens = np.append(honest, fakes)
    is_fake = np.arange(len(opens)) >= len(honest)
    renews = ~is_fake & (rng.random(len(opens)) < 0.5)

    # One entry per customer, and then one per payment.
    shop = np.repeat(np.arange(len(opens)), rng.poisson(CUSTOMERS, len(opens)))
    batch_at = rng.integers(0, DAY, len(opens))[shop] + rng.integers(0, 20, len(shop))
    browsing = opens[shop] + rng.exponential(30 * DAY, len(shop)).astype(int)
    batch_day = opens[shop] // DAY + 1 + 3 * rng.integers(0, 4, len(shop))
    joins = np.where(is_fake[shop], batch_day * DAY + batch_at, times_of_day(browsing, 15, rng))
    payments = np.where(is_fake[shop], 1, rng.geometric(np.where(renews[shop], 0.3, 0.8)))
    customer = np.repeat(np.arange(len(shop)), payments)
    nth = np.arange(len(customer)) - np.searchsorted(customer, customer)
    holder = _holders(bank, joins, rng)[customer]
    shop, batch_at, joins = shop[customer], batch_at[customer], joins[customer]
    renewal = (opens[shop] // DAY + 30 * ((joins - opens[shop]) // (30 * DAY) + nth)) * DAY
    again = times_of_day(joins + nth * 40 * DAY, 15, rng)
    time = np.where(nth == 0, joins, np.where(renews[shop], renewal + DAY + batch_at, again))
    price = np.round(rng.lognormal(3.2, 0.6, len(opens)))[shop] - 0.01
    basket = np.where((is_fake | renews)[shop], 1, rng.lognormal(0, 0.6, len(shop)))

    online = bank.transactions.filter(pl.col("Use Chip") == CHANNELS[ONLINE])
    when = pl.Series(time * MICROSECONDS_A_MINUTE).cast(pl.Datetime("us"))
    reported = is_fake[shop] & (rng.random(len(shop)) >= NEVER_REPORTED)
    columns: dict[str, pl.Series | np.ndarray] = {
        "User": bank.transactions["User"].gather(holder),
        "Card": bank.transactions["Card"].gather(holder),
        "Year": when.dt.year(),
        "Month": when.dt.month(),
        "Day": when.dt.day(),
        "Time": when.dt.strftime("%H:%M"),
        "Amount": np.char.mod("$%.2f", price * basket),
        "Merchant Name": rng.integers(-(2**63), 2**63, len(opens))[shop],
        "MCC": online["MCC"].gather(rng.integers(0, online.height, len(opens))[shop]),
        "Is Fraud?": np.where(reported, "Yes", "No"),
    }
    # The channel, place and errors are those of any online payment.
    added = online[rng.integers(0, online.height, len(shop))].with_columns(
        pl.Series(name, values).cast(online.schema[name]) for name, values in columns.items()
    )
    truth = pl.select(fraud_type=pl.when(pl.Series(is_fake[shop])).then(pl.lit("cramming")))
    truth = truth.filter(time < END)
    return Bank(
        pl.concat([bank.transactions, added.filter(time < END)], rechunk=True),
        pl.concat([bank.truth.cast({"fraud_type": pl.String}), truth], how="diagonal"),
        world,
    )


def _holders(bank: Bank, minutes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each time, a row of `transactions` from the month before it: a card that is in use."""
    clock = bank.table.clock.to_numpy()
    seconds = np.minimum(minutes, END) * 60
    low, high = np.searchsorted(clock, seconds - 30 * 86_400), np.searchsorted(clock, seconds)
    return bank.table.rows["source_row"].to_numpy()[rng.integers(low, np.maximum(high, low + 1))]
