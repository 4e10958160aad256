"""The one preparation: repairs are decided on a training table, and afterwards only applied."""

import re
from dataclasses import dataclass, field

import polars as pl

from fraudlab.audit.dates import wild_dates
from fraudlab.audit.entities import WORDS, placeholders
from fraudlab.audit.findings import Finding, gravest_first
from fraudlab.audit.labels import too_little_fraud, young_labels
from fraudlab.audit.leaks import leaks
from fraudlab.audit.unreported import Lull, Reporting, without_zeros_in
from fraudlab.datasets import Table
from fraudlab.datasets.table import in_time_order
from fraudlab.pipeline.repeats import without_repeats


@dataclass(frozen=True)
class Repairs:
    """The default makes none. An entity in `placeholders` loses those ids, and all `WORDS`."""

    placeholders: dict[str, list[str]] = field(default_factory=dict)
    reporting: Reporting | None = None

    def without_placeholders(self, table: Table) -> Table:
        emptied = []
        for entity, listed in self.placeholders.items():
            ids = table.rows[entity].unique().drop_nulls()
            text = ids.cast(pl.String)
            if len(ids := ids.filter(text.is_in(listed) | text.str.contains(WORDS))):
                emptied.append(pl.when(~pl.col(entity).is_in(ids.implode())).then(entity))
        return (
            table.with_rows(in_time_order(table.rows.with_columns(emptied))) if emptied else table
        )

    def is_placeholder(self, entity: str, name: str) -> bool:
        """The same for one cell of a live payment."""
        listed = self.placeholders.get(entity)
        return listed is not None and (name in listed or bool(re.match(WORDS, name)))

    def unreported(self, table: Table) -> list[Lull]:
        """Found afresh each time, so that a period's 0s count again once its frauds arrive."""
        return self.reporting.unreported(table) if self.reporting else []


@dataclass(frozen=True)
class Prepared:
    """`history` has every label as it was given. In `table`, unreported periods' 0s are unknown."""

    history: Table
    table: Table
    repairs: Repairs
    findings: list[Finding]


def prepare(given: Table) -> Prepared:
    ids, findings = placeholders(given)
    history, repeats = without_repeats(Repairs(ids).without_placeholders(given))
    repairs = Repairs(ids, Reporting.of(history))
    lulls = repairs.unreported(history)
    if repairs.reporting:
        findings += [repairs.reporting.finding(lull, history) for lull in lulls]
    table = without_zeros_in(lulls, history)
    # With its placeholders, so that a leak is described as the user's own file shows it.
    as_given = without_repeats(given)[0] if any(ids.values()) else history
    findings += [*wild_dates(history), *leaks(without_zeros_in(lulls, as_given)), *repeats]
    findings += [*young_labels(history), *too_little_fraud(table)]
    return Prepared(history, table, repairs, gravest_first(findings))
