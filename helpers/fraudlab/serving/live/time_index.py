"""The time index, one payment at a time: the live answers to the questions in `features/past.py`.

A key, such as a card, a town or a pair, has its payments as entries, with their running totals. Any
window is then two binary searches and a subtraction, however many there are.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, Table
from fraudlab.datasets.labels import CLOCK, NOT_FACTS, OVERTURNS, known_before
from fraudlab.features.past import MEASURES, Columns, TablePast, Values, size_of
from fraudlab.features.temporal_graph import relations
from fraudlab.serving.live.events import Event, clock_of, microseconds

NAN = np.float64("nan")
LARGE_KEY = 250  # these are opened in the rebuild, so that no payment waits for one


@dataclass(frozen=True)
class PaymentPast:
    """The `Past` of one payment. A horizon is a time, and answers are NumPy numbers."""

    mapping: Mapping
    payment: Event
    entries_of: Callable[[Event, Columns, bool], Any]
    has_label_times: bool = False

    def own(self, column: str) -> Values:
        if column == "clock":
            return self._clock
        if column == "microseconds":
            return microseconds(self.payment["time"])
        if column == "size":
            return size_of(self.own("amount"))
        return NAN if self.payment[column] is None else np.float64(self.payment[column])

    def horizon(self, ago: float = 0, labels: bool = False) -> float:
        then = self.own("clock") - ago
        return float(known_before(then, self.mapping.delay)) if labels else then

    def index(self, *columns: str, of: Columns = (), labels: bool = False) -> Any:
        values = dict(zip(columns, map(self.payment.get, of), strict=True)) if of else self.payment
        return self.entries_of(values, columns, labels and self.has_label_times)

    def adds(self, measure: str) -> int:
        column, added = MEASURES[measure]
        return 0 if np.isnan(value := self.own(column)) else int(added(value))

    @cached_property
    def _clock(self) -> float:
        return clock_of(self.payment["time"])


class Total(array):
    """A running total that can grow, and that `between` reads as it would a Series."""

    def gather(self, entry: int) -> np.float64:
        return np.float64(self[entry])

    def raise_from(self, entry: int, by: int) -> None:
        if by and entry < len(self):
            np.frombuffer(self, self.typecode)[entry:] += by


@dataclass(frozen=True)
class LiveEntries:
    """`rows` are in the order of `clock`. They point into that and `paid`, which all keys share."""

    rows: array
    totals: dict[str, Total]
    clock: array
    paid: array

    def entries(self, horizon: float | None = None) -> int:
        rows, clock = self.rows, self.clock
        if horizon is None or not rows or horizon <= clock[rows[0]]:
            return 0
        if clock[rows[-1]] < horizon:  # as for most payments, which come in order
            return len(rows)
        return bisect_left(rows, horizon, key=clock.__getitem__)

    def running_total(self, measure: str) -> Total:
        return self.totals[measure]

    def reached(self, total: Total, first: int, stop: int, more: int = 0) -> int:
        return bisect_left(total, total[stop] + more, first)

    def time_of(self, entry: int, exists: bool) -> np.float64:
        return np.float64(self.paid[self.rows[entry]]) if exists else NAN


class NoEntries:
    """A missing card or merchant knows nothing. It notes which totals are read."""

    def __init__(self) -> None:
        self.measures: set[str] = set()

    def running_total(self, measure: str) -> NoEntries:
        self.measures.add(measure)
        return self

    def _unknown(self, *_: Any) -> np.float64:
        return NAN

    entries = gather = reached = time_of = _unknown


class LiveIndex:
    """A table's entries by key, opened when first used, and the payments added since.

    `needs` names the columns that make a key, and the measures that each adds up. If the rows are
    reports of labels, they have a `CLOCK` of their own to be ordered by.
    """

    def __init__(self, table: Table, needs: dict[Columns, set[str]]) -> None:
        self.table, self.needs, past = table, needs, TablePast(table, pl.Series(dtype=pl.UInt32))
        self.facts = table.rows.drop(*NOT_FACTS, CLOCK, OVERTURNS, strict=False)
        self.fact_names, self.relations = self.facts.columns, relations(table.mapping)
        self.clock = self.paid = _filled(array("d"), table.clock.to_numpy())
        if CLOCK in table.rows:
            self.clock = _filled(array("d"), table.rows[CLOCK].to_numpy())
        self.reports: LiveIndex | None = None  # where labels have times of their own
        self.added: list[tuple] = []  # the facts of the rows after the table's
        self.measures = {
            name: past.measure(name).cast(pl.Int64).fill_null(0).shrink_dtype().to_numpy()
            for name in set().union(*needs.values())
        }
        self.codes = {}
        for column in {column for columns in needs for column in columns}:
            distinct = pl.DataFrame({"name": table.rows[column], "code": past.key(column)}).unique()
            self.codes[column] = dict(distinct.iter_rows())
        self.index = {columns: _index(past, columns) for columns in needs}
        self.open: dict[tuple[Columns, tuple], LiveEntries] = {}
        for columns, (_, starts, rows) in self.index.items():
            for start in starts[:-1][np.diff(starts) > LARGE_KEY]:
                self.of(self.facts.row(rows[start], named=True), columns)

    def past(self, payment: Event) -> PaymentPast:
        return PaymentPast(self.table.mapping, payment, self._entries, self.reports is not None)

    def _entries(self, payment: Event, columns: Columns, reported: bool) -> Any:
        return (
            cast(LiveIndex, self.reports if reported else self).of(payment, columns) or NoEntries()
        )

    def of(self, payment: Event, columns: Columns) -> LiveEntries | None:
        key = columns, tuple(map(payment.__getitem__, columns))
        if key not in self.open:
            if any(payment[c] is None for c in columns if c in self.table.mapping.entities):
                return None
            rows, totals = self.rows_in_table(*key), {}
            for name in self.needs[columns]:
                total = Total("i" if MEASURES[name][0] == "label" else "q", [0])
                totals[name] = _filled(total, self.measures[name][rows].cumsum(dtype=np.int64))
            self.open[key] = LiveEntries(_filled(array("I"), rows), totals, self.clock, self.paid)
        return self.open[key]

    def add(self, payment: Event) -> dict[Columns, int]:
        """Returns its place under each key. A late one costs more for each entry after it."""
        past, facts, places = self.past(payment), self._facts_of(payment), {}
        adds = {name: past.adds(name) for name in self.measures}
        self.paid.append(past.own("clock"))
        if CLOCK in payment:
            self.clock.append(payment[CLOCK])
        self.added.append(facts)
        for columns in self.needs:
            if entries := self.of(payment, columns):
                place = places[columns] = self._place(entries, self.clock[-1], facts)
                entries.rows.insert(place, len(self.clock) - 1)
                for name, total in entries.totals.items():
                    total.insert(place + 1, total[place] + adds[name])
                    total.raise_from(place + 2, adds[name])
        return places

    def row_of(self, payment: Event) -> int:
        """Its place in the table, or after that in order of arrival."""
        everyone = cast(LiveEntries, self.of(payment, ()))
        return everyone.rows[
            self._place(everyone, clock_of(payment["time"]), self._facts_of(payment))
        ]

    def around(self, payment: Event) -> list[LiveEntries | None]:
        """For each of a network's relations, the payments that it reads, and that read it."""
        return [self.of({role: payment[kind]}, (role,)) for kind, role in self.relations]

    def relabel(self, payment: Event, label: int | None) -> None:
        old, new = self.past(payment), self.past(payment | {"label": label, OVERTURNS: 0})
        clock: Any = payment.get(CLOCK, old.own("clock"))
        for columns, measures in self.needs.items():
            if measures and (entries := self.of(payment, columns)):
                place = self._place(entries, clock, self._facts_of(payment))
                for name, total in entries.totals.items():
                    total.raise_from(place + 1, new.adds(name) - old.adds(name))

    def _facts_of(self, payment: Event) -> tuple:
        return tuple(map(payment.__getitem__, self.fact_names))

    def _place(self, entries: LiveEntries, clock: float, facts: tuple) -> int:
        """Entries at one instant are ordered by their contents, as in `in_time_order`."""

        def order(facts: tuple) -> list[tuple]:
            return [(fact is not None, fact) for fact in facts]

        def order_of(row: int) -> list[tuple]:
            in_table = row < len(self.table)
            return order(self.facts.row(row) if in_table else self.added[row - len(self.table)])

        start = stop = entries.entries(clock)
        if start < len(entries.rows):
            stop = entries.entries(np.nextafter(clock, np.inf))
        return (
            bisect_left(entries.rows, order(facts), start, stop, key=order_of)
            if stop > start
            else start
        )

    def rows_in_table(self, columns: Columns, names: tuple) -> np.ndarray:
        keys, starts, rows = self.index[columns]
        key = 0
        for column, name in zip(columns, names, strict=True):
            if name not in self.codes[column]:
                return rows[:0]
            key = key * 2**32 + self.codes[column][name]
        return rows[starts[keys.searchsorted(key)] : starts[keys.searchsorted(key, "right")]]


def _index(past: TablePast, columns: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys, where each one's rows start, and the rows grouped by key."""
    key = past.key(*columns) if columns else pl.zeros(len(past.table), eager=True)
    keyed = key.cast(pl.Int64).to_frame("key").with_row_index("row").drop_nulls()
    keyed = keyed.sort("key", maintain_order=True)
    keys = keyed["key"].to_numpy()
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.append(starts, len(keys)), keyed["row"].to_numpy()


def _filled(growable: Any, values: np.ndarray, at_once: int = 2**19) -> Any:
    """Copies in pieces, between which the thread that scores can run."""
    for start in range(0, len(values), at_once):
        growable.frombytes(values[start : start + at_once].astype(growable.typecode).tobytes())
    return growable
