"""One raw payment, read as the batch reader would read it.

The batch reader takes milliseconds a column, however short the column. So a cell that is plainly
spelt is taken as it stands, and only the others are handed to that reader.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping, labels, times, values
from fraudlab.datasets.mapping import folded
from fraudlab.errors import FraudlabError

Event = dict[str, Any]  # a row of the canonical table: `id`, `time`, its facts and `label`
EPOCH, MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
LONGEST_CELL = 1_000
PLAIN_NAME = re.compile(r"-?\d+|(?!-?\d+([.,]0|(,\d{3})+)$|.*[eE]\+)[!-~]([ -~]*[!-~])?", re.ASCII)
PLAIN_NUMBER = re.compile(r"\$?(-?\d{1,15}(\.\d\d?)?)", re.ASCII)
PLAIN_TIME = re.compile(r"[12]\d{3}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,6})?", re.ASCII)
PLAIN_UNIX_TIME = re.compile(r"[123]\d{9}(\d{3}){0,3}", re.ASCII)
PLAIN_TIME_OF_DAY = re.compile(r"([01]\d|2[0-3]):([0-5]\d)", re.ASCII)


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def clock_of(moment: datetime | float) -> float:
    """As `Table.clock`. Polars divides by multiplying, and ties need the very same last bit."""
    return microseconds(moment) * (1 / 1e6) if isinstance(moment, datetime) else moment


class Cells:
    """A raw payment's cells by column name. Each method reads one as a kind of value."""

    def __init__(self, raw: Any, decimal: str | None = None, stated: bool = False) -> None:
        if not isinstance(raw, dict):
            raise FraudlabError(
                f"A payment must be a dict from column names to values, not a {type(raw).__name__}."
            )
        self.raw, self.decimal = raw, (decimal, stated)

    def cell(self, column: str, required: bool = True) -> Any:
        if column in self.raw:
            cell = self.raw[column]
        elif alike := [name for name in self.raw if folded(str(name)) == folded(column)]:
            cell = self.raw[alike[0]]
        elif required:
            raise FraudlabError(f"The payment has no '{column}': give it, as None if it is empty.")
        else:
            return None
        if type(cell) in (int, float) or (type(cell) is str and len(cell) <= LONGEST_CELL):
            return cell
        cell = cell.item() if isinstance(cell, np.number | np.bool_ | np.str_) else cell
        if not isinstance(cell, str | int | float | date | time | Decimal | None):
            raise FraudlabError(
                f"The payment's '{column}' is a {type(cell).__name__}: give text, a number, a "
                "datetime or None."
            )
        if isinstance(cell, str) and len(cell) > LONGEST_CELL:
            raise FraudlabError(
                f"The payment's '{column}' is over the limit of {LONGEST_CELL:,} characters."
            )
        return cell

    def name(self, column: str, fold_case: bool = False) -> str | None:
        cell = self.cell(column)
        if type(cell) is float:  # as pandas holds whole numbers in a column with gaps
            cell = None if cell != cell else int(cell) if 0 < cell < 1e15 and not cell % 1 else cell
        if type(cell) is int or (type(cell) is str and PLAIN_NAME.fullmatch(cell)):
            return str(cell).lower() if fold_case else str(cell)
        return _as_batch(_parse_name, column, cell, fold_case)

    def entity(self, columns: list[str]) -> str | None:
        """As `values.join_ids`, where there are several columns."""
        if len(columns) == 1:
            return self.name(columns[0])
        parts = [self.name(column) for column in columns]
        escaped = [re.sub(r"[\\/]", r"\\\g<0>", part) for part in parts if part is not None]
        return "/".join(escaped) if len(escaped) == len(parts) else None

    def text(self, column: str) -> str | None:
        cell = self.cell(column)
        as_it_is = cell is None or (type(cell) is str and cell.isprintable())
        return cell if as_it_is else self.name(column)

    def flag(self, column: str) -> bool | None:
        cell = self.cell(column)
        value = cell if type(cell) is bool else _as_batch(_parse_label, column, cell, ())
        return None if value is None else bool(value)

    def id(self, column: str) -> str:
        if (name := self.name(column)) is None:
            raise FraudlabError(f"The payment's '{column}' is empty, but every one needs an id.")
        if type(self.cell(column)) is bool:
            raise FraudlabError(f"The payment's '{column}' is {name}, which is no id.")
        return name

    def number(self, column: str) -> float | None:
        cell = self.cell(column)
        if type(cell) in (int, float) and abs(cell) <= values.LARGEST_NUMBER:
            return float(cell)
        if type(cell) is str and (plain := PLAIN_NUMBER.fullmatch(cell)):
            return float(plain[1])
        return _as_batch(_parse_number, column, cell, self.decimal)

    def label(self, column: str, unlabelled: tuple = ()) -> int | None:
        return _as_batch(_parse_label, column, self.cell(column, required=False), unlabelled)

    def label_time(self, column: str, mapping: Mapping, payment: Event) -> float | None:
        """When the label of `payment` became known, on the table's clock."""

        def parse(cells: pl.Series, _: None) -> pl.Series:
            known = labels.parse_label_times(cells, mapping)
            labels.refuse_early(cells, known, pl.Series([clock_of(payment["time"])]))
            return known

        return _as_batch.__wrapped__(parse, column, self.cell(column, required=False), None)

    def timestamp(
        self, *columns: str, time_format: str | None = None, stated: bool = False
    ) -> datetime | None:
        """From one column, or from a date and a time of day."""
        name, cell = " + ".join(columns), self.cell(columns[0])
        if len(columns) > 1:
            parts = tuple(map(self.cell, columns))
            cell = " ".join(map(str, parts))
            if time_format or not PLAIN_TIME.fullmatch(cell):
                cell = _joined_time(name, parts, time_format)
        if type(cell) is datetime and cell.tzinfo is None:
            return cell
        if type(cell) is str and time_format is None and PLAIN_TIME.fullmatch(cell):
            try:
                return datetime.fromisoformat(cell)
            except ValueError:  # such as month 13, which the batch reader puts into words
                pass
        if time_format in ("%s", times.UNIX) and (plain := PLAIN_UNIX_TIME.fullmatch(str(cell))):
            return EPOCH + int(plain[0].ljust(16, "0")[:16]) * MICROSECOND
        return _as_batch(_parse_timestamp, name, cell, (time_format, stated))


