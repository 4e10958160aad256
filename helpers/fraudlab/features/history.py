"""What a row says itself, and what its card, merchant and categories have done before.

This file says which keys are described, and describes a table's rows. The arithmetic is in
`definitions.py`, which the live scorer runs too.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, Table
from fraudlab.datasets.labels import CLOCK, OVERTURNS
from fraudlab.features import definitions as define
from fraudlab.features.definitions import CATEGORY, ENTITY, EVERYONE, PAIR, RETURN, Facts, Plan
from fraudlab.features.time_index import Columns, TimeIndex, codes_of
from fraudlab.progress import track

MICROSECONDS_AN_HOUR = 3_600_000_000
MOST_THREADS = 4  # each holds a time index


class Group(NamedTuple):
    """The columns about the payments that have, in `key`, what this one has in `of`."""

    what: int
    name: str
    key: Columns
    of: Columns

    def columns(self, mapping: Mapping, windows: dict[str, float]) -> list[str]:
        reviewed, amounts = mapping.review_every is not None, bool(mapping.amount)
        names = define.names(self.what, list(windows), reviewed, amounts)
        return [f"{self.name}.{name}" for name in names]

    def width(self, mapping: Mapping) -> int:
        """Of the entries that it reads."""
        if self.what == ENTITY and mapping.amount:
            return define.WITH_AMOUNTS
        return define.TIMES_ONLY if self.what == PAIR else define.WITH_LABELS


ALL = Group(EVERYONE, "", (), ())


def all_rows(table: Table, at: pl.Series | None) -> pl.Series:
    return pl.int_range(len(table), dtype=pl.UInt32, eager=True) if at is None else at


def row_features(table: Table, at: pl.Series | None = None) -> pl.DataFrame:
    """The row's own columns. A category becomes its share of rows and its fraud rate so far."""
    categories = describe(table, category_groups(table.mapping), {}, at)
    return pl.DataFrame([*own_features(table, at), *categories])


def history_features(
    table: Table, windows: dict[str, float], at: pl.Series | None = None
) -> pl.DataFrame:
    """Pace, habits and known fraud of each entity, and the payer's past with the row's values."""
    return describe(table, history_groups(table.mapping), windows, at)


def own_features(table: Table, at: pl.Series | None) -> pl.DataFrame:
    """Those that read no other row."""

    def own(name: str) -> pl.Series:
        column = table.rows[name] if at is None else table.rows[name].gather(at)
        return column.dt.epoch("us") if column.dtype.is_temporal() else column

    columns = pl.DataFrame(dict(own_columns(table.mapping, own)))
    return columns.cast(pl.Float32).fill_null(float("nan"))


def describe(
    table: Table, groups: list[Group], windows: dict[str, float], at: pl.Series | None
) -> pl.DataFrame:
    """The columns of these groups: 32-bit floats, with NaN for what is not known."""
    if not groups:
        return pl.DataFrame()
    past = _Past(table, {group.what for group in groups}, at, windows)
    columns: dict[str, np.ndarray] = {}
    with ThreadPoolExecutor(min(pl.thread_pool_size(), MOST_THREADS)) as threads:
        jobs = [(group, threads.submit(past.describe, group)) for group in groups]
        for group, job in track(jobs, "History"):
            columns.update(zip(group.columns(table.mapping, windows), job.result(), strict=True))
    return pl.DataFrame(columns)


