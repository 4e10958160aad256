"""The simulator's arrays, spelt the way TabFormer spells them."""

import numpy as np
import polars as pl

from fraudlab.datasets.bank.market import Market, town_names
from fraudlab.datasets.bank.people import FORTNIGHT, People
from fraudlab.datasets.bank.scale import DAY
from fraudlab.datasets.bank.spending import CHANNELS, ERRORS, ONLINE


def as_tabformer(
    payments: pl.DataFrame, market: Market, people: People
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The bank's export and the ground truth, row for row."""
    card, time = payments["card"].to_numpy(), payments["time"].to_numpy()
    user = people.owner.astype(np.int16)[card]
    household = people.household.astype(np.int16)[user]
    merchant, town = pl.col("merchant"), pl.col("town")
    in_person = pl.col("channel") != ONLINE
    date = (pl.col("time") // DAY).cast(pl.Date)
    clock = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(DAY)]
    errors = [
        ",".join(name for bit, name in enumerate(ERRORS) if flags >> bit & 1) or None
        for flags in range(2 ** len(ERRORS))
    ]
    cents = payments["cents"].unique().sort()
    amounts = [f"${value / 100:.2f}" for value in cents]

    def look_up(values: pl.Series | list, index: pl.Expr | np.ndarray) -> pl.Expr:
        values = pl.Series(values)
        return pl.lit(values.cast(pl.Categorical) if values.dtype == pl.String else values).gather(
            index
        )

    zip_code = look_up(market.towns["zip"], town) + merchant % 4
    columns: dict[str, pl.Expr | pl.Series] = {
        "User": pl.Series(user),
        "Card": pl.Series((card - people.first_card[user]).astype(np.int8)),
        "Year": date.dt.year(),
        "Month": date.dt.month(),
        "Day": date.dt.day(),
        "Time": look_up(clock, pl.col("time") % DAY),
        "Amount": look_up(amounts, pl.lit(cents).search_sorted(pl.col("cents"))),
        "Use Chip": look_up(list(CHANNELS), pl.col("channel")),
        "Merchant Name": look_up(market.merchants["name"], pl.col("named_merchant")),
        "Merchant City": look_up(
            [*market.towns["city"], "ONLINE"], pl.when(in_person).then(town).otherwise(-1)
        ),
        "Merchant State": pl.when(in_person).then(look_up(market.towns["state"], town)),
        "Zip": pl.when(in_person & ~look_up(market.towns["abroad"], town)).then(zip_code),
        "MCC": look_up(market.merchants["mcc"], merchant),
        "Errors?": look_up(errors, pl.col("errors")),
        "Is Fraud?": look_up(["No", "Yes"], pl.col("label").fill_null(False).cast(pl.Int8)),
    }
    home = people.home[household, (time - people.start) // FORTNIGHT]
    truth = payments.select(
        "fraud_type",
        "episode",
        "crew",
        pl.selectors.by_name("club", require_all=False),
        cause=look_up(market.merchants["name"], pl.col("cause")),
        home_city=look_up(market.towns["city"], home),
        lifestyle=people.lifestyle.astype(np.int8)[household],
        trade=look_up(market.merchants["trade"], merchant),
    )
    return payments.select(**columns), truth


def is_simulated(rows: pl.DataFrame) -> bool:
    """The real TabFormer has the same columns, but not these invented towns."""
    if rows.width != 15 or rows.columns[-1] != "Is Fraud?" or "Merchant City" not in rows:
        return False
    return set(rows["Merchant City"]) <= {*town_names(), "ONLINE"}
