"""Customer records: the forms filled in for the bank's pay-later orders, one per order.

Honest people mistype, use nicknames and skip fields. Evasive ones, who do not mean to pay, change
their details so that each order seems to come from somebody new. See docs/investigations.md.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.datasets.bank import Bank, World, names
from fraudlab.datasets.bank.customers import ADDRESS, addresses, emails, phones, true_orders
from fraudlab.errors import FraudlabError

FEWEST_RECORDS, MOST_RECORDS = 1_000, 2_000_000
DETAILS = ["given_name", "surname", "date_of_birth", "national_id", "email", "phone", *ADDRESS]
PLACEHOLDERS = {
    "date_of_birth": "19000101",
    "national_id": "999999999",
    "email": "none@example.com",
    "phone": "0000000000",
}
_KNOWN_AS = (
    "James:Jim Robert:Bob Jennifer:Jen John:Jack Patricia:Pat Michael:Mike Elizabeth:Liz "
    "David:Dave William:Bill Susan:Sue Daniel:Dan Joseph:Joe Thomas:Tom Jessica:Jess "
    "Christopher:Chris Margaret:Peggy Richard:Rick Matthew:Matt Anthony:Tony Rebecca:Becky "
    "Andrew:Andy Katherine:Kate Steven:Steve Charles:Chuck Deborah:Debbie Edward:Ted "
    "Samantha:Sam Samuel:Sam Benjamin:Ben Victoria:Vicky Nicholas:Nick Alexander:Alex"
)
_NICKNAMES = dict(pair.split(":") for pair in _KNOWN_AS.split())
_SHORT_STREETS = {"Street": "St", "Avenue": "Ave.", "Road": "Rd", "Drive": "Dr", "Lane": "Ln"}


@dataclass(frozen=True)
class CustomerRecords:
    """`records` is what the bank holds, oldest first: `time`, the details, `totalValue`, `items`.

    `truth` has the same rows: `person`, `household`, `evasive`, and `user` (the holder's `User` in
    the card payments, or null). No model may read it.
    """

    records: pl.DataFrame
    truth: pl.DataFrame


def customer_records(bank: Bank, count: int = 20_000) -> CustomerRecords:
    """Exactly `count` records from 2017-2019. The bank's synthetic identities are evasive."""
    if bank.world is None:
        raise FraudlabError('A payments file has no customer records: use data = "simulated".')
    if not FEWEST_RECORDS <= count <= MOST_RECORDS:
        raise FraudlabError(
            f"The bank can have {FEWEST_RECORDS:,} to {MOST_RECORDS:,} records, not {count:,}."
        )
    rng = bank.world.rng("customer records")
    made_up = bank.transactions["User"].filter(bank.truth["fraud_type"] == "synthetic_identity")
    orders = true_orders(bank.world, made_up.to_numpy(), count, rng)
    orders = _as_typed(_with_mistakes(_disguised(orders, bank.world, rng), rng), rng)
    orders = orders.with_columns(
        totalValue=(pl.col("spending") * rng.lognormal(4.6, 0.7, count)).round(2),
        items=1 + rng.poisson(1.5, count),
        time=pl.from_epoch(pl.col("time") * 60),
    ).sort("time", maintain_order=True)
    return CustomerRecords(
        orders.select("time", *DETAILS, "totalValue", "items"),
        orders.select("person", "household", "evasive", "user"),
    )


def _disguised(orders: pl.DataFrame, world: World, rng: np.random.Generator) -> pl.DataFrame:
    """At each order an evader changes a few details, and keeps each until changing it again."""
    count = len(orders)
    is_first = pl.col("person").is_first_distinct()

    def changed(name: str, when: pl.Expr, new: pl.Series) -> pl.Expr:
        latest = pl.when(is_first).then(name).when(when).then(new).forward_fill()
        return pl.when("evasive").then(latest).otherwise(name).alias(name)

    given, surname = orders["given_name"], orders["surname"]
    alias = _mistyped(given.replace(_NICKNAMES), rng)
    alias = alias.zip_with(pl.Series(rng.random(count) < 0.7), names.given_names(rng, count))
    tagged = orders["email"].str.replace("@", "+shop@", literal=True)
    email = tagged.zip_with(pl.Series(rng.random(count) < 0.3), emails(alias, surname, rng))
    drop = addresses(world, world.market.pick_towns(rng, (count,), crowding=1.0), rng)
    new_address = _sometimes(0.25, count, rng)
    changes = {
        "given_name": (0.35, alias),
        "surname": (0.2, _mistyped(surname, rng)),
        "date_of_birth": (0.25, _digit_changed(orders["date_of_birth"], [3, 7], rng)),
        "national_id": (0.8, _digit_changed(orders["national_id"], range(1, 9), rng)),
        "email": (0.5, email),
        "phone": (0.3, phones(rng, count)),
    }
    return orders.with_columns(
        *(changed(name, _sometimes(p, count, rng), new) for name, (p, new) in changes.items()),
        *(changed(name, new_address, drop[name]) for name in ADDRESS),
    )


