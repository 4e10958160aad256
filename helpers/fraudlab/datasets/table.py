"""The canonical table that the rest of the package works on."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fraudlab.datasets import labels, tabformer, values
from fraudlab.datasets.labels import BEFORE, CLOCK, NOT_FACTS, TIME, known_before
from fraudlab.datasets.mapping import Mapping, read_mapping
from fraudlab.datasets.sources import FILE, LINE, as_polars, pick_columns, read_columns
from fraudlab.datasets.times import NO_TIME, join_times, parse_timestamps, seconds
from fraudlab.errors import FraudlabError
from fraudlab.files import find_mapping

AnyMapping = Mapping | Path | str | None
Moment = date | np.datetime64 | str | float


@dataclass(frozen=True)
class Table:
    """Payments in time order.

    `rows` has `time`, one column per entity, `amount` and `id` if mapped, the numeric and
    categorical columns, `label` (1, 0, or null for not known) and `source_row`, the row's place
    in the input. If labels have times of their own, it also has the two columns in `labels.py`.
    """

    rows: pl.DataFrame
    mapping: Mapping

    def __len__(self) -> int:
        return self.rows.height

    @property
    def entities(self) -> list[str]:
        return list(self.mapping.entities)

    @property
    def numeric(self) -> list[str]:
        return [self.mapping.name_of(column) for column in self.mapping.numeric]

    @property
    def categorical(self) -> list[str]:
        return [self.mapping.name_of(column) for column in self.mapping.categorical]

    @cached_property
    def clock(self) -> pl.Series:
        """Each row's time as a number: seconds since 1970, or the table's own unit."""
        time = self.rows["time"]
        return (seconds(time) if self.mapping.has_timestamps else time).rechunk()

    def clock_at(self, moment: Moment) -> float:
        """A date such as "2018-01-01" on the scale of `clock`. A number is already on it."""
        if isinstance(moment, np.datetime64):
            moment = str(moment.astype("datetime64[us]"))
        if not isinstance(moment, date | str):
            return moment
        if not self.mapping.has_timestamps:
            raise FraudlabError(f"This table's time is a plain number, so '{moment}' is not on it.")
        when = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return seconds(pl.Series([when]))[0]

    def rows_before(self, moment: Moment) -> int:
        """How many rows are strictly earlier than `moment`."""
        return self.clock.search_sorted(float(self.clock_at(moment)), "left")

    def labels_known_at(self, moment: Moment) -> int:
        """How many rows are old enough at `moment` for their labels to be known."""
        return self.rows_before(known_before(self.clock_at(moment), self.mapping.delay))

    @property
    def has_label_times(self) -> bool:
        return TIME in self.rows and self.rows[TIME].null_count() < len(self)

    @cached_property
    def label_timing(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `label_clock`, and what it read before: 0, or NaN for nothing."""
        paid = self.clock.to_numpy()
        if not self.has_label_times:
            return paid, np.broadcast_to(np.float32("nan"), len(self))
        before = self.rows.select(pl.when(pl.col("label").is_not_null()).then(BEFORE)).to_series()
        clock = labels.label_clock(paid, self.rows[TIME].to_numpy(), self.mapping.delay)
        return clock, before.cast(pl.Float32).to_numpy()

    @cached_property
    def reports(self) -> pl.DataFrame:
        """The news about its labels, as `labels.reports` gives it."""
        label = self.rows["label"].cast(pl.Float32).to_numpy()
        return pl.DataFrame(labels.reports(self.clock.to_numpy(), label, *self.label_timing))

    def labels_at(self, moment: Moment, rows: np.ndarray) -> pl.Series:
        """What the labels of these rows read at `moment`."""
        paid, label = self.clock.to_numpy()[rows], self.rows["label"].gather(rows).to_numpy()
        clock, before = (each[rows] for each in self.label_timing)
        now, delay = self.clock_at(moment), self.mapping.delay
        read = labels.label_at(now, delay, paid, label, clock, before, np.nan)
        return pl.Series("label", read.astype(float), nan_to_null=True).cast(pl.Int8)

    def frauds_reported(self, since: float, until: float) -> np.ndarray:
        """The rows whose fraud became known between these two times on the clock."""
        news = self.reports if self.has_label_times else self.rows
        clock = news[CLOCK] if self.has_label_times else self.clock
        ends = (float(known_before(end, self.mapping.delay)) for end in (since, until))
        start, stop = (clock.search_sorted(end, "left") for end in ends)
        found = start + (news["label"][start:stop] == 1).arg_true().to_numpy()
        return news["row"].to_numpy()[found] if self.has_label_times else found

    def as_of(self, moment: Moment) -> "Table":
        """With each label whose own time is after `moment` put back as it was before."""
        if not self.has_label_times:
            return self
        waiting = (pl.col(TIME) > self.clock_at(moment)).fill_null(False)
        earlier = pl.when((pl.col(BEFORE) == 0) & pl.col("label").is_not_null()).then(BEFORE)
        label = pl.when(waiting).then(earlier).otherwise("label").alias("label")
        undated = pl.when(~waiting).then(pl.col(TIME, BEFORE)).name.keep()
        return self.with_rows(self.rows.with_columns(label, undated))

    def rows_seen_by(self, position: int) -> int:
        """How many of the first rows hold that row and all that its score can depend on."""
        if self.mapping.review_every is None:
            return position + 1
        return self.rows_before(self.mapping.review_after(self.clock[position]))

    def before(self, moment: Moment) -> "Table":
        return self.part(0, self.rows_before(moment))

    def since(self, moment: Moment) -> "Table":
        return self.part(self.rows_before(moment))

    def part(self, start: int, stop: int | None = None) -> "Table":
        part = self.with_rows(self.rows[start:stop])
        if "clock" in vars(self):  # or a small job would spend its time computing it again
            vars(part)["clock"] = self.clock[start:stop]
        return part

    def with_rows(self, rows: pl.DataFrame) -> "Table":
        """The same mapping over other rows, which must be in time order."""
        return Table(rows, self.mapping)


