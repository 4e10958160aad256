"""The time index, one payment at a time: the entries that `features/definitions.py` reads.

Any window is two searches and a subtraction, however many payments a card or a town has had.
"""

from array import array
from bisect import bisect_left
from dataclasses import dataclass
from typing import cast

import numpy as np
from numba import njit

from fraudlab.datasets import Table
from fraudlab.datasets.labels import CLOCK, NOT_FACTS, OVERTURNS
from fraudlab.features import definitions as define
from fraudlab.features.history import facts_of
from fraudlab.features.temporal_graph import relations
from fraudlab.features.time_index import CODES, Columns, TimeIndex, codes_of
from fraudlab.serving.live.events import Event, clock_of

LARGE_KEY = 250  # these are opened in the rebuild, so that no payment waits for one
AT_ONCE = 2**16  # entries, between which the thread that scores can run
ONLY_ROW = np.zeros(1, np.uint32)


@dataclass(slots=True)
class LiveEntries:
    """`lines` has room to spare. `rows` says which row of the index each entry is."""

    rows: array
    lines: np.ndarray

    def entries(self, horizon: float) -> int:
        """How many are earlier."""
        size = len(self.rows)
        if horizon > self.newest():  # as for most payments, which come in order
            return size
        return bisect_left(self.lines[:size, define.CLOCK], horizon)

    def latest(self, most: int, start: float, stop: float) -> array:
        """Their rows, newest first, among those from the time `start` and before `stop`."""
        end = self.entries(stop)
        begin = max(0, end - most)
        while begin < end and self.lines.item(begin, define.CLOCK) < start:
            begin += 1
        return self.rows[begin:end][::-1]

    def newest(self) -> float:
        return self.lines.item(len(self.rows) - 1, define.CLOCK) if self.rows else -np.inf

    def insert(self, place: int, row: int, alone: np.ndarray) -> None:
        """`alone` is the entries of that row by itself."""
        size = len(self.rows)
        if size + 1 == len(self.lines):
            self.lines = np.concatenate([self.lines, np.zeros_like(self.lines[: 1 + size // 4])])
        _insert(self.lines, size, place, alone, self.lines.shape[1] == define.OF_REPORTS)
        self.rows.insert(place, row)


@njit(cache=True)
def _insert(lines: np.ndarray, size: int, place: int, alone: np.ndarray, reports: bool) -> None:
    for line in range(size, place - 1, -1):
        for column in range(lines.shape[1]):
            lines[line + 1, column] = lines[line, column] + alone[1, column]
    lines[place, define.CLOCK] = alone[0, define.CLOCK]
    if reports:
        lines[place, define.PAID] = alone[0, define.PAID]


class LiveIndex:
    """A table's entries by key, opened when first used, and the payments added since.

    `widths` has the columns that make each key, and the width of its entries. If the rows are
    reports of labels, they have a `CLOCK` of their own to be ordered by.
    """

    def __init__(self, table: Table, facts: define.Facts, widths: dict[Columns, int]) -> None:
        self.table, self.facts, self.widths, self.size = table, facts, widths, len(table)
        self.contents = table.rows.drop(*NOT_FACTS, CLOCK, OVERTURNS, strict=False)
        self.content_names, self.relations = self.contents.columns, relations(table.mapping)
        self._latest: tuple[Event, dict[Columns, LiveEntries | None]] = {}, {}
        self.added: list[tuple] = []  # the contents of the rows after the table's
        codes = {name: codes_of(table, name) for columns in widths for name in columns}
        self.codes = {}
        for name, column in codes.items():
            firsts = table.rows[name].arg_unique()
            self.codes[name] = dict(
                zip(table.rows[name][firsts], column[firsts].tolist(), strict=True)
            )
        self.index = {
            columns: TimeIndex.of(*[codes[c] for c in columns] or [np.zeros(len(table), np.int32)])
            for columns in widths
        }
        self.open: dict[tuple, LiveEntries] = {}  # by the columns, and then their values
        for columns, (_, starts, rows) in self.index.items():
            for start in starts[:-1][np.diff(starts) > LARGE_KEY]:
                self.of(self.contents.row(rows[start], named=True), columns)
        LiveEntries(array("I"), np.zeros((2, 1))).insert(0, 0, np.zeros((2, 1)))  # loads its code

    def of(self, payment: Event, columns: Columns, of: Columns = ()) -> LiveEntries | None:
        """The payments that have, in `columns`, what this one has there or in `of`."""
        key = columns, *map(payment.__getitem__, of or columns)
        if (entries := self.open.get(key)) is None:
            entities, names = self.table.mapping.entities, key[1:]
            if None in names and any(
                names[n] is None for n, c in enumerate(columns) if c in entities
            ):
                return None
            rows = self.rows_in_table(columns, names)
            lines = np.zeros((2 + len(rows) + len(rows) // 16, self.widths[columns]))
            for start in range(0, len(rows), AT_ONCE):
                define.enter(lines[start:], self.facts, rows[start : start + AT_ONCE])
            entries = self.open[key] = LiveEntries(array("I", rows.tobytes()), lines)
        return entries

    def own(self, payment: Event) -> dict[Columns, LiveEntries | None]:
        """Under each key. They are kept, as a payment is described and then added."""
        if payment is not self._latest[0]:
            self._latest = payment, {columns: self.of(payment, columns) for columns in self.widths}
        return self._latest[1]

    def add(self, payment: Event) -> dict[Columns, int]:
        """Returns its place under each key. A late one costs more for each entry after it."""
        alone, contents, places = self._alone(payment), self._contents_of(payment), {}
        clock = alone.item(0, define.CLOCK)
        self.added.append(contents)
        for columns, entries in self.own(payment).items():
            if entries:
                places[columns] = self._place(entries, clock, contents)
                entries.insert(places[columns], self.size, alone)
        self.size += 1
        return places

    def row_of(self, payment: Event) -> int:
        """Its place in the table, or after that in order of arrival."""
        everyone = cast(LiveEntries, self.of(payment, ()))
        return everyone.rows[
            self._place(everyone, clock_of(payment["time"]), self._contents_of(payment))
        ]

    def around(self, payment: Event) -> list[LiveEntries | None]:
        """For each of a network's relations, the payments that it reads, and that read it."""
        return [self.of(payment, (role,), (kind,)) for kind, role in self.relations]

    def relabel(self, payment: Event, label: int | None) -> None:
        old, new = self._alone(payment), self._alone(payment | {"label": label, OVERTURNS: 0})
        for columns, width in self.widths.items():
            if width > define.TIMES_ONLY and (entries := self.of(payment, columns)):
                place = self._place(entries, old.item(0, define.CLOCK), self._contents_of(payment))
                entries.lines[place + 1 : len(entries.rows) + 1] += (new - old)[1, :width]

    def rows_in_table(self, columns: Columns, names: tuple) -> np.ndarray:
        key = 0
        for column, name in zip(columns, names, strict=True):
            if name not in self.codes[column]:
                return ONLY_ROW[:0]
            key = key * CODES + self.codes[column][name]
        return self.index[columns].rows_of(key)

    def _alone(self, payment: Event) -> np.ndarray:
        paid, label = clock_of(payment["time"]), payment["label"]
        facts = facts_of(
            [payment.get(CLOCK, paid)],
            [-1 if label is None else label],
            [payment.get("amount")],
            [payment.get(OVERTURNS, 0)],
            [paid],
        )
        alone = np.zeros((2, max(self.widths.values())))
        define.enter(alone, facts, ONLY_ROW)
        return alone

    def _contents_of(self, payment: Event) -> tuple:
        return tuple(map(payment.__getitem__, self.content_names))

    def _place(self, entries: LiveEntries, clock: float, contents: tuple) -> int:
        """Entries at one instant are ordered by their contents, as in `in_time_order`."""
        if (start := entries.entries(clock)) == len(entries.rows):
            return start

        def order(contents: tuple) -> list[tuple]:
            return [(each is not None, each) for each in contents]

        def order_of(row: int) -> list[tuple]:
            in_table = row < len(self.table)
            return order(self.contents.row(row) if in_table else self.added[row - len(self.table)])

        stop = entries.entries(np.nextafter(clock, np.inf))
        return bisect_left(entries.rows, order(contents), start, stop, key=order_of)
