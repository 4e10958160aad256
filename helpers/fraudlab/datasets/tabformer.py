"""TabFormer's layout, which needs no mapping file."""

import polars as pl

from fraudlab.datasets.mapping import Mapping
from fraudlab.datasets.times import parse_time_of_day
from fraudlab.datasets.values import parse_ids, parse_numbers, refuse_first

MAPPING = Mapping(
    time="Time",
    label="Is Fraud?",
    label_delay="7d",
    amount="Amount",
    entities={"card": "Card", "merchant": "Merchant Name"},
    categorical=["Use Chip", "Merchant City", "Merchant State", "Zip", "MCC", "Errors?"],
    layout="tabformer",
)
PARTS = ["User", "Year", "Month", "Day"]


def join_parts(raw: pl.DataFrame) -> pl.DataFrame:
    """Make `Time` a full timestamp and `Card` an id that is unique across users."""
    year, month, day = (
        parse_numbers(raw[name])[0].cast(pl.Int32, strict=False) for name in PARTS[1:]
    )
    days = pl.DataFrame([year, month, day])
    calendar = days.unique().with_columns(
        date=pl.format("{}-{}-{}", *PARTS[1:]).str.to_date("%Y-%m-%d", strict=False)
    )
    date = days.join(calendar, on=PARTS[1:], how="left", maintain_order="left")["date"]
    refuse_first(raw["Day"], date.is_null(), "which is not a date with its Year and Month")
    holders = pl.DataFrame([parse_ids(raw["User"]), parse_ids(raw["Card"])])
    # The dash keeps user 1's card 11 apart from user 11's card 1.
    card = holders.lazy().select(pl.format("{}-{}", "User", "Card").cast(pl.Categorical))
    return raw.drop(PARTS).with_columns(
        Time=date.cast(pl.Datetime("us")) + parse_time_of_day(raw["Time"]),
        Card=card.collect(engine="streaming").to_series(),
    )
