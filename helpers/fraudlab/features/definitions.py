"""The history features of one key, such as a card, for a whole table and a live payment alike.

A key's *entries* are an array with a line for each of its payments, oldest first, and one more. A
line holds that payment's time, and the totals of those before it. A window is then the difference
between two lines. The totals are whole numbers, so the order in which they grew leaves no trace.

Numba compiles this file at its first use, and again only when this file changes.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from fraudlab.datasets import labels

# 0 / 0 is NaN, for "not known". Counting references to arrays would take most of the time.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
for_tables = njit(cache=True, nogil=True, **OPTIONS)
for_live = njit(cache=True, **OPTIONS)  # once given up, the GIL can take milliseconds to get back
inlined = njit(forceinline=True, **OPTIONS)
known_before = inlined(labels.known_before)
Array = np.ndarray

FIXED_POINT = 1000  # log amounts are kept in thousandths
DEAREST = 1e8
SMOOTHING = 50  # a category needs about this many labels to outweigh the overall fraud rate

# The columns of entries. Their width says how many they have.
CLOCK, FRAUDS, GOODS, SIZED, SIZES, SQUARES, CENTS = range(7)
TIMES_ONLY, WITH_LABELS, WITH_AMOUNTS = 1, 3, 7
# Labels with times of their own have entries of their own: reports, in the order of their coming.
OVERTURNED, PAID, OF_REPORTS = 3, 4, 5
# What a key is.
EVERYONE, CATEGORY, ENTITY, PAIR, RETURN = range(5)
# Where in a key's entries the last payment's searches ended. Each window has two more.
NOW, KNOWN, LAST_FRAUD, LAST_GOOD, STARTS = range(5)


class Facts(NamedTuple):
    """Of payments, which have the third and fourth, or of reports, which have the last two."""

    clock: Array
    label: Array
    size: Array
    amount: Array
    overturns: Array
    paid: Array


class Payments(NamedTuple):
    """Those being described. `review` ends each one's period, and the next two are `EVERYONE`'s.

    `settled` [payments, 3] may count the rows that their categories' entries leave out: those with
    no label, the legitimate and the frauds.
    """

    time: Array
    size: Array = np.zeros(0, np.float32)
    review: Array = np.zeros(0)
    all_payments: Array = np.zeros(0, np.float32)
    overall_rate: Array = np.zeros(0, np.float32)
    settled: Array = np.zeros((0, 3), np.int32)


class Plan(NamedTuple):
    windows: Array
    delay: float
    reviewed: bool

    def cursors(self) -> Array:
        """Room for `found`."""
        return np.zeros(STARTS + 2 * len(self.windows), np.int64)


def names(what: int, windows: list[str], reviewed: bool, amounts: bool) -> list[str]:
    """The columns that `describe` writes, in its order."""
    if what in (EVERYONE, CATEGORY):
        return ["share", "fraud_rate"]
    visits = ["payments_until_review"] * reviewed + ["since_last", "since_first"]
    if what != ENTITY:
        return ["payments", *visits] + ["frauds"] * (what == RETURN)
    habits = ["usual_amount", "amount_over_usual", "amount_z"]
    habits += [f"amounts_{name}_over_usual" for name in windows]
    habits += [f"spending_{name}_over_usual" for name in windows[1:3]]
    suffixes = ["", *(f"_{name}" for name in windows[1:])]
    return [
        "payments",
        *(f"payments_{name}" for name in windows),
        *visits,
        *habits * amounts,
        *(measure + suffix for suffix in suffixes for measure in ("frauds", "fraud_rate")),
        *("since_fraud", "since_good", "frauds_since_good", "since_frauds_began"),
    ]


def size_of(amount: Array) -> Array:
    """Amounts on a log scale, so that one large purchase does not define a habit."""
    return (np.log1p(abs(amount)) * FIXED_POINT).round()


@inlined
def _seek(entries: Array, column: int, value: float, start: int, stop: int) -> int:
    """The first line from `start` that has reached `value`, or `stop`. It is usually close."""
    for _ in range(8):
        if start >= stop or entries[start, column] >= value:
            return start
        start += 1
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if entries[middle, column] < value else (start, middle)
    return start


@inlined
def _coarse(running: float) -> float:
    """To the nearest power of two. Trees would read exact rates, totals and ages as a calendar."""
    bits = np.float64(running).view(np.int64)
    # The fraction carries into the exponent from the square root of 2 on.
    power = np.int64((bits + (2**52 - 0x6A09E667F3BCD)) & -(2**52)).view(np.float64)
    return power if running > 0 else running


@inlined
def _between(entries: Array, column: int, start: int, stop: int) -> float:
    return entries[stop, column] - entries[start, column]


@inlined
def _labelled(news: Array, start: int, stop: int) -> tuple[float, float]:
    """The frauds, and all labels. A legitimate payment since reported as fraud counts once."""
    frauds, goods = _between(news, FRAUDS, start, stop), _between(news, GOODS, start, stop)
    if news.shape[1] == OF_REPORTS:
        goods = max(goods - _between(news, OVERTURNED, start, stop), 0.0)
    return frauds, frauds + goods


@inlined
def _amounts(entries: Array, found: Array, size: float, out: Array, column: int, at: int) -> int:
    now, windows = found[NOW], (len(found) - STARTS) // 2
    habit = entries[now, SIZES] / entries[now, SIZED]
    spread = np.sqrt(max(entries[now, SQUARES] / entries[now, SIZED] - habit**2, 0.0))
    out[column, at] = habit / FIXED_POINT
    out[column + 1, at] = (size - habit) / FIXED_POINT
    out[column + 2, at] = (size - habit) / (spread + FIXED_POINT / 10)
    column += 3
    for window in range(windows):
        start = found[STARTS + window]
        mean = _between(entries, SIZES, start, now) / _between(entries, SIZED, start, now)
        out[column, at] = (mean - habit) / FIXED_POINT
        column += 1
    # Without the log, a few large payments among many ordinary ones still show.
    usual = entries[now, CENTS] / entries[now, SIZED]
    for window in range(1, min(3, windows)):
        start = found[STARTS + window]
        mean = _between(entries, CENTS, start, now) / _between(entries, SIZED, start, now)
        out[column, at] = mean / usual
        column += 1
    return column


@inlined
def _frauds(
    news: Array, found: Array, time: float, plan: Plan, out: Array, column: int, at: int
) -> None:
    known, windows = found[KNOWN], len(plan.windows)
    for window in range(max(windows, 1)):  # all time takes the place of the shortest window
        cursor, start = STARTS + windows + window, 0
        if window:
            since = known_before(time - plan.windows[window], plan.delay)
            start = found[cursor] = _seek(news, CLOCK, since, found[cursor], known)
        frauds, labelled = _labelled(news, start, known)
        out[column, at], out[column + 1, at] = frauds, frauds / labelled
        column += 2
    # The latest such label is the one with which the total reached its present value.
    paid = PAID if news.shape[1] == OF_REPORTS else CLOCK
    fraud = found[LAST_FRAUD] = _seek(news, FRAUDS, news[known, FRAUDS], found[LAST_FRAUD], known)
    good = found[LAST_GOOD] = _seek(news, GOODS, news[known, GOODS], found[LAST_GOOD], known)
    out[column, at] = time - news[fraud - 1, paid] if fraud else np.nan
    out[column + 1, at] = time - news[good - 1, paid] if good else np.nan
    out[column + 2, at] = run = _between(news, FRAUDS, good, known)
    began = _seek(news, FRAUDS, news[good, FRAUDS] + 1, good, known) if run else 0
    out[column + 3, at] = time - news[began - 1, paid] if began else np.nan


@inlined
def _describe(
    what: int,
    entries: Array,
    size: int,
    news: Array,
    reported: int,
    payments: Payments,
    row: int,
    plan: Plan,
    found: Array,
    out: Array,
    at: int,
) -> None:
    """`found` is 0, or as an earlier payment left it. `news` may be `entries` itself."""
    time = payments.time[row]
    now = found[NOW] = _seek(entries, CLOCK, time, found[NOW], size)
    if what != PAIR:
        found[KNOWN] = _seek(news, CLOCK, known_before(time, plan.delay), found[KNOWN], reported)
    if what in (EVERYONE, CATEGORY):
        (frauds, labelled), settled = _labelled(news, 0, found[KNOWN]), payments.settled
        if len(settled):
            now += settled[row, 0] + settled[row, 1] + settled[row, 2]
            labelled += settled[row, 1] + settled[row, 2]
            frauds += settled[row, 2]
        if what == EVERYONE:
            out[0, at], out[1, at] = now, frauds / max(labelled, 1.0)
        else:
            rate = (frauds + SMOOTHING * payments.overall_rate[row]) / (labelled + SMOOTHING)
            out[0, at], out[1, at] = _coarse(now / payments.all_payments[row]), _coarse(rate)
        return
    out[0, at], column = _coarse(now) if what == ENTITY else now, 1
    for window in range(len(plan.windows) if what == ENTITY else 0):
        since, cursor = time - plan.windows[window], STARTS + window
        found[cursor] = _seek(entries, CLOCK, since, found[cursor], now)
        out[column, at] = now - found[cursor]
        column += 1
    if plan.reviewed:
        out[column, at] = _seek(entries, CLOCK, payments.review[row], now, size) - now
        column += 1
    out[column, at] = time - entries[now - 1, CLOCK] if now else np.nan
    out[column + 1, at] = _coarse(time - entries[0, CLOCK]) if now else np.nan
    column += 2
    if what == RETURN:
        out[column, at] = news[found[KNOWN], FRAUDS]
    elif what == ENTITY:
        if entries.shape[1] == WITH_AMOUNTS:
            column = _amounts(entries, found, payments.size[row], out, column, at)
        _frauds(news, found, time, plan, out, column, at)


@inlined
def _enter(entries: Array, facts: Facts, rows: Array, start: int, stop: int) -> int:
    width = entries.shape[1]
    for line in range(stop - start):
        row, after = rows[start + line], line + 1
        entries[line, CLOCK] = facts.clock[row]
        if width >= WITH_LABELS:
            entries[after, FRAUDS] = entries[line, FRAUDS] + (facts.label[row] == 1)
            entries[after, GOODS] = entries[line, GOODS] + (facts.label[row] == 0)
        if width == OF_REPORTS:
            entries[after, OVERTURNED] = entries[line, OVERTURNED] + facts.overturns[row]
            entries[line, PAID] = facts.paid[row]
        if width == WITH_AMOUNTS:
            sized = facts.size[row] >= 0
            size = np.float64(facts.size[row]) if sized else 0.0
            cents = np.rint(min(abs(facts.amount[row]), DEAREST) * 100) if sized else 0.0
            entries[after, SIZED] = entries[line, SIZED] + sized
            entries[after, SIZES] = entries[line, SIZES] + size
            entries[after, SQUARES] = entries[line, SQUARES] + size**2
            entries[after, CENTS] = entries[line, CENTS] + cents
    return stop - start


@for_live
def enter(entries: Array, facts: Facts, rows: Array) -> None:
    """Fill an array of zeros with these rows' entries, going on from its first line's totals."""
    _enter(entries, facts, rows, 0, len(rows))


@for_live
def describe(
    what: int,
    entries: Array,
    size: int,
    news: Array,
    reported: int,
    payment: tuple,
    plan: tuple,
    found: Array,
    out: Array,
) -> None:
    """One payment's features, from the first `size` entries and the first `reported` news.

    `payment` and `plan` come as plain tuples, which Numba takes in several times faster.
    """
    found[:] = 0
    _describe(
        what, entries, size, news, reported, Payments(*payment), 0, Plan(*plan), found, out, 0
    )


@for_tables
def count_settled(codes: Array, label: Array, counts: Array) -> None:
    """Add to the `counts` of each code that has a line there, as `Payments.settled` has them."""
    for row, code in enumerate(codes):
        if code < len(counts):
            counts[code, label[row] + 1] += 1


@inlined
def _span(index: tuple, key: int, place: int) -> tuple[int, int, int]:
    """A key's place from `place` on, and where its rows start and stop."""
    keys, starts, _ = index
    while place < len(keys) and keys[place] < key:
        place += 1
    return place, starts[place], starts[place + (place < len(keys) and keys[place] == key)]


