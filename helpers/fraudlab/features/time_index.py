"""A table's rows, regrouped by card, merchant, category or pair, each key's in time order.

The table is in time order, so "what was known then" is always its first so many rows. That
number is a *horizon*.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numba import njit

from fraudlab.datasets import Table
from fraudlab.datasets.labels import CLOCK, known_before

Columns = tuple[str, ...]
CODES = 2**32  # a pair's key is its first code times this, plus its second


def horizon(table: Table, at: pl.Series, ago: float = 0, labels: bool = False) -> pl.Series:
    """For each row in `at`, how many rows (or reports of labels) the table held `ago` before it."""
    then = table.clock.gather(at) - ago
    if not labels:
        return table.clock.search_sorted(then, "left")
    clock = table.reports[CLOCK] if table.has_label_times else table.clock
    return clock.search_sorted(
        pl.Series(known_before(then.to_numpy(), table.mapping.delay)), "left"
    )


def codes_of(table: Table, column: str) -> np.ndarray:
    """A number for each row's value, or -1. Polars gives a text one number in every column."""
    codes = table.rows[column].to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    # Unlike a missing entity, an empty category (no state: online) is a value of its own.
    return codes + np.int32(column not in table.mapping.entities)


class TimeIndex(NamedTuple):
    """The rows of `keys[k]`, which are sorted, are `rows[starts[k] : starts[k + 1]]`."""

    keys: np.ndarray
    starts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, *codes: np.ndarray, among: np.ndarray | None = None) -> "TimeIndex":
        """By one column's codes or two, without the rows that lack one.

        With `among`, it holds only the rows whose first code is one of those.
        """
        first, second = codes[0], codes[1] if codes[1:] else codes[0][:0]
        wanted = np.full(max(first.max(initial=0), 0) + 2, among is None)
        if among is not None:
            wanted[np.minimum(among, len(wanted) - 1)] = True
        wanted[-1] = False
        return cls(*_grouped(first, second, wanted))

    def rows_of(self, key: int) -> np.ndarray:
        place = self.keys.searchsorted(key)
        found = place < len(self.keys) and self.keys[place] == key
        return self.rows[self.starts[place] : self.starts[place + found]]

    def ends(self, asking: "TimeIndex", horizons: np.ndarray) -> np.ndarray:
        """For each row, where in `rows` those of its key in `asking` end at its horizon, or -1."""
        firsts = self.starts[self.keys.searchsorted(asking.keys)]
        stops = self.starts[self.keys.searchsorted(asking.keys, "right")]
        return _ends(self.rows, firsts, stops, asking.starts, asking.rows, horizons)

    def put_back(self, columns: np.ndarray) -> None:
        """Reorder values that follow `rows` as the table is. A row with no key gets NaN."""
        _put_back(columns, self.rows)


@njit(cache=True, nogil=True)
def _put_back(columns: np.ndarray, rows: np.ndarray) -> None:
    values = np.full(len(rows) + 1, np.nan, np.float32)
    places = np.full(columns.shape[1], len(rows), np.uint32)
    for place in range(len(rows)):
        places[rows[place]] = place
    for column in range(len(columns)):
        for place in range(len(rows)):
            values[place] = columns[column, place]
        for row in range(len(places)):
            columns[column, row] = values[places[row]]


@njit(cache=True, nogil=True)
def _sorted_by(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A counting sort, which keeps the order within a code."""
    places = np.zeros(codes.max() + 3, np.uint32)
    for row in rows:
        places[codes[row] + 1] += 1
    for code in range(1, len(places)):
        places[code] += places[code - 1]
    result = np.empty_like(rows)
    for row in rows:
        result[places[codes[row]]] = row
        places[codes[row]] += 1
    return result


@njit(cache=True, nogil=True)
def _grouped(
    first: np.ndarray, second: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    paired, count, rows = len(second) > 0, 0, np.empty(len(first), np.uint32)
    for row in range(len(first)):
        rows[count] = row
        count += wanted[first[row]] and (not paired or second[row] >= 0)
    rows = rows[:count]
    if count:
        rows = _sorted_by(first, _sorted_by(second, rows) if paired else rows)
    keys, starts, found = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64), 0
    previous = -1
    for place in range(count):
        row = rows[place]
        key = first[row] * CODES + second[row] if paired else first[row]
        keys[found], starts[found] = key, place
        found, previous = found + (key != previous), key
    starts[found] = count
    return keys[:found].copy(), starts[: found + 1].copy(), rows


@njit(cache=True, nogil=True)
def _ends(
    rows: np.ndarray,
    firsts: np.ndarray,
    stops: np.ndarray,
    starts: np.ndarray,
    asking: np.ndarray,
    horizons: np.ndarray,
) -> np.ndarray:
    ends = np.full(len(horizons), -1)
    for key, end in enumerate(firsts):
        for row in asking[starts[key] : starts[key + 1]]:
            while end < stops[key] and rows[end] < horizons[row]:
                end += 1
            ends[row] = end
    return ends
