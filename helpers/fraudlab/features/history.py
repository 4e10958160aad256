"""What a row says itself, and what its card, merchant and categories have done before.

The definitions read a `Past`, so that they serve a whole table and one live payment alike.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import permutations

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.features.past import FIXED_POINT, Entries, Past, TablePast, Values
from fraudlab.features.time_index import between
from fraudlab.progress import track

Column = tuple[str, Values]
SMOOTHING = 50  # a category needs about this many labels to outweigh the overall fraud rate
MICROSECONDS_AN_HOUR = 3_600_000_000


def all_rows(table: Table, at: pl.Series | None) -> pl.Series:
    return pl.int_range(len(table), dtype=pl.UInt32, eager=True) if at is None else at


def row_features(table: Table, at: pl.Series | None = None) -> pl.DataFrame:
    """The row's own columns. A category becomes its share of rows and its fraud rate so far."""
    return _as_matrix(row_columns(TablePast(table, all_rows(table, at))))


def history_features(
    table: Table, windows: dict[str, float], at: pl.Series | None = None
) -> pl.DataFrame:
    """Pace, habits and known fraud of each entity, and the payer's past with the row's values."""
    groups = history_groups(TablePast(table, all_rows(table, at)), windows)
    return _as_matrix(column for group in track(groups, "History") for column in group)


