"""What could make a comparison of models on this table untrustworthy. See docs/audit.md."""

from dataclasses import dataclass

import polars as pl

from fraudlab.assess.audit_entities import hubs, unseen_entities, without_placeholders
from fraudlab.assess.audit_labels import leaks, too_little_fraud, without_young_labels
from fraudlab.assess.findings import Finding, gravest_first
from fraudlab.datasets.table import Table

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
    table, copies = _without_copies(table)
    # Before any repair, so that a leak is described as the user's own file shows it.
    findings = [*leaks(table), *copies]
    for repair in (without_placeholders, without_young_labels):
        table, changes = repair(table)
        findings += changes
    findings += [*too_little_fraud(table), *hubs(table), *unseen_entities(table)]
    return Audit(gravest_first(findings), table)


def _without_copies(table: Table) -> tuple[Table, list[Finding]]:
    """Only an id can tell a row exported twice from a customer who paid twice."""
    rows, column, findings = table.rows, table.mapping.id, []
    if column:
        copies = _repeats(rows, "source_row")
        if copies.any():
            figures = {"rows": copies.sum(), "frauds": rows["label"].filter(copies).sum()}
            message = (
                f"{copies.sum():,} rows repeat another row exactly, '{column}' included, and are "
                "left out. Check the export for overlapping periods or a join that multiplies rows."
            )
            findings.append(Finding("duplicates", "warning", column, message, figures))
            rows = rows.filter(~copies)
        if len(reused := rows["id"].filter(~rows["id"].is_first_distinct())):
            message = (
                f"{len(reused):,} rows share their '{column}' with a different row, such as "
                f"{reused[0][:40]!r}. All are kept. If they are stages of one payment, export "
                "only the first, with the final label."
            )
            findings.append(
                Finding("duplicates", "warning", column, message, {"rows": len(reused)})
            )
    if (twins := _repeats(rows, "source_row", "id", "label")).any():
        frauds = rows["label"].filter(twins).sum()
        message = (
            f"{twins.sum():,} rows ({frauds:,} of them fraud) have the same time and details as "
            "another row. They are kept, as a customer can pay twice. If they are copies, remove "
            "them from the export."
        )
        many = twins.sum() > 0.01 * len(twins) or frauds > 0.05 * int(rows["label"].sum())
        figures = {"rows": twins.sum(), "frauds": frauds}
        findings.append(
            Finding("duplicates", "warning" if many else "note", None, message, figures)
        )
    return table.with_rows(rows), findings


def _repeats(rows: pl.DataFrame, *ignored: str) -> pl.Series:
    return rows.select(~pl.struct(pl.exclude(ignored)).is_first_distinct()).to_series()
