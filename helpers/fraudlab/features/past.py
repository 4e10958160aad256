"""What the history features may ask about the past, and the answers for a whole table.

`features/history.py` is arithmetic on these answers. Here an answer is a Series, with a value for
each row being described. For one live payment it is a NumPy number (`serving/live/time_index.py`).
The arithmetic is the same for both, so each feature is defined once.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, Table
from fraudlab.datasets.labels import OVERTURNS
from fraudlab.features.time_index import TimeIndex, horizon

Values = Any  # a Series, or one NumPy number
Columns = tuple[str, ...]
FIXED_POINT = 1000  # indexes add whole numbers, so log amounts are kept in thousandths
DEAREST = 1e8  # so that the largest table's cents add up within 64 bits

# What an index can add up: the column that is read, and what each row adds.
MEASURES: dict[str, tuple[str, Callable[[Values], Values]]] = {
    "size": ("size", lambda size: size),
    "size_squared": ("size", lambda size: size**2.0),
    "sized": ("size", lambda size: size >= 0),
    "cents": ("amount", lambda amount: (abs(amount).clip(None, DEAREST) * 100).round()),
    "fraud": ("label", lambda label: label == 1),
    "good": ("label", lambda label: label == 0),
    "overturned": (OVERTURNS, lambda overturns: overturns == 1),
}


def size_of(amount: Values) -> Values:
    """Amounts on a log scale, so that one large purchase does not define a habit."""
    return (np.log1p(abs(amount)) * FIXED_POINT).round()


class Entries(Protocol):
    """The payments that share a card, or a town, with the one described. Oldest come first."""

    def entries(self, horizon: Values = None) -> Values:
        """Where they end at `horizon`; with none, where they begin. Unknown with no such card."""

    def running_total(self, measure: str) -> Any:
        """The totals of one of `MEASURES`, for `between` to read."""

    def reached(self, total: Any, first: Values, stop: Values, more: int = 0) -> Values:
        """Where, from `first` on, `total` reached its value at `stop`, or `more` than that."""

    def time_of(self, entry: Values, exists: Values) -> Values:
        """When an entry was paid. Unknown where `exists` is false."""


class Past(Protocol):
    """The payments being described, and everything that came before each."""

    @property
    def mapping(self) -> Mapping: ...

    @property
    def has_label_times(self) -> bool: ...

    def own(self, column: str) -> Values:
        """A number of their own: a column, `size`, `clock`, or `microseconds` since 1970."""

    def horizon(self, ago: float = 0, labels: bool = False) -> Values:
        """The end of the payments, or of the matured labels, that were known `ago` before."""

    def index(self, *columns: str, of: Columns = (), labels: bool = False) -> Entries:
        """The payments that have the same values in `columns`; with none, all payments.

        With `of`, the values are taken from those columns: `index("payer", of=("payee",))` is
        what the payee has sent. With `labels`, they are in the order in which those became known.
        """


class TablePast:
    """The `Past` of a table's rows `at`."""

    def __init__(self, table: Table, at: pl.Series) -> None:
        self.table, self.at, self.mapping = table, at, table.mapping
        self.has_label_times = table.has_label_times
        self._latest: dict[tuple[Columns, Columns], TimeIndex] = {}

    def column(self, name: str) -> pl.Series:
        if name == "microseconds":
            return self.table.rows["time"].dt.epoch("us")
        if name == "clock":
            return self.table.clock
        return self._size if name == "size" else self.table.rows[name]

    def own(self, column: str) -> pl.Series:
        return self.column(column).gather(self.at)

    def horizon(self, ago: float = 0, labels: bool = False) -> pl.Series:
        return horizon(self.table, self.at, ago, labels)

    def index(self, *columns: str, of: Columns = (), labels: bool = False) -> "SameKey":
        if labels and self.has_label_times:
            keys, reports = self._keys(columns, of), self.table.reports
            return SameKey(
                self, TimeIndex.of(keys[0].gather(reports["row"]), self.at, keys[-1]), reports
            )
        if (columns, of) not in self._latest:  # under one delay, its labels have the same order
            self._latest.clear()
            keys = self._keys(columns, of)
            self._latest[columns, of] = TimeIndex.of(keys[0], self.at, *keys[1:])
        return SameKey(self, self._latest[columns, of])

    def _keys(self, columns: Columns, of: Columns) -> list[pl.Series]:
        if not columns:
            keys = [pl.zeros(len(self.table), pl.UInt8, eager=True)]
        else:  # Polars gives a text one number in every categorical column
            keys = [self.key(*each) for each in (columns, of) if each]
        if columns[1:]:
            ranks = pl.concat(keys).rank("dense")
            keys = [ranks.head(len(self.table)), ranks.tail(len(self.table))][: len(keys)]
        return keys

    def key(self, column: str, *more: str) -> pl.Series:
        """One whole number per row for its values in one column or two."""
        key = self.table.rows[column].to_physical()
        if column not in self.mapping.entities:
            # Unlike a missing entity, an empty category (no state: online) is a value of its own.
            key = (key + 1).fill_null(0)
        return key.cast(pl.UInt64) * 2**32 + self.key(*more) if more else key

    def measure(self, name: str) -> pl.Series:
        column, added = MEASURES[name]
        return added(self.column(column))

    @cached_property
    def _size(self) -> pl.Series:
        with np.errstate(all="ignore"):  # NumPy also computes on what lies beneath a null
            return size_of(self.table.rows["amount"]).cast(pl.Int32)


class SameKey:
    """`index` is of the table's rows or, if they are given, of its `reports`."""

    def __init__(
        self, past: TablePast, index: TimeIndex, reports: pl.DataFrame | None = None
    ) -> None:
        self.past, self.index, self.reports = past, index, reports

    def entries(self, horizon: pl.Series | None = None) -> pl.Series:
        return self.index.entries(horizon)

    def running_total(self, measure: str) -> pl.Series:
        column, added = MEASURES[measure]
        read = self.past.column(column) if self.reports is None else self.reports[column]
        return self.index.running_total(added(read))

    def reached(self, total: pl.Series, first: Values, stop: Values, more: int = 0) -> pl.Series:
        return self.index.reached(total, first, stop, more)

    def time_of(self, entry: pl.Series, exists: pl.Series) -> pl.Series:
        row = self.index.row.gather(entry.set(~exists.fill_null(False), None))
        return self.past.table.clock.gather(
            row if self.reports is None else self.reports["row"].gather(row)
        )
