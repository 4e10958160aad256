"""Which columns of a list of ids hold its labels, and when they became known."""

import re
from contextlib import suppress

import polars as pl

from fraudlab.datasets import Table, values
from fraudlab.datasets.id_lists import IdList
from fraudlab.datasets.labels import (
    parse_label_times,
    refuse_early,
)
from fraudlab.datasets.mapping import SECONDS, folded
from fraudlab.errors import FraudlabError

LABEL_NAMES = re.compile(r"(is ?)?(label|fraud|fraudulent|verdict|outcome|class|target)\??")
TIME_NAMES = re.compile(r"date|time|when|day|\b(at|on)$|reported|received|known")
NONE = "none"


def _named(listed: IdList, name: str) -> pl.Series | None:
    return next((cells for cells in listed.others if folded(cells.name) == folded(name)), None)


def _stated(listed: IdList, name: str) -> pl.Series | None:
    if (cells := _named(listed, name)) is None and name != NONE:
        shown = ", ".join(each[:40] for each in listed.others.columns[:15]) or "none"
        raise FraudlabError(
            f"{listed.source} has no column '{name}': beside its ids it has {shown}."
        )
    return cells


def label_cells(listed: IdList, history: Table, column: str | None) -> pl.Series | None:
    """None for a list of frauds."""
    if column:
        return _stated(listed, column)
    if (mapped := _named(listed, history.mapping.label)) is not None:
        return mapped
    named = [cells for cells in listed.others if LABEL_NAMES.fullmatch(folded(cells.name))]
    if len(named) == 1:
        return named[0]
    for cells in named or listed.others:
        words = values.as_text(cells).str.to_lowercase()
        if named or words.is_in([word for word, label in values.LABELS.items() if not label]).any():
            raise FraudlabError(
                f"In {listed.source}, column '{cells.name[:60]}' may say which rows are fraud: "
                f"name it with --label-column, or give --label-column {NONE} if all of them are."
            )
    return None


def label_times(
    listed: IdList, paid: pl.Series, history: Table, column: str | None
) -> pl.Series | None:
    """When each label became known, under its column's name. None if the list does not say."""
    mapping = history.mapping
    if column:
        columns = [cells] if (cells := _stated(listed, column)) is not None else []
    elif mapping.label_time and (cells := _named(listed, mapping.label_time)) is not None:
        columns = [cells]
    else:
        columns = [cells for cells in listed.others if _may_date_labels(cells, paid, history)]
    if len(columns) > 1:
        raise FraudlabError(
            f"In {listed.source}, both '{columns[0].name[:60]}' and '{columns[1].name[:60]}' may "
            f"say when a label became known: name one, or {NONE}, with --time-column."
        )
    for cells in columns:
        refuse_early(cells, times := parse_label_times(cells, mapping), paid)
        return times.alias(cells.name)
    return None


def _may_date_labels(cells: pl.Series, paid: pl.Series, history: Table) -> bool:
    """Taken for a label's time, the payment's own date would reveal its fraud at once."""
    mapping, name = history.mapping, folded(cells.name)
    if name in map(folded, mapping.parts_of(mapping.time)):
        return False
    text = values.as_text(cells).drop_nulls()
    dated = text.str.contains(r"^(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}\b|\w{3,9} \d\d?, \d{4})")
    if not (dated.any() or (TIME_NAMES.search(name) and text.str.contains(r"^[\d.]+$").any())):
        return False
    with suppress(values.BadCell):  # it is then taken, so that the error reaches the user
        lag = (parse_label_times(cells, mapping) - paid).drop_nulls()
        # A day, for a bare date or another time zone.
        return not (lag.abs() <= SECONDS["d"] * mapping.has_timestamps).all() or bool(
            re.search("report|receiv|known|label|charge|disput|confirm|review|verdict", name)
        )
    return True


def how_read(
    listed: IdList, labels: pl.Series | None, times: pl.Series | None, history: Table
) -> list[str]:
    what = "Every row is taken as fraud" if labels is None else f"Labels are from '{labels.name}'"
    when = f"once the label delay ({history.mapping.delay_in_words}) has passed"
    when = when if times is None else f"from the time in '{times.name}'"
    used = [each.name for each in (labels, times) if each is not None]
    unused = ", ".join(f"'{name[:40]}'" for name in listed.others.columns if name not in used)
    return [f"{what}, and known {when}." + (f" Not read: {unused}." if unused else "")]