@for_tables
def describe_all(
    what: int,
    held: tuple[tuple, Facts, Array],
    reports: tuple[tuple, Facts, Array],
    asking: tuple,
    payments: Payments,
    plan: Plan,
    found: Array,
    out: Array,
) -> None:
    """The features of `payments`, in the order of their time index, `asking`.

    `held` is a time index, its facts, and zeros with room for any key's entries. `reports` is the
    same for the labels: if they have no times of their own, its entries have no columns.
    """
    (index, facts, entries), (report_index, report_facts, news) = held, reports
    dated, (keys, starts, rows) = news.shape[1] > 0, asking
    news = news if dated else entries
    place = report_place = 0
    for number, key in enumerate(keys):
        place, start, stop = _span(index, key, place)
        size = reported = _enter(entries, facts, index[2], start, stop)
        if dated:
            report_place, start, stop = _span(report_index, key, report_place)
            reported = _enter(news, report_facts, report_index[2], start, stop)
        latest = np.inf
        for at in range(starts[number], starts[number + 1]):
            if payments.time[rows[at]] < latest:  # the key's first, or one out of order
                for cursor in range(1 if what == PAIR else len(found)):
                    found[cursor] = 0
            latest = payments.time[rows[at]]
            _describe(what, entries, size, news, reported, payments, rows[at], plan, found, out, at)
