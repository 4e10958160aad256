"""The audit's check for a column that gives the label away."""

from collections.abc import Iterator
from dataclasses import asdict

import polars as pl

from fraudlab.audit.findings import Finding, Severity, how_to_vouch, is_vouched
from fraudlab.datasets.giveaways import find_giveaway
from fraudlab.datasets.table import Table

MOST_ROWS = 2_000_000  # a stretch, since in a sample rare values would look purer than they are


def leaks(table: Table) -> Iterator[Finding]:
    stop = int((table.rows["label"] == 1).arg_true().tail(1).sum())
    table = table.part(max(0, stop + 1 - MOST_ROWS)).part(0, MOST_ROWS)
    reported = set()
    for column, part, cells, role in _views(table):
        parties = table.rows.select(name for name in table.entities if name != cells.name)
        found = find_giveaway(cells, table.rows["label"], parties, role)
        if not found or (column, found.is_leak) in reported:
            continue
        reported.add((column, found.is_leak))
        severity: Severity = "blocker" if found.is_leak else "warning"
        if is_vouched(table.mapping, column):
            severity, message = "note", f"The mapping vouches for '{column}': {part} {found}."
        elif found.is_leak:
            optional = column not in (table.mapping.time, *table.mapping.entities.values())
            fix = "Remove it from the mapping, or export" if optional else "Export"
            message = (
                f"'{column}' gives the label away: {part} {found}. It was probably written or "
                "changed once the fraud was known, so results would not hold on new payments. "
                f"{fix} it as it stood at the time of each payment. If it already is, "
                f"{how_to_vouch(column)}."
            )
        else:
            message = (
                f"'{column}' is a surprisingly good guide to fraud: {part} {found}. Check that it "
                "is known at the time of the payment and never changed afterwards."
            )
        figures = {key: value for key, value in asdict(found).items() if key != "is_leak"}
        yield Finding("leak", severity, column, message, figures)


def _views(table: Table) -> Iterator[tuple[str, str, pl.Series, str]]:
    """Each mapped column: the user's name, what is looked at, the cells and their role."""
    mapping, rows = table.mapping, table.rows
    for column in mapping.categorical:
        yield column, "it", rows[mapping.name_of(column)], "category"
    for column in mapping.numeric:
        yield column, "it", rows[mapping.name_of(column)], "number"
    for entity, column in mapping.entities.items():
        yield column, "it", rows[entity], "id"
    if mapping.id:
        yield mapping.id, "it", rows["id"], "id"
    if mapping.amount:
        yield mapping.amount, "it", rows["amount"], "fact"
    place = rows["time"].rank("min").cast(pl.Float64)
    yield mapping.time, "its place in time order", place, "fact"
    if mapping.has_timestamps:
        yield mapping.time, "its hour of the day", (table.clock % 86_400) / 3_600, "fact"