def own_columns(mapping: Mapping, own: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
    """`own` gives a column, or one payment's cell. A timestamp is in microseconds since 1970."""
    for name in ["amount"] * bool(mapping.amount) + list(map(mapping.name_of, mapping.numeric)):
        yield name, own(name)
    if mapping.has_timestamps:
        hours = own("time") // MICROSECONDS_AN_HOUR
        yield "time.hour", hours % 24
        yield "time.weekday", (hours // 24 + 3) % 7 + 1  # Monday is 1, and 1970 began on a Thursday
    elif not (mapping.amount or mapping.numeric or mapping.categorical):
        yield "(no columns)", own("time") * 0  # so that the lowest rung can still be fitted


def category_groups(mapping: Mapping) -> list[Group]:
    names = map(mapping.name_of, mapping.categorical)
    return [Group(CATEGORY, name, (name,), (name,)) for name in names]


def history_groups(mapping: Mapping) -> list[Group]:
    payer, *others = mapping.entities
    others += map(mapping.name_of, mapping.categorical)
    groups = [Group(ENTITY, kind, (kind,), (kind,)) for kind in mapping.entities]
    # What the same account has done in its other role, such as a payee as a payer.
    for kind, role in permutations(mapping.same_accounts, 2):
        groups.append(Group(ENTITY, f"{kind}.as_{role}", (role,), (kind,)))
    # Has this card been to this merchant, town or kind of shop before, and how lately?
    groups += [Group(PAIR, f"{payer}.{each}", (payer, each), (payer, each)) for each in others]
    # Has money gone the other way between these two accounts, and was that fraud?
    if accounts := tuple(kind for kind in mapping.entities if kind in mapping.same_accounts):
        groups.append(Group(RETURN, ".".join(accounts[::-1]), accounts, accounts[::-1]))
    return groups


def plan_of(mapping: Mapping, windows: dict[str, float]) -> Plan:
    lengths = np.array([*windows.values()], float)
    return Plan(lengths, float(mapping.delay), mapping.review_every is not None)


def facts_of(
    clock: Any, label: Any, amount: Any = (), overturns: Any = (), paid: Any = ()
) -> Facts:
    """Copies, as Numba would compile once more for Polars's read-only arrays."""
    clock, amount, paid = (np.array(each, float) for each in (clock, amount, paid))
    label, overturns = (np.array(each, np.int8) for each in (label, overturns))
    return Facts(clock, label, define.size_of(amount).astype(np.float32), amount, overturns, paid)


def table_facts(table: Table, amounts: bool = True) -> Facts:
    amount = table.rows["amount"].to_numpy() if amounts and table.mapping.amount else ()
    return facts_of(table.clock.to_numpy(), table.rows["label"].fill_null(-1).to_numpy(), amount)


def report_facts(table: Table) -> Facts:
    news = {column.name: column.to_numpy() for column in table.reports}
    paid = table.clock.to_numpy()[news["row"]]
    return facts_of(news[CLOCK], news["label"], overturns=news[OVERTURNS], paid=paid)


class _Past:
    """A table, and its rows `at` that are being described."""

    def __init__(
        self, table: Table, wanted: set[int], at: pl.Series | None, windows: dict[str, float]
    ) -> None:
        first = 0  # of the rows before it, a category's features need only counts
        if wanted == {CATEGORY} and at is not None and len(at) and not table.has_label_times:
            first = table.labels_known_at(table.clock[int(at.to_numpy().min())])
            at = at - first
        self.settled, table = table.part(0, first), table.part(first)
        self.settled_labels = self.settled.rows["label"].fill_null(-1).to_numpy(writable=True)
        self.table, self.windows, self.plan = table, windows, plan_of(table.mapping, windows)
        self.facts = facts = table_facts(table, amounts=ENTITY in wanted)
        self.reports = report_facts(table) if table.has_label_times else None
        every = at is None or (len(at) == len(table) and at.equals(all_rows(table, None)))
        self.at = slice(None) if every or at is None else at.to_numpy()
        self.every, self.codes = every, cache(partial(codes_of, table))
        time, size = facts.clock[self.at], facts.size[self.at] if len(facts.size) else facts.size
        review = table.mapping.review_after(time) if self.plan.reviewed else time
        self.payments = define.Payments(time, size, review)
        if CATEGORY in wanted:
            self.payments = define.Payments(time, size, review, *self.describe(ALL))

    def describe(self, group: Group) -> np.ndarray:
        mapping = self.table.mapping
        codes, asked = (_codes(self.table, each, self.codes) for each in (group.key, group.of))
        asked = [each[self.at] for each in asked]
        index = asking = TimeIndex.of(*asked)
        if not self.every or group.key != group.of:
            index = TimeIndex.of(*codes, among=asked[0])
        held = _with_room(index, self.facts, group.width(mapping))
        reports = held[0], held[1], np.zeros((0, 0))
        if self.reports and group.what != PAIR:
            rows = self.table.reports["row"].to_numpy()
            reported = TimeIndex.of(*(each[rows] for each in codes), among=asked[0])
            reports = _with_room(reported, self.reports, define.OF_REPORTS)
        out = np.empty((len(group.columns(mapping, self.windows)), len(asked[0])), np.float32)
        plan, payments = self.plan, self.payments
        if len(self.settled):
            payments = payments._replace(settled=self._count_settled(group.key, asked[0]))
        define.describe_all(group.what, held, reports, asking, payments, plan, plan.cursors(), out)
        asking.put_back(out)
        return out

    def _count_settled(self, key: Columns, asked: np.ndarray) -> np.ndarray:
        [codes] = _codes(self.settled, key, partial(codes_of, self.settled))
        counts = np.zeros((asked.max() + 1, 3), np.int32)
        define.count_settled(codes, self.settled_labels, counts)
        return counts[asked]


def _codes(table: Table, key: Columns, of: Callable[[str], np.ndarray]) -> list[np.ndarray]:
    return [*map(of, key)] or [np.zeros(len(table), np.int32)]


def _with_room(index: TimeIndex, facts: Facts, width: int) -> tuple[TimeIndex, Facts, np.ndarray]:
    return index, facts, np.zeros((np.diff(index.starts).max(initial=0) + 1, width))