def row_columns(past: Past) -> Iterator[Column]:
    mapping = past.mapping
    for name in ["amount"] * bool(mapping.amount) + list(map(mapping.name_of, mapping.numeric)):
        yield name, past.own(name)
    if mapping.has_timestamps:
        hours = past.own("microseconds") // MICROSECONDS_AN_HOUR
        yield "time.hour", hours % 24
        yield "time.weekday", (hours // 24 + 3) % 7 + 1  # Monday is 1, and 1970 began on a Thursday
    elif not (mapping.amount or mapping.numeric or mapping.categorical):
        yield "(no columns)", past.own("clock") * 0  # so that the lowest rung can still be fitted
    now, known = past.horizon(), past.horizon(labels=True)

    def counts(*columns: str) -> tuple[Values, Values, Values]:
        index = past.index(*columns)
        labels = _Labels(past, past.index(*columns, labels=True), first := index.entries())
        frauds, goods = labels.between(labels.first, labels.index.entries(known))
        payments = (index.entries(now) - first) * np.float64(1)  # so that 0 / 0 is NaN live too
        return payments, frauds, frauds + goods

    all_payments, frauds, labels = counts()
    overall = frauds / labels.clip(1, None)
    for name in map(mapping.name_of, mapping.categorical):
        payments, frauds, labels = counts(name)
        yield f"{name}.share", _coarse(payments / all_payments)
        yield f"{name}.fraud_rate", _coarse((frauds + SMOOTHING * overall) / (labels + SMOOTHING))


def history_groups(past: Past, windows: dict[str, float]) -> list[Iterator[Column]]:
    """The columns of each entity, then of each pair. A group is computed when it is read."""
    history, mapping = _History(past, windows), past.mapping
    payer, *others = mapping.entities
    others += map(mapping.name_of, mapping.categorical)
    groups = [history.of_entity(kind) for kind in mapping.entities]
    groups += [history.of_entity(*roles) for roles in permutations(mapping.same_accounts, 2)]
    groups += [history.of_pair(payer, other) for other in others]
    accounts = [kind for kind in mapping.entities if kind in mapping.same_accounts]
    return groups + ([history.of_return(*accounts)] if accounts else [])


def review_horizon(past: Past) -> Values:
    """The end of the payments that a review sees. None if each is scored when it is made."""
    if past.mapping.review_every is None:
        return None
    time = past.own("clock")
    return past.horizon(time - past.mapping.review_after(time))


class _Labels:
    """The labels among some entries. `first` is where the same key's payments begin."""

    def __init__(self, past: Past, index: Entries, first: Values) -> None:
        self.index, self.first = index, index.entries() if past.has_label_times else first
        self.totals = {name: index.running_total(name) for name in ("fraud", "good")}
        self.overturned = index.running_total("overturned") if past.has_label_times else None

    def between(self, start: Values, stop: Values) -> tuple[Values, Values]:
        """The frauds, and the legitimate payments less those since reported as fraud."""
        frauds, goods = (between(total, start, stop) for total in self.totals.values())
        if self.overturned is not None:
            goods = (goods - between(self.overturned, start, stop)).clip(0, None)
        return frauds, goods


class _History:
    """The horizons of the rows being described, shared between entities."""

    def __init__(self, past: Past, windows: dict[str, float]) -> None:
        self.past, self.time = past, past.own("clock")
        self.now, self.known = past.horizon(), past.horizon(labels=True)
        self.since = {name: past.horizon(ago) for name, ago in windows.items()}
        longer = list(windows.items())[1:]  # the shortest window holds too few labels
        self.known_since = {name: past.horizon(ago, labels=True) for name, ago in longer}
        self.review = review_horizon(past)

    def of_entity(self, kind: str, role: str | None = None) -> Iterator[Column]:
        """With a `role`, what the same account has done there, such as a payee as a payer."""
        indexed = partial(self.past.index, role or kind, of=(kind,) if role else ())
        index = indexed()
        kind = f"{kind}.as_{role}" if role else kind
        first, now = index.entries(), index.entries(self.now)
        starts = {name: index.entries(since) for name, since in self.since.items()}
        yield f"{kind}.payments", _coarse(now - first)
        for name, start in starts.items():
            yield f"{kind}.payments_{name}", now - start
        yield from self._until_review(kind, index, now)
        yield from self._ages(kind, index, first, now)
        if self.past.mapping.amount:
            yield from self._amounts(kind, index, first, starts, now)
        yield from self._labels(kind, _Labels(self.past, indexed(labels=True), first))

    def of_pair(self, payer: str, other: str) -> Iterator[Column]:
        """Has this card been to this merchant, town or kind of shop before, and how lately?"""
        index = self.past.index(payer, other)
        first, now = index.entries(), index.entries(self.now)
        yield f"{payer}.{other}.payments", now - first
        yield from self._until_review(f"{payer}.{other}", index, now)
        yield from self._ages(f"{payer}.{other}", index, first, now)

    def of_return(self, payer: str, payee: str) -> Iterator[Column]:
        """Has money gone the other way between these two accounts, and was that fraud?"""
        index, name = self.past.index(payer, payee, of=(payee, payer)), f"{payee}.{payer}"
        first, now = index.entries(), index.entries(self.now)
        yield f"{name}.payments", now - first
        yield from self._until_review(name, index, now)
        yield from self._ages(name, index, first, now)
        index = self.past.index(payer, payee, of=(payee, payer), labels=True)
        first, known = index.entries(), index.entries(self.known)
        yield f"{name}.frauds", between(index.running_total("fraud"), first, known)

    def _until_review(self, name: str, index: Entries, now: Values) -> Iterator[Column]:
        if self.review is not None:
            yield f"{name}.payments_until_review", index.entries(self.review) - now

    def _ages(self, name: str, index: Entries, first: Values, now: Values) -> Iterator[Column]:
        yield f"{name}.since_last", self.time - index.time_of(now - 1, now > first)
        yield f"{name}.since_first", _coarse(self.time - index.time_of(first, now > first))

    def _amounts(
        self, kind: str, index: Entries, first: Values, starts: dict[str, Values], now: Values
    ) -> Iterator[Column]:
        total, counted = index.running_total("size"), index.running_total("sized")

        def mean(total: Values, start: Values) -> Values:
            return between(total, start, now) / between(counted, start, now)

        habit = mean(total, first)
        variance = mean(index.running_total("size_squared"), first) - habit**2
        spread = np.sqrt(variance.clip(0, None))
        above_habit = self.past.own("size") - habit
        yield f"{kind}.usual_amount", habit / FIXED_POINT
        yield f"{kind}.amount_over_usual", above_habit / FIXED_POINT
        yield f"{kind}.amount_z", above_habit / (spread + FIXED_POINT / 10)
        for name, start in starts.items():
            yield f"{kind}.amounts_{name}_over_usual", (mean(total, start) - habit) / FIXED_POINT
        # Without the log, a few large payments among many ordinary ones still show.
        cents = index.running_total("cents")
        for name, start in list(starts.items())[1:3]:
            yield f"{kind}.spending_{name}_over_usual", mean(cents, start) / mean(cents, first)

    def _labels(self, kind: str, labels: _Labels) -> Iterator[Column]:
        index, first, totals = labels.index, labels.first, labels.totals
        known = index.entries(self.known)
        starts = {f"_{name}": index.entries(since) for name, since in self.known_since.items()}
        for suffix, start in {"": first, **starts}.items():
            frauds, goods = labels.between(start, known)
            yield f"{kind}.frauds{suffix}", frauds
            yield f"{kind}.fraud_rate{suffix}", frauds / (frauds + goods)
        latest = {}
        for name, total in totals.items():
            # The latest such label is the entry at which the total reached its present value.
            latest[name] = index.reached(total, first, known)
            exists = between(total, first, known) > 0
            yield f"{kind}.since_{name}", self.time - index.time_of(latest[name] - 1, exists)
        run = between(totals["fraud"], latest["good"], known)
        yield f"{kind}.frauds_since_good", run
        began = index.reached(totals["fraud"], first, latest["good"], 1)
        yield f"{kind}.since_frauds_began", self.time - index.time_of(began - 1, run > 0)


def _coarse(running: Values) -> Values:
    """To the nearest power of two. Trees would read exact rates, totals and ages as a calendar."""
    return np.exp2(np.log2(running).round())


def _as_matrix(columns: Iterable[Column]) -> pl.DataFrame:
    """32-bit floats, with NaN for what is not known, as XGBoost wants them."""
    with np.errstate(all="ignore"):  # the log of no payments is minus infinity, as intended
        return pl.DataFrame(
            {name: values.cast(pl.Float32).fill_null(float("nan")) for name, values in columns}
        )