def read_table(path: Any, mapping: AnyMapping = None) -> Table:
    """Read a CSV, Parquet or Excel file, a folder of them, or a Polars or pandas frame.

    TabFormer's layout needs no mapping. A `Table` comes back as it is.
    """
    if isinstance(path, Table):
        if mapping is not None:
            raise FraudlabError("A Table carries its own mapping: leave the other one out.")
        return path
    if not isinstance(path, str | os.PathLike):
        return from_frame(path, mapping)
    mapping = resolve_mapping(mapping)
    return _parse(read_columns(Path(path), mapping), mapping, str(path))


def from_frame(frame: Any, mapping: AnyMapping = None) -> Table:
    """From a Polars or pandas frame."""
    mapping = resolve_mapping(mapping)
    return _parse(pick_columns(as_polars(frame).lazy(), mapping, "The frame"), mapping, "The frame")


def in_time_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows at one instant are ordered by their contents, so a file's own order never matters."""
    rows = rows if rows["time"].is_sorted() else rows[rows["time"].arg_sort()]
    time = rows["time"]
    tied = ((time == time.shift(1)) | (time == time.shift(-1))).arg_true()
    contents = [name for name in rows.columns if name not in NOT_FACTS]
    settled = rows[tied].select(pl.arg_sort_by(*contents, "source_row")).to_series()
    if settled.is_sorted():
        return rows.rechunk()
    order = pl.int_range(rows.height, dtype=pl.UInt32, eager=True)
    return rows[order.scatter(tied, tied.gather(settled))]


def resolve_mapping(mapping: AnyMapping) -> Mapping:
    if mapping is None:
        return tabformer.MAPPING
    return mapping if isinstance(mapping, Mapping) else read_mapping(find_mapping(str(mapping)))


def _parse(raw: pl.DataFrame, mapping: Mapping, source: str) -> Table:
    if raw.is_empty():
        raise FraudlabError(f"{source} has a header but no rows.")
    try:
        raw = tabformer.join_parts(raw) if mapping.layout else raw
        columns, mapping = _parse_columns(raw, mapping)
    except values.BadCell as error:
        source = raw[FILE][error.row] if FILE in raw.columns else source
        raise FraudlabError(f"{source}, row {raw[LINE][error.row]}: {error}.") from None
    del raw  # as large as the result
    rows = pl.DataFrame(columns).with_columns(source_row=pl.int_range(pl.len(), dtype=pl.UInt32))
    return Table(in_time_order(rows), mapping)


