"""Running totals per card, merchant or category, to be read at any point in the past.

The table is in time order, so "what was known then" is always its first so many rows. That
number is a *horizon*. A window is the difference between the totals at two horizons.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.datasets.labels import CLOCK, known_before

POSITION = 2**32 - 1  # the bits of a stamp that hold a position


def horizon(table: Table, at: pl.Series, ago: float = 0, labels: bool = False) -> pl.Series:
    """For each row in `at`, how many rows (or reports of labels) the table held `ago` before it."""
    then = table.clock.gather(at) - ago
    if not labels:
        return table.clock.search_sorted(then, "left")
    clock = table.reports[CLOCK] if table.has_label_times else table.clock
    return clock.search_sorted(
        pl.Series(known_before(then.to_numpy(), table.mapping.delay)), "left"
    )


@dataclass(frozen=True)
class TimeIndex:
    """The table's rows regrouped by key, each key's entries in time order.

    `row` is each entry's position in the table. `stamp` packs key and position into one sorted
    number, so that one binary search finds a key's entries up to a horizon.
    """

    row: pl.Series
    stamp: np.ndarray
    order: np.ndarray  # the asking rows, sorted by key so that their searches stay in the cache
    asking: np.ndarray  # the lowest stamp of each asking row's key, in that order
    keyless: pl.Series  # the asking rows that have no key

    @classmethod
    def of(cls, key: pl.Series, at: pl.Series, wanted: pl.Series | None = None) -> "TimeIndex":
        """`key` holds a whole number below 2**31 per row. A row with no key gets nulls.

        The rows `at` ask about their own key, or about their value of `wanted`.
        """
        asked = (key if wanted is None else wanted).gather(at)
        stamp, asking = _stamps(key), _stamps(asked)
        row, order = pl.Series(stamp & POSITION).cast(pl.UInt32), asking & POSITION
        return cls(row, stamp, order, asking - order, asked.is_null().arg_true())

    def entries(self, horizon: pl.Series | None = None) -> pl.Series:
        """Where each asking row's key's entries end at its horizon; with none, where they begin."""
        ends = 0 if horizon is None else horizon.to_numpy()[self.order]
        return self._search(self.stamp, self.asking + ends)

    def reached(
        self, total: pl.Series, first: pl.Series, stop: pl.Series, more: int = 0
    ) -> pl.Series:
        """Where, from `first` on, `total` reached its value at `stop`, or `more` than that."""
        totals = total.to_numpy()
        wanted = totals[stop.gather(self.order).to_numpy()] + more
        return self._search(totals, wanted).clip(first, None)

    def running_total(self, values: pl.Series) -> pl.Series:
        """Totals of whole numbers, one more than there are entries.

        Floats would carry rounding from other keys' rows, later ones included.
        """
        values = values.gather(self.row).fill_null(0).cast(pl.Int64)
        return pl.concat([pl.Series(values.name, [0]), values.cum_sum()], rechunk=True)

    def _search(self, values: np.ndarray, wanted: np.ndarray) -> pl.Series:
        found = np.empty(len(self.order) + len(self.keyless), np.int64)
        found[self.order] = np.searchsorted(values, wanted)
        return (
            pl.Series(found).scatter(self.keyless, None) if len(self.keyless) else pl.Series(found)
        )


def _stamps(key: pl.Series) -> np.ndarray:
    position = pl.int_range(len(key), eager=True)
    return np.sort((key.cast(pl.Int64) * 2**32 + position).drop_nulls().to_numpy())


def between(total: pl.Series, start: pl.Series, stop: pl.Series) -> pl.Series:
    """The sum over entries `start` to `stop`, given their running total."""
    return total.gather(stop) - total.gather(start)
