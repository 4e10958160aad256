"""The history features, against other libraries' rolling windows, to equal output.

The rivals compute each entity's window counts, means and delayed fraud rates. Our kernel
cannot leave an entity's other columns out, so it does more in its time.
"""

import time
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import hardware
from benchmarks.window_rivals import RIVALS
from fraudlab.datasets import Mapping, Table, from_frame, public, simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.features.definitions import ENTITY
from fraudlab.features.history import describe, history_groups

LENGTHS, DELAY = {"1h": 3_600, "1d": 86_400, "7d": 604_800, "30d": 2_592_000}, 604_800
MAPPING = Mapping("time", "label", "7d", {"card": "card", "merchant": "merchant"}, "amount")
HANDBOOK = "TX_DATETIME", "CUSTOMER_ID", "TERMINAL_ID", "TX_AMOUNT", "TX_FRAUD"
NAMES = "time", "card", "merchant", "amount", "label"


def payments(shape: str, rows: int = 0) -> pl.DataFrame:
    """The Handbook's cards and terminals are alike in size. The bank has hubs and many ties."""
    if shape == "handbook":
        table = pl.read_parquet(public.find("handbook") or public.get("handbook"))
        return table.select(**dict(zip(NAMES, HANDBOOK, strict=True)))
    if shape == "bank":
        return simulate_bank(rows or 2_000_000).table.rows.select(NAMES)
    raise FraudlabError(f"There is no shape '{shape}': use handbook or bank.")


def entity_features(table: Table, at: pl.Series | None = None) -> pl.DataFrame:
    """`history_features` without those of pairs, which no rival computes."""
    groups = [group for group in history_groups(table.mapping) if group.what == ENTITY]
    return describe(table, groups, LENGTHS, at)


def require_equal(ours: pl.DataFrame, theirs: pl.DataFrame, rival: str) -> None:
    for column in theirs:
        if not np.allclose(ours[column.name], column.to_numpy(), 1e-6, 1e-6, equal_nan=True):
            raise FraudlabError(f"{rival} gives other values for '{column.name}'.")


def race(table: Table, rounds: int) -> dict[str, Any]:
    """The sides take turns, and each one's best counts."""
    frame = table.rows.with_columns(pl.col("time").dt.epoch("s"))
    sides = {"fraudlab": lambda: entity_features(table.with_rows(table.rows))}
    sides |= {n: partial(each, frame, table.entities, LENGTHS, DELAY) for n, each in RIVALS.items()}
    ours, seconds = sides["fraudlab"](), dict.fromkeys(sides, np.inf)
    for name in [*sides] * rounds:
        started = time.perf_counter()
        found = sides[name]()
        seconds[name] = min(seconds[name], round(time.perf_counter() - started, 3))
        require_equal(ours, found, name)
    return {
        "times_faster": round(min(seconds[name] for name in RIVALS) / seconds["fraudlab"], 2),
        "seconds": seconds,
        "rows": len(table),
        "columns": {"fraudlab": ours.width, "rivals": found.width},
    }


def run(shapes: str = "handbook,bank", rows: int = 0, rounds: int = 3) -> dict[str, Any]:
    results = {
        shape: race(from_frame(payments(shape, rows), MAPPING), rounds)
        for shape in shapes.split(",")
    }
    return {
        "value": next(iter(results.values()))["times_faster"],
        "unit": "times faster than the fastest rival",
        **results,
        "hardware": hardware(),
    }
