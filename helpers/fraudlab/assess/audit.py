"""The preparation's findings, and those that only bear on a comparison. See docs/assess.md."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from fraudlab.audit.entities import hubs, unseen_entities
from fraudlab.audit.findings import Finding, gravest_first
from fraudlab.audit.labels import without_young_labels
from fraudlab.datasets.labels import NOT_FACTS
from fraudlab.datasets.table import Table
from fraudlab.pipeline.preparation import prepare

__all__ = ["Audit", "Finding", "audit"]


@dataclass(frozen=True)
class Audit:
    """The findings, gravest first, and the table to model. Every change to it is a finding."""

    findings: list[Finding]
    table: Table

    @property
    def blockers(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "blocker"]


def audit(table: Table) -> Audit:
    prepared = prepare(table)
    table = without_young_labels(prepared.table)
    findings = [*prepared.findings, *_twins(prepared.history), *hubs(table)]
    return Audit(gravest_first([*findings, *unseen_entities(table)]), table)


def _twins(table: Table) -> Iterator[Finding]:
    rows = table.rows
    details = pl.struct(pl.exclude("id", *NOT_FACTS))
    if (twins := rows.select(~details.is_first_distinct()).to_series()).any():
        frauds = rows["label"].filter(twins).sum()
        message = (
            f"{twins.sum():,} rows ({frauds:,} of them fraud) have the same time and details as "
            "another row. They are kept, as a customer can pay twice. If they are copies, remove "
            "them from the export."
        )
        many = twins.sum() > 0.01 * len(twins) or frauds > 0.05 * int(rows["label"].sum())
        figures = {"rows": twins.sum(), "frauds": frauds}
        yield Finding("duplicates", "warning" if many else "note", None, message, figures)
