"""Whether new payments continue a model's history. See docs/your-table.md."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fraudlab.audit.dates import dated_row
from fraudlab.datasets.table import Table
from fraudlab.wording import duration, moment

STRETCH = 2_000  # rows that are judged together, so that a change midway through a file shows
RECENT = 200_000  # rows of the history that show what is usual
WILD_DAYS = 90
FEWEST_FOR_IDS, FEWEST_FOR_UNITS, FEWEST_RESPELT = 100, 30, 5


def breaks(history: Table, new: Table, day: float) -> Iterator[str]:
    """Each way in which `new`, none of whose rows is in `history`, does not follow on from it."""
    # A small file may be a few payments picked out to try, so only a wild date counts against it.
    yield from gaps(history, new, day * (WILD_DAYS if len(new) < FEWEST_FOR_IDS else 1))
    mapping, size = history.mapping, min(len(new), STRETCH, len(history) // 4)
    names = {mapping.name_of(column): column for column in mapping.categorical}
    for name, column in (mapping.entities | names).items():
        yield from _respelt(history.rows[name], new.rows[name], column)
        if size >= FEWEST_FOR_IDS:
            yield from _unseen(history.rows[name], new.rows[name], column, size)
    numbers = {"amount": mapping.amount} if mapping.amount else {}
    for name, column in (numbers | {mapping.name_of(c): c for c in mapping.numeric}).items():
        yield from _other_units(history.rows[name].tail(RECENT), new.rows[name], column)


def gaps(history: Table, new: Table, shortest: float) -> Iterator[str]:
    if not len(history):
        return
    old, clock = history.clock.to_numpy(), new.clock.to_numpy()
    timestamps = new.mapping.has_timestamps
    pause, spacings = np.diff(old).max(initial=0), np.diff(clock)
    # A few rows picked from a month are far apart by their nature.
    spacing = np.quantile(spacings, 0.5, method="lower") if len(spacings) > 1 else 0
    longest = max(shortest, 2 * pause, 20 * spacing)
    before = np.minimum(np.append(clock[1:], np.inf), old[0]) - clock
    after = clock - np.maximum(np.append(-np.inf, clock[:-1]), old[-1])
    for lengths, side, pick in ((before, "before the next", -1), (after, "after the last", 0)):
        if len(wide := np.flatnonzero(lengths > longest)):
            row = int(wide[pick])
            yield (
                f"{dated_row(new, row)}, a gap of {duration(lengths[row], timestamps)} {side} "
                f"payment at hand. The history runs from {moment(old[0], timestamps)} to "
                f"{moment(old[-1], timestamps)}, and its longest pause is "
                f"{duration(pause, timestamps)}. Correct the date, or give the payments in between"
            )


def _respelt(old: pl.Series, new: pl.Series, column: str) -> Iterator[str]:
    """Unseen values that are old ones but for case, punctuation or leading zeros."""

    def spelt(values: pl.Series) -> pl.DataFrame:
        text = pl.col("value").cast(pl.String)
        plain = text.str.to_lowercase().str.replace_all(r"[\W_]", "")
        plain = plain.str.replace_all(r"(^|\D)0+(\d)", "${1}${2}")
        return values.to_frame("value").select(text, plain=plain)

    known = old.unique().drop_nulls()
    unseen = new.filter(~new.is_in(known.implode())).unique(maintain_order=True).drop_nulls()
    if len(unseen) < FEWEST_RESPELT:
        return
    originals = spelt(known)
    twins = spelt(unseen).join(originals.unique("plain"), on="plain", maintain_order="left")
    # Where the history's own ids differ in no more than that, it proves nothing.
    distinct = originals["plain"].n_unique() >= 0.99 * len(originals)
    if distinct and len(twins) >= max(FEWEST_RESPELT, len(unseen) / 2):
        value, _, original = twins.row(0)
        yield (
            f"{len(twins):,} unseen ids in '{column}' look like the history's, respelt, such as "
            f"{value[:40]!r} for {original[:40]!r}. Spell them as the training table did"
        )


def _unseen(old: pl.Series, new: pl.Series, column: str, size: int) -> Iterator[str]:
    """Stretch by stretch, the share of rows whose value had been seen before that stretch."""
    place = pl.int_range(pl.len()) - len(old)
    recent = min(RECENT, len(old) // 2) // size
    stretches = (
        pl.concat([old, new])
        .to_frame("value")
        .with_columns(stretch=place // size, first=pl.col("value").is_first_distinct())
        .filter(pl.col("stretch") >= -recent, pl.col("value").is_not_null())
        .with_columns(unseen=pl.col("first").any().over("stretch", "value"))
        .group_by("stretch")
        .agg(
            seen=1 - pl.col("unseen").mean(),
            rows=pl.len(),
            example=pl.col("value").filter("unseen").first(),
        )
        .filter(pl.col("rows") >= max(FEWEST_FOR_IDS, size // 2))
        .sort("seen", "stretch")
    )
    usual, found = stretches.filter(pl.col("stretch") < 0), stretches.filter(pl.col("stretch") >= 0)
    if len(usual) and len(found):
        least, seen = usual["seen"][0], found["seen"][0]
        if least * size >= 20 and seen < least / 10:
            yield (
                f"In {found['rows'][0]:,} rows running, {1 - seen:.0%} of '{column}' is unseen, "
                f"such as {found['example'][0][:40]!r}, against at most {1 - least:.0%} in the "
                f"history, whose values look like {old.drop_nulls()[-1][:40]!r}. Spell them as the "
                "training table did"
            )


def _other_units(old: pl.Series, new: pl.Series, column: str) -> Iterator[str]:
    """A new unit moves small and large values alike. An attack or a payday moves only some."""
    sizes = [each.abs().filter(each != 0).to_numpy() for each in (old, new)]
    size = min(STRETCH, len(sizes[0]) // 4, len(sizes[1]))
    if size < FEWEST_FOR_UNITS:
        return
    usual, found = (  # [3 quantiles, stretches]
        np.quantile(each[len(each) % size :].reshape(-1, size), [0.1, 0.5, 0.9], axis=1)
        for each in sizes
    )
    low, high = usual.min(1, keepdims=True), usual.max(1, keepdims=True)
    if (odd := (found < low / 3).all(0) | (found > high * 3).all(0)).any():
        yield (
            f"'{column}' seems to be in other units: its median is {found[1, odd.argmax()]:,.5g}, "
            f"against {np.median(usual[1]):,.5g} in the history. Use the training table's units"
        )