def read_payment(raw: Any, mapping: Mapping) -> Event:
    """The canonical row. Where the mapping names no id column, the payment brings an `id`."""
    cells = Cells(raw, mapping.decimal, mapping.states("decimal"))
    event: Event = {"time": _time(cells, mapping)}
    if event["time"] is None:
        raise FraudlabError(f"The payment's '{mapping.time}' is empty, but every one needs a time.")
    event |= {kind: cells.entity(mapping.parts_of(name)) for kind, name in mapping.entities.items()}
    if mapping.layout:
        user, card = cells.name("User"), event["card"]
        event["card"] = None if user is None or card is None else f"{user}-{card}"
    event |= {"amount": cells.number(mapping.amount)} if mapping.amount else {}
    event |= {mapping.name_of(column): cells.number(column) for column in mapping.numeric}
    event |= {mapping.name_of(column): cells.name(column, True) for column in mapping.categorical}
    event["id"] = cells.id(mapping.id or "id")
    event["label"] = cells.label(mapping.label, tuple(mapping.unlabelled))
    if mapping.label_time and event["label"] is not None:
        event[labels.TIME] = cells.label_time(mapping.label_time, mapping, event)
    return event


def label_timing(event: Event, delay: float) -> tuple[np.ndarray, np.ndarray]:
    """As `Table.label_timing`, for one payment."""
    known, before = (np.array([event.get(name)], float) for name in labels.DATING)
    clock = labels.label_clock(np.array([clock_of(event["time"])]), known, delay)
    return clock, before if event["label"] is not None else before * np.nan


def reports_of(event: Event, delay: float) -> list[Event]:
    """As `Table.reports`, for one payment, and each with the payment's facts."""
    paid, label = (np.array([each], float) for each in (clock_of(event["time"]), event["label"]))
    news = labels.reports(paid, label, *label_timing(event, delay))
    return [event | dict(zip(news, each, strict=True)) for each in zip(*news.values(), strict=True)]


def _time(cells: Cells, mapping: Mapping) -> datetime | float | None:
    if not mapping.has_timestamps:
        return cells.number(mapping.time)
    if not mapping.layout:
        columns, stated = mapping.parts_of(mapping.time), mapping.states("time_format")
        return cells.timestamp(*columns, time_format=mapping.time_format, stated=stated)
    year, month, day = (cells.number(part) or 0 for part in ("Year", "Month", "Day"))
    cell = cells.cell("Time")
    if type(cell) is str and (plain := PLAIN_TIME_OF_DAY.fullmatch(cell)):
        since_midnight = timedelta(hours=int(plain[1]), minutes=int(plain[2]))
    else:
        since_midnight = _as_batch(_parse_time_of_day, "Time", cell, None)
    try:
        midnight = datetime.fromisoformat(f"{year:04g}-{month:02g}-{day:02g}")
    except ValueError:
        raise FraudlabError(
            f"The payment's Year, Month and Day are {year:g}, {month:g} and {day:g}, not a date."
        ) from None
    return None if since_midnight is None else midnight + since_midnight


@lru_cache(maxsize=2**16, typed=True)
def _as_batch(
    parse: Callable[[pl.Series, Any], pl.Series], column: str, cell: Any, how: Any
) -> Any:
    try:
        return None if cell is None else parse(pl.Series(column, [cell]), how)[0]
    except values.BadCell as error:
        raise FraudlabError(f"In the payment, {error}.") from None
    except pl.exceptions.PolarsError, OverflowError, TypeError, ValueError:
        raise FraudlabError(f"The payment's '{column}' cannot be read: {cell!r:.60}.") from None


def _joined_time(name: str, parts: tuple, time_format: str | None) -> str | None:
    try:
        return times.join_times([pl.Series([part]) for part in parts], time_format)[0]
    except pl.exceptions.PolarsError, OverflowError, TypeError, ValueError:
        raise FraudlabError(f"The payment's '{name}' cannot be read: {parts!r:.60}.") from None


def _parse_name(cells: pl.Series, fold_case: bool) -> pl.Series:
    return values.parse_ids(cells, fold_case, repeats=False)


def _parse_number(cells: pl.Series, decimal: tuple[str | None, bool]) -> pl.Series:
    numbers = values.parse_numbers(cells, decimal[0], stated=decimal[1])[0]
    too_large = numbers.abs() > values.LARGEST_NUMBER
    values.refuse_first(cells, too_large, "which is too large to be a measurement")
    return numbers


def _parse_label(cells: pl.Series, unlabelled: tuple) -> pl.Series:
    return values.parse_labels(cells, unlabelled)


def _parse_timestamp(cells: pl.Series, time_format: tuple[str | None, bool]) -> pl.Series:
    return times.parse_timestamps(cells, *time_format)[0]


def _parse_time_of_day(cells: pl.Series, _: None) -> pl.Series:
    return times.parse_time_of_day(cells)
