"""What each column of an unmapped table could be, from its name and its values."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fraudlab.datasets import values
from fraudlab.datasets.times import UNIX, parse_timestamps

GLANCE = 200  # cells tried first, which is enough to rule out most readings
TIME = r"\w*time(stamp)?|date|dt|ts|unix|when|step|day|epoch|created|datum|zeit"


@dataclass(frozen=True)
class Reading:
    """A column parsed one way. `lines` go in the mapping: one as it is, or two to choose from."""

    cells: pl.Series
    lines: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    cells: pl.Series
    parts: tuple[str, ...] = ()  # the columns that it joins, if several

    @cached_property
    def words(self) -> list[str]:
        """`nameOrig` gives "name" and "orig"; `TX_DATETIME` gives "tx" and "datetime"."""
        return re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", self.name).lower())

    def says(self, hints: str) -> bool:
        """Whether a word of the name matches the pattern `hints`."""
        return any(re.fullmatch(hints, word) for word in self.words)

    @cached_property
    def text(self) -> pl.Series:
        return values.parse_ids(self.cells, fold_case=True)

    @cached_property
    def distinct(self) -> pl.Series:
        return self.text.drop_nulls().unique(maintain_order=True).cast(pl.String)

    @property
    def is_full(self) -> bool:
        return not self.text.has_nulls()

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.cells)

    @cached_property
    def is_measurement(self) -> bool:
        """Numbers with fractions or currency signs, which no id or code has."""
        return bool(self.numbers) and bool(self.distinct.str.contains(r"[.,\p{Sc}]").any())

    @cached_property
    def numbers(self) -> Reading | None:
        if self.cells.dtype.is_temporal() or self.distinct.is_empty():
            return None
        try:
            values.parse_numbers(self.cells.head(GLANCE), ".")
            numbers = values.parse_numbers(self.cells)[0]
        except values.Ambiguous as doubt:
            return Reading(values.parse_numbers(self.cells, ".")[0], tuple(doubt.lines))
        except values.BadCell:
            return None
        return None if (numbers.abs() > values.LARGEST_NUMBER).any() else Reading(numbers)

    @property
    def is_mostly_numbers(self) -> bool:
        """A stray word does not make a category of a column: reading it will name the cell."""
        spelt = self.distinct.str.contains(r"^[-+(\p{Sc} ]*\d*[.,]?\d+([.,]\d+)?[)\p{Sc} ]*$")
        return bool(self.numbers) or (len(spelt) > 20 and spelt.sum() > 0.95 * len(spelt))

    @cached_property
    def timestamps(self) -> Reading | None:
        """Of the cells that are filled in. Unix time needs a name too, as ids look like it."""
        cells = self.cells.filter(self.text.is_not_null())
        if cells.is_empty():
            return None
        for some in (cells.head(GLANCE), cells):
            try:
                times, shown = parse_timestamps(some, None)
                lines = ['time_format = "%s"  # time since 1970'] * (shown == UNIX)
            except values.Ambiguous as doubt:
                times, shown = parse_timestamps(some, doubt.lines[0].split('"')[1])
                lines = doubt.lines
            except values.BadCell:
                return None
        return None if shown == UNIX and not self.says(TIME) else Reading(times, tuple(lines))

    @property
    def is_time_of_day(self) -> bool:
        spelt = self.distinct.str.contains(r"^\d\d?:\d\d")
        return spelt.sum() > 0.95 * len(spelt)

    @cached_property
    def unlabelled(self) -> list[str] | None:
        """The values that would mean not known, or None if this cannot be the label."""
        if len(self.distinct) > 20:
            return None
        meanings = {values.LABELS.get(word) for word in self.distinct}
        others = sorted(set(self.distinct) - {*values.LABELS, *values.MISSING})
        codes = [word for word in others if word.lstrip("-").isdigit()]
        return others if {0, 1} <= meanings and len(codes) <= 1 and len(others) <= 3 else None
