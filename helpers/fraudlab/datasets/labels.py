"""When a label is known: after the fixed delay, or at a time of its own.

A table in which some labels have their own time has two more columns. `TIME` is that time, on the
table's clock. `BEFORE` is what the row read earlier: 0 for a payment that passed as legitimate
until its chargeback came, and 1, beside a label of 0, for a fraud that was withdrawn.
"""

from typing import Any

import numpy as np
import polars as pl

from fraudlab.datasets import values
from fraudlab.datasets.mapping import SECONDS, Mapping
from fraudlab.datasets.times import parse_timestamps, seconds

# No user's column can get a name with a dot in it.
TIME, BEFORE, CLOCK, OVERTURNS = "label.time", "label.before", "label.clock", "label.overturns"
DATING = pl.Schema({TIME: pl.Float64, BEFORE: pl.Int8})
LABEL_COLUMNS = "label", *DATING
NOT_FACTS = *LABEL_COLUMNS, "source_row"
WITHDRAWN = (pl.col("label").eq_missing(0)) & pl.col(BEFORE).eq_missing(1)


def known_before(time: Any, delay: float) -> Any:
    """At `time`, labels are known whose `label_clock` is strictly before the time returned.

    A label exactly `delay` old is known. Even with no delay, ties stay unseen.
    """
    # Compiled into features/definitions.py and, with `label_at`, models/pyg/neighbourhoods.py.
    # Numba sees a change here only when those files change.
    return np.minimum(np.nextafter(time - delay, np.inf), time)


def label_clock(paid: Any, known: Any, delay: float) -> Any:
    """When a payment was made whose label, under the fixed delay, comes together with this one.

    That is `paid` itself where `known` is NaN. No label is known at its own payment's instant.
    """
    return np.where(
        np.isnan(known), paid, np.maximum(known - delay, np.nextafter(paid - delay, np.inf))
    )


def label_at(
    now: Any, delay: float, paid: Any, label: Any, clock: Any, before: Any, unknown: Any
) -> Any:
    """What some payments' labels read at `now`. `clock` is their `label_clock`."""
    horizon = known_before(now, delay)
    return np.where(clock < horizon, label, np.where((paid < horizon) & (before == 0), 0, unknown))


def reports(
    paid: np.ndarray, label: np.ndarray, clock: np.ndarray, before: np.ndarray
) -> dict[str, np.ndarray]:
    """Each piece of news about some payments' labels, in the order in which it came.

    A fraud that is reported late makes two: it passes as legitimate, and then that is overturned.
    """
    passed = (before == 0) & (clock > paid) & ~np.isnan(label)
    first, last = np.flatnonzero(passed), np.flatnonzero((label == 1) | ((label == 0) & ~passed))
    columns = {
        "row": np.append(first, last),
        CLOCK: np.append(paid[first], clock[last]),
        "label": np.append(np.zeros(len(first)), label[last]).astype(np.int8),
        OVERTURNS: np.append(np.zeros(len(first)), passed[last]).astype(np.int8),
    }
    order = np.lexsort((columns["row"], columns[CLOCK]))
    return {name: column[order] for name, column in columns.items()}


def relabelled(
    row: dict[str, Any], label: int, time: float | None, passes: bool = False
) -> dict[str, Any]:
    """A row's `LABEL_COLUMNS` after news of its label. Dated news changes nothing before its time.

    A withdrawal is a correction: the payment never was fraud. With `passes`, a payment counts as
    legitimate until it is reported.
    """
    old, known, before = (row.get(name) for name in LABEL_COLUMNS)
    if (old, label) == (1, 0):
        known, before = None, 1
    elif old != label:
        known, before = time, 0 if old == 0 and time is not None else None
    elif time is not None and before != 1 and (known is None or time < known):
        known, before = time, 0 if known is None and (passes or not label) else before
    return dict(zip(LABEL_COLUMNS, (label, known, before), strict=True))


def with_dating(rows: pl.DataFrame) -> pl.DataFrame:
    """With both columns, empty if they are new."""
    return rows.with_columns(
        pl.lit(None, DATING[name]).alias(name) for name in DATING if name not in rows
    )


def parse_label_times(cells: pl.Series, mapping: Mapping) -> pl.Series:
    """On the table's clock. A date with no time of day counts from that day's end."""
    if not cells.dtype.is_temporal() and not mapping.has_timestamps:
        return values.parse_numbers(cells, mapping.decimal)[0]
    if not mapping.has_timestamps:
        raise values.BadCell(cells.name, 0, cells[0], "a date, but the table's time is a number")
    text = values.as_text(cells).str.to_lowercase()
    filled = (~text.is_in(values.MISSING)).fill_null(False).arg_true()
    clock = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if filled.is_empty():
        return clock
    try:
        times = parse_timestamps(cells.gather(filled), mapping.time_format)[0]
    except values.BadCell as error:
        error.row = filled[error.row]
        raise
    dates_only = (times.dt.truncate("1d") == times).all()
    return clock.scatter(filled, seconds(times) + SECONDS["d"] * dates_only)


def refuse_early(cells: pl.Series, known: pl.Series, paid: pl.Series) -> None:
    problem = "which is before its payment was made: it must be when the label became known"
    values.refuse_first(cells, (known < paid).fill_null(False), problem)