def _with_mistakes(orders: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Slips that anyone makes, each on one form only."""
    count = len(orders)
    slips: list[tuple[str, float, pl.Expr | pl.Series | None]] = [
        ("given_name", 0.12, pl.col("given_name").replace(_NICKNAMES)),
        ("given_name", 0.04, _mistyped(orders["given_name"], rng)),
        ("surname", 0.05, _mistyped(orders["surname"], rng)),
        ("street", 0.06, _mistyped(orders["street"], rng)),
        ("date_of_birth", 0.02, _digit_changed(orders["date_of_birth"], [3, 7], rng)),
        ("national_id", 0.03, _digit_changed(orders["national_id"], range(1, 9), rng)),
        ("postcode", 0.03, _digit_changed(orders["postcode"], range(5), rng)),
        ("email", 0.15, pl.col("other_email")),
        ("national_id", 0.2, None),
        ("date_of_birth", 0.03, None),
        ("email", 0.1, None),
        ("phone", 0.1, None),
    ]
    for name, chance, slip in slips:
        slipped = pl.when(_sometimes(chance, count, rng)).then(slip).otherwise(name)
        orders = orders.with_columns(slipped.alias(name))
    swapped = _sometimes(0.01, count, rng)
    hurried = _sometimes(0.05, count, rng)  # a clerk who types anything that the form accepts
    return orders.with_columns(
        pl.when(swapped).then("surname").otherwise("given_name").alias("given_name"),
        pl.when(swapped).then("given_name").otherwise("surname").alias("surname"),
        *(
            pl.when(hurried & _sometimes(0.6, count, rng))
            .then(pl.lit(filler))
            .otherwise(name)
            .alias(name)
            for name, filler in PLACEHOLDERS.items()
        ),
    )


def _as_typed(orders: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """The web form, the app and the shop's till each spell things their own way."""
    channel = pl.lit(pl.Series(rng.choice(3, len(orders), p=[0.5, 0.3, 0.2])))
    app, till = channel == 1, channel == 2

    def punctuated(name: str, pattern: str, on_web: str, at_till: str) -> pl.Expr:
        digits = pl.col(name)
        spelt = pl.when(app).then(digits).when(till).then(digits.str.replace(pattern, at_till))
        return spelt.otherwise(digits.str.replace(pattern, on_web))

    street = pl.col("street")
    orders = orders.with_columns(
        punctuated("date_of_birth", "(....)(..)(..)", "$1-$2-$3", "$2/$3/$1"),
        punctuated("national_id", "(...)(..)(....)", "$1-$2-$3", "$1 $2 $3"),
        punctuated("phone", "(...)(...)(....)", "($1) $2-$3", "+1 $1 $2 $3"),
        pl.when(app | till).then(street.str.replace_many(_SHORT_STREETS)).otherwise(street),
    )
    return orders.with_columns(
        pl.when(till).then(pl.col(name).str.to_uppercase()).otherwise(name) for name in DETAILS
    )


def _sometimes(chance: float, count: int, rng: np.random.Generator) -> pl.Expr:
    return pl.lit(pl.Series(rng.random(count) < chance))


def _mistyped(text: pl.Series, rng: np.random.Generator) -> pl.Series:
    """One letter after the first is dropped, doubled, or swapped with the next."""
    at = pl.Series((1 + rng.random(len(text)) * (text.str.len_chars().to_numpy() - 1)).astype(int))
    whole, kind = pl.lit(text), pl.lit(pl.Series(rng.integers(0, 3, len(text))))
    letter, following = whole.str.slice(at, 1), whole.str.slice(at + 1, 1)
    middle = pl.when(kind == 0).then(following).when(kind == 1).then(letter + letter + following)
    edited = whole.str.head(at) + middle.otherwise(following + letter) + whole.str.slice(at + 2)
    return pl.select(edited).to_series()


def _digit_changed(digits: pl.Series, places: range | list, rng: np.random.Generator) -> pl.Series:
    at = pl.Series(rng.choice(places, len(digits)))
    whole, step = pl.lit(digits), pl.Series(rng.integers(1, 10, len(digits)))
    other = ((whole.str.slice(at, 1).cast(pl.Int64) + step) % 10).cast(pl.String)
    return pl.select(whole.str.head(at) + other + whole.str.slice(at + 1)).to_series()
