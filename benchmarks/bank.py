"""The simulated bank's statistics, as docs/simulated-data.md sets them beside TabFormer's."""

import time
from typing import Any

import polars as pl

from fraudlab.datasets import simulate_bank
from fraudlab.datasets.bank.scale import FULL_ROWS


def statistics(transactions: pl.DataFrame) -> dict[str, Any]:
    """Works on any frame in TabFormer's layout and order."""
    rows = transactions.select(
        "User",
        "Year",
        "MCC",
        card=pl.col("User").cast(pl.Int32) * 100 + pl.col("Card"),
        merchant="Merchant Name",
        channel="Use Chip",
        fraud=pl.col("Is Fraud?") == "Yes",
        refund=pl.col("Amount").cast(pl.String).str.starts_with("$-"),
        error=pl.col("Errors?").is_not_null(),
    )
    past, later = rows.filter(pl.col("Year") < 2018), rows.filter(pl.col("Year") >= 2018)
    seen = [pl.col(name).is_in(past[name].unique().implode()) for name in ("card", "merchant")]
    in_2018 = later.filter(pl.col("Year") == 2018).select("card", "merchant").with_row_index()
    first_times = in_2018.join(past, on=["card", "merchant"], how="anti").n_unique(
        ["card", "merchant"]
    )
    runs = rows.select(pl.when("fraud").then("card").rle()).to_series().struct.unnest()
    bursts = runs.drop_nulls()["len"]
    volume = rows["merchant"].value_counts(sort=True)["count"]
    channels = rows.group_by("channel").agg(pl.col("fraud").mean(), pl.len()).sort("channel")
    return {
        "rows": rows.height,
        "years": rows["Year"].n_unique(),
        **{
            f"{name.lower()}s": rows[name].n_unique()
            for name in ("User", "card", "merchant", "MCC")
        },
        **{
            f"{name} %": 100 * rows.select(pl.mean(name)).item()
            for name in ("fraud", "refund", "error")
        },
        **{f"fraud %, {name}": 100 * rate for name, rate, _ in channels.rows()},
        **{f"rows %, {name}": 100 * count / rows.height for name, _, count in channels.rows()},
        "median burst": bursts.median(),
        "95th percentile burst": bursts.quantile(0.95),
        "rows % at the top 1% of merchants": 100
        * volume.head(len(volume) // 100).sum()
        / len(rows),
        "rows % after 2017 with an unseen card or merchant": 100
        * later.select((~pl.all_horizontal(seen)).mean()).item(),
        "rows % in 2018 that repeat a pair": 100 * (1 - first_times / in_2018.height),
    }


def run(rows: int = FULL_ROWS, seed: int = 0) -> dict[str, Any]:
    started = time.perf_counter()
    transactions = simulate_bank(rows, seed).transactions
    seconds = time.perf_counter() - started
    return {"value": seconds, "unit": "seconds to simulate", **statistics(transactions)}
