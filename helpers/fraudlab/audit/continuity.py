"""Whether new payments continue a model's history. See docs/your-table.md."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fraudlab.audit.dates import STRAYS, dated_row
from fraudlab.audit.findings import is_vouched
from fraudlab.datasets.labels import NOT_FACTS
from fraudlab.datasets.table import Table
from fraudlab.wording import duration, moment

# Rows are judged in stretches, so that a change midway through a file shows.
STRETCH_FOR_IDS, STRETCH_FOR_UNITS = 2_000, 250
FEWEST_FOR_IDS, FEWEST_FOR_UNITS, FEWEST_RESPELT = 100, 15, 5
RECENT = 200_000  # rows of the history that show what is usual
DAYS_ALLOWED = {20: (90, 90), 100: (90, 7), np.inf: (1, 1)}  # before and among so few rows


def breaks(history: Table, new: Table, day: float, trained_until: float) -> Iterator[str]:
    """Each way in which `new`, none of whose rows is in `history`, does not follow on from it."""
    # A small file may be a few payments picked out to try, so less is asked of its dates.
    lead, within = next(days for rows, days in DAYS_ALLOWED.items() if len(new) < rows)
    yield from gaps(history, new, lead * day, within * day)
    mapping, size = history.mapping, min(len(new), STRETCH_FOR_IDS, len(history) // 4)
    if mapping.id:
        yield from _renamed(history, new)
    ids = mapping.entities | {mapping.name_of(column): column for column in mapping.categorical}
    numbers = {"amount": mapping.amount} if mapping.amount else {}
    numbers |= {mapping.name_of(column): column for column in mapping.numeric}
    # The recent rows settle most columns, which spares a small job the rest of a long history.
    strange = {name: _strangers(history.rows[name].tail(RECENT), new.rows[name]) for name in ids}
    for name, column in ids.items():
        if len(strange[name]) >= FEWEST_RESPELT:
            yield from _respelt(history.rows[name], new.rows[name], column)
    if size >= FEWEST_FOR_IDS:
        for name, column in ids.items():
            if len(strange[name]) >= FEWEST_FOR_IDS / 2:
                yield from _unseen(history.rows[name], new.rows[name], column, size)
        for name, column in (ids | numbers).items():
            yield from _emptied(history.rows[name].tail(RECENT), new.rows[name], column)
    trained = history.before(trained_until).rows.tail(RECENT)  # the trees know no other units
    for name, column in numbers.items():
        if not is_vouched(mapping, column):
            yield from _other_units(trained[name], new.rows[name], column)


def gaps(history: Table, new: Table, lead: float, within: float) -> Iterator[str]:
    """A pause of up to `lead` before the new rows, or `within` among them, is never a gap."""
    if not len(history):
        return
    old, clock = history.clock.to_numpy(), new.clock.to_numpy()
    timestamps, spacings = new.mapping.has_timestamps, np.diff(clock)
    strays = min(max(STRAYS, len(old) // 1_000), len(old) // 10)  # these set no precedent
    pause = np.diff(old[strays : len(old) - strays]).max(initial=0)
    # A few rows picked from a month are far apart by their nature.
    spacing = np.quantile(spacings, 0.5, method="lower") if len(spacings) > 1 else 0
    longest = np.maximum(np.append(lead, np.full(len(spacings), within)), 2 * pause)
    following, previous = np.append(clock[1:], np.inf), np.append(-np.inf, clock[:-1])
    before = np.minimum(following, old[0]) - clock
    latest = old[(old.searchsorted(clock, "right") - 1).clip(0)]
    after = clock - np.maximum(previous, latest)
    for lengths, side, pick in ((before, "before the next", -1), (after, "after the last", 0)):
        if len(wide := np.flatnonzero(lengths > longest.clip(20 * spacing))):
            row = int(wide[pick])
            yield (
                f"{dated_row(new, row)}, a gap of {duration(lengths[row], timestamps)} {side} "
                f"payment at hand. The history runs from {moment(old[0], timestamps)} to "
                f"{moment(old[-1], timestamps)}, and its longest pause is "
                f"{duration(pause, timestamps)}. Correct the date, or give the payments in between"
            )


def _renamed(history: Table, new: Table) -> Iterator[str]:
    """Payments of the history under other ids, which would be counted twice."""
    old = history.since(new.clock[0]).rows
    if len(old):
        overlap = new.rows.filter(new.clock <= history.clock[-1])
        facts = old.drop("id", *NOT_FACTS, strict=False).columns
        copies = overlap.join(old.unique(facts), facts, nulls_equal=True, maintain_order="left")
        if len(copies) >= max(FEWEST_RESPELT, len(overlap) / 2):
            yield (
                f"{len(copies):,} rows are payments of the history under another "
                f"'{new.mapping.id}', such as {copies['id'][0][:40]!r} for "
                f"{copies['id_right'][0][:40]!r}. Spell the ids as before, or leave out the overlap"
            )


def _emptied(old: pl.Series, new: pl.Series, column: str) -> Iterator[str]:
    usual, found = (each.null_count() / len(each) for each in (old, new))
    if usual < 0.5 and found > 0.95:
        yield (
            f"'{column}' is empty, or a placeholder, in {found:.0%} of the new rows, against "
            f"{usual:.0%} in the history. Export it again"
        )


def _strangers(old: pl.Series, new: pl.Series) -> pl.Series:
    """The cells of `new` whose value `old` lacks."""
    return new.filter(~new.is_in(old.unique().drop_nulls().implode())).drop_nulls()


def _respelt(old: pl.Series, new: pl.Series, column: str) -> Iterator[str]:
    """Unseen values that are old ones but for case, punctuation or leading zeros."""

    def spelt(values: pl.Series) -> pl.DataFrame:
        text = pl.col("value").cast(pl.String)
        plain = text.str.to_lowercase().str.replace_all(r"[\W_]", "")
        plain = plain.str.replace_all(r"(^|\D)0+(\d)", "${1}${2}")
        return values.to_frame("value").select(text, plain=plain)

    known = old.unique().drop_nulls()
    unseen = _strangers(known, new).unique(maintain_order=True)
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
    size = min(STRETCH_FOR_UNITS, len(sizes[0]) // 4, len(sizes[1]))
    if size < FEWEST_FOR_UNITS or old.n_unique() <= 53:  # a month or a week measures nothing
        return

    def quantiles(values: np.ndarray) -> np.ndarray:
        """[3, stretches], of which the last may overlap the one before."""
        starts = np.arange(0, len(values), size).clip(max=len(values) - size)
        return np.quantile(values[starts[:, None] + np.arange(size)], [0.1, 0.5, 0.9], axis=1)

    usual, found = map(quantiles, sizes)
    low, high = usual.min(1, keepdims=True), usual.max(1, keepdims=True)
    factors = found / np.median(usual, 1, keepdims=True)
    beyond = (found < low / 3).all(0) | (found > high * 3).all(0)
    if (odd := beyond & (factors.max(0) < 3 * factors.min(0))).any():
        yield (
            f"'{column}' seems to be in other units: its median is {found[1, odd.argmax()]:,.5g}, "
            f"against {np.median(usual[1]):,.5g} in training. Use the training table's units"
        )
