"""What the bank knew about one of a payment's entities, just before the payment."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.graphs import DynamicGraph

MOST_EVENTS, MOST_FRAUD_EVENTS = 40, 15  # on one entity's timeline


@dataclass(frozen=True)
class Event:
    """An earlier payment. `label` is None unless it was known by then."""

    time: float
    entities: dict[str, str | None]
    amount: float | None
    label: int | None


@dataclass(frozen=True)
class Amounts:
    """An entity's `count` earlier amounts, of which `smaller` are below this payment's."""

    count: int
    smaller: int
    median: float


@dataclass(frozen=True)
class Record:
    """Counts of strictly earlier payments. An age is the time from then to this payment."""

    kind: str
    name: str
    payments: int
    first_age: float | None
    in_window: tuple[int, ...]  # payments in each of the model's windows
    frauds: int  # confirmed
    unlabelled: int
    with_payer: int  # payments by this payment's payer
    with_payer_age: float | None  # of the latest of them
    amounts: Amounts | None
    events: tuple[Event, ...]  # the latest payments and frauds in the longest window, oldest first


def record(history: DynamicGraph, position: int, kind: str, windows: tuple[float, ...]) -> Record:
    table, nodes = history.table, history.nodes[kind]
    now, payers = table.clock[position], history.nodes[table.entities[0]]
    rows = np.flatnonzero(nodes[: table.rows_before(now)] == nodes[position])
    amount = "amount" if "amount" in table.rows else pl.lit(None, pl.Float64)
    past = table.rows.select(*table.entities, "label", amount=amount, time=table.clock)[rows]
    past = past.with_columns(table.labels_at(now, rows))
    together = past["time"].filter((payers[rows] == payers[position]) & (payers[rows] >= 0))
    within = [past.filter(pl.col("time") >= now - window) for window in windows]
    this_amount = table.rows["amount"][position] if "amount" in table.rows else None
    return Record(
        kind=kind,
        name=history.names[kind][int(nodes[position])],
        payments=past.height,
        first_age=now - past["time"][0] if past.height else None,
        in_window=tuple(map(len, within)),
        frauds=int(past["label"].sum()),
        unlabelled=past["label"].null_count(),
        with_payer=len(together),
        with_payer_age=now - together[-1] if len(together) else None,
        amounts=_amounts(past["amount"].drop_nulls().to_numpy(), this_amount),
        events=_events(within[-1], table.entities),
    )


def _amounts(earlier: np.ndarray, amount: float | None) -> Amounts | None:
    if amount is None or not len(earlier):
        return None
    return Amounts(len(earlier), int((earlier < amount).sum()), float(np.median(earlier)))


def _events(recent: pl.DataFrame, entities: list[str]) -> tuple[Event, ...]:
    """A busy merchant's latest payments have no labels yet, so its frauds get places too."""
    fraud = pl.col("label").eq_missing(1)
    latest = pl.int_range(pl.len()).reverse() < MOST_EVENTS
    shown = recent.filter(latest | (fraud & (fraud.cum_sum(reverse=True) <= MOST_FRAUD_EVENTS)))
    columns = shown.select("time", pl.struct(entities), "amount", "label")
    return tuple(Event(*values) for values in columns.iter_rows())