def _parse_columns(frame: pl.DataFrame, mapping: Mapping) -> tuple[dict[str, pl.Series], Mapping]:
    """The canonical columns, and the mapping with the spellings that this file settled."""
    # Polars would take a name like "^a$" for a pattern, unless something follows it.
    raw = {c.name: c.alias(re.sub(r"(?s)^(\^.*\$|\*)$", r"\1 ", c.name)) for c in frame}
    parts = [raw[name] for name in mapping.parts_of(mapping.time)]
    time = join_times(parts, mapping.time_format) if len(parts) > 1 else parts[0]
    if mapping.has_timestamps:
        times, shown = parse_timestamps(time, mapping.time_format, mapping.states("time_format"))
        mapping = mapping.settling("time_format", shown)
    elif time.dtype.is_temporal():
        raise values.BadCell(
            time.name, 0, time[0], 'a date, so label_delay needs a unit, as in "7d"'
        )
    else:
        times, _ = values.parse_numbers(time, mapping.decimal)
    timeless = ~times.to_physical().is_finite().fill_null(False)
    values.refuse_first(time, timeless, NO_TIME)
    columns = {"time": times}
    for name, column in mapping.entities.items():
        parts = [raw[part] for part in mapping.parts_of(column)]
        columns[name] = values.join_ids(parts) if len(parts) > 1 else values.parse_ids(parts[0])

    numbers = {"amount": mapping.amount} if mapping.amount else {}
    numbers |= {mapping.name_of(column): column for column in mapping.numeric}
    mapping = mapping.settling("decimal", mapping.decimal or _decimal_mark(raw, numbers))
    for name, column in numbers.items():
        columns[name], decimal = values.parse_numbers(
            raw[column], mapping.decimal, name == "amount", mapping.states("decimal")
        )
        mapping = mapping.settling("decimal", mapping.decimal or decimal)
        too_large = columns[name].abs() > values.LARGEST_NUMBER
        values.refuse_first(raw[column], too_large, "which is too large to be a measurement")
    for column in mapping.categorical:
        columns[mapping.name_of(column)] = values.parse_ids(raw[column], fold_case=True)
    if mapping.id:
        columns["id"] = values.parse_ids(raw[mapping.id], repeats=False)
        values.refuse_first(raw[mapping.id], columns["id"].is_null(), "but every row needs an id")
    cells = raw.get(mapping.label, pl.repeat(None, len(frame), dtype=pl.String, eager=True))
    columns["label"] = values.parse_labels(cells, mapping.unlabelled)
    if mapping.label_time in raw:
        columns |= _dating(raw[mapping.label_time], columns["label"], times, mapping)
    elif mapping.label_time:
        problem = f"but there is no column '{mapping.label_time}', which label_time names: add it"
        values.refuse_first(cells, columns["label"].eq_missing(1), problem)
    return columns, mapping


def _dating(
    cells: pl.Series, label: pl.Series, paid: pl.Series, mapping: Mapping
) -> dict[str, pl.Series]:
    known = labels.parse_label_times(cells, mapping).set(label.is_null(), None)
    labels.refuse_early(cells, known, seconds(paid) if mapping.has_timestamps else paid)
    # Where a 0 has no time, it means that nothing was reported, and so a fraud once read 0 too.
    passed = ((label == 0) & known.is_null()).sum() > ((label == 0) & known.is_not_null()).sum()
    before = pl.when(known.is_not_null() & passed).then(pl.lit(0, pl.Int8))
    return {TIME: known, BEFORE: pl.select(before).to_series()}


def _decimal_mark(raw: dict[str, pl.Series], numbers: dict[str, str]) -> str | None:
    """A column with 12,5 near its top settles what 1.250 means in the columns before it."""
    for column in numbers.values():
        with suppress(values.BadCell):
            if mark := values.parse_numbers(raw[column].head(1_000))[1]:
                return mark
    return None
