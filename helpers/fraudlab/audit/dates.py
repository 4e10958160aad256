"""The audit's check for a few rows dated far from all the others."""

from collections.abc import Iterator

import numpy as np

from fraudlab.audit.findings import Finding, how_to_vouch, is_vouched
from fraudlab.datasets.table import Table
from fraudlab.graphs.snapshots import DAY
from fraudlab.wording import duration, moment

# An export may begin with stragglers, but its last row decides which labels are mature.
TOO_EARLY, TOO_LATE = 300 * DAY, 30 * DAY
STRAYS, TOO_LATE_FOR_STRAYS = 5, 2 * DAY  # so few rows are no real day's payments


def wild_dates(table: Table) -> Iterator[Finding]:
    clock, mapping = table.clock.to_numpy(), table.mapping
    gaps, edge = np.diff(clock), max(1, len(clock) // 20)
    if len(gaps) <= 2 * edge or is_vouched(mapping, mapping.time):
        return
    middle = gaps[edge:-edge]
    early, late = (TOO_EARLY, TOO_LATE) if mapping.has_timestamps else (middle.sum(),) * 2
    lates = np.full(edge, late)
    lates[-STRAYS:] *= TOO_LATE_FOR_STRAYS / TOO_LATE
    before = np.flatnonzero(gaps[:edge] > max(early, 10 * middle.max()))[-1:]
    after = len(gaps) - edge + np.flatnonzero(gaps[-edge:] > lates.clip(10 * middle.max()))[:1]
    for gap in [*before.tolist(), *after.tolist()]:
        row, rows, side = (
            (gap, gap + 1, "before") if gap < edge else (gap + 1, len(gaps) - gap, "after")
        )
        others = f" So are {rows - 1:,} more." if rows > 1 else ""
        message = (
            f"{dated_row(table, row)}, {duration(gaps[gap], mapping.has_timestamps)} {side} the "
            f"rest.{others} Correct '{mapping.time}' there or, if it is right, "
            f"{how_to_vouch(mapping.time)}."
        )
        yield Finding("wild_date", "blocker", mapping.time, message, {"rows": rows})


def dated_row(table: Table, position: int) -> str:
    """Such as "Row 6 of the table (id 'T5') is dated 2042-03-31 00:20"."""
    row = table.rows.row(position, named=True)
    name = f" (id {row['id'][:40]!r})" if "id" in row else ""
    which = "A row" if row["source_row"] is None else f"Row {row['source_row'] + 1:,}"
    when = moment(table.clock[position], table.mapping.has_timestamps)
    return f"{which} of the table{name} is dated {when}"
