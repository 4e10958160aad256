"""Recognising a payment that has been seen before, so that it is never counted twice."""

from dataclasses import dataclass

import polars as pl

from fraudlab.audit.findings import Finding
from fraudlab.datasets import Table
from fraudlab.datasets.labels import LABEL_COLUMNS, NOT_FACTS, TIME, WITHDRAWN, with_dating
from fraudlab.datasets.table import in_time_order
from fraudlab.errors import FraudlabError

FACTS = pl.struct(pl.exclude(NOT_FACTS))
LABEL, ARRIVED = pl.col("label"), pl.col("source_row").is_not_null()


@dataclass(frozen=True)
class Merged:
    """All distinct payments, and the `position` among them of each arriving row, in input order.

    `new` are the payments that the history lacked. `labels` has a row for each of the others,
    with its `stored` label and the one `sent` now.
    """

    table: Table
    position: pl.Series
    new: Table
    labels: pl.DataFrame


def without_repeats(table: Table) -> tuple[Table, list[Finding]]:
    """Only an id can tell a row exported twice from a customer who paid twice."""
    rows, column = table.rows, table.mapping.id
    if not column or rows["id"].n_unique() == len(rows):
        return table, []
    rows = _distinct(rows.with_columns(position=FACTS.rle_id())).drop("position")
    rows = rows.filter(FACTS.is_first_distinct())
    findings = []
    if copies := len(table) - len(rows):
        message = (
            f"{copies:,} rows repeat another row, '{column}' included, and are counted once: as "
            "fraud if any copy says so. Check the export for overlapping periods or a join that "
            "multiplies rows."
        )
        frauds = int(table.rows["label"].sum()) - int(rows["label"].sum())
        figures = {"rows": copies, "frauds": frauds}
        findings.append(Finding("duplicates", "warning", column, message, figures))
    if len(reused := rows["id"].filter(~rows["id"].is_first_distinct())):
        message = (
            f"{len(reused):,} rows share their '{column}' with a different row, such as "
            f"{reused[0][:40]!r}. All are kept here, but `train` needs each id once. If they are "
            "stages of one payment, export only the first, with the final label."
        )
        findings.append(Finding("duplicates", "warning", column, message, {"rows": len(reused)}))
    return table.with_rows(rows), findings


def merge(history: Table, arriving: Table, withdraw_frauds: bool = False) -> Merged:
    """With an id, a repeat is a row with the same id. It may bring a late label, but turns a fraud
    into a 0 only with `withdraw_frauds`. Without an id, a repeat is a row equal to one in the
    history; equal rows within a table are separate payments.
    """
    new, old = arriving.rows, history.rows
    if TIME in new or TIME in old:
        new, old = with_dating(new), with_dating(old)
        new = new.select(old.columns)
    # A repeat has the time of its original, so older history needs no sorting or comparing.
    settled = old["time"].search_sorted(new["time"][0], "left")
    if "id" in new:
        earlier = old.head(settled).filter(pl.col("id").is_in(new["id"].implode()))
        _refuse_reused(earlier["id"], arriving)
    both = pl.concat(
        [old.slice(settled).with_columns(source_row=None), new], how="vertical_relaxed"
    )
    both = in_time_order(both) if settled < len(old) else both
    if "id" in new:
        starts = both.select(FACTS.rle_id()).to_series()
    else:
        both, starts = _pair_equal_rows(both)
    both = both.with_columns(position=starts)
    distinct, labels = both, both.clear().select(stored=LABEL, sent=LABEL)
    if starts[-1] + 1 < len(both):
        sent, stored = LABEL.filter(ARRIVED).max(), LABEL.filter(~ARRIVED).max()
        distinct = _distinct(both, withdraw_frauds)
        if TIME in both:
            sent = pl.when(~WITHDRAWN.any()).then(sent)
        pairs = both.group_by("position").agg(stored=stored, sent=sent, known=~ARRIVED.all())
        labels = pairs.filter("known").select("stored", "sent")
    distinct = distinct.drop("position")
    check_ids(arriving.with_rows(distinct))
    rows = pl.concat([old.head(settled), distinct], rechunk=True)
    placed = both.select("source_row", "position").drop_nulls().sort("source_row")
    whole, added = arriving.with_rows(rows), arriving.with_rows(distinct.filter(ARRIVED))
    return Merged(whole, placed["position"] + settled, added, labels)


def _distinct(rows: pl.DataFrame, withdraw_frauds: bool = False) -> pl.DataFrame:
    """The first row at each `position`, with the label that prevails among that payment's copies.

    Fraud prevails, as first reported, unless it has been withdrawn.
    """
    merits = [LABEL.fill_null(-1)]
    if withdraw_frauds:
        merits.insert(0, ARRIVED & LABEL.is_not_null())
    if TIME in rows:
        merits = [WITHDRAWN, *merits, -pl.col(TIME).fill_null(float("inf"))]
    first = pl.col("position").is_first_distinct()
    ranked = rows.sort(
        "position", *merits, descending=[False] + [True] * len(merits), maintain_order=True
    )
    best = ranked.filter(first).select(name for name in LABEL_COLUMNS if name in rows)
    return rows.filter(first).with_columns(best)


def _pair_equal_rows(both: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Match the n-th of several equal arriving rows with the n-th such row of the history."""
    if not both["source_row"].has_nulls():
        return both, pl.int_range(len(both), dtype=pl.UInt32, eager=True)
    both = both.with_columns(_run=FACTS.rle_id())
    both = both.with_columns(_nth=pl.int_range(pl.len()).over("_run", ARRIVED))
    both = both.sort("_run", "_nth", "source_row")
    return both.drop("_run", "_nth"), both.select(pl.struct("_run", "_nth").rle_id()).to_series()


def check_ids(table: Table) -> None:
    """Refuse a table, already without repeats, in which an id stands twice."""
    if "id" in table.rows and (ids := table.rows["id"]).n_unique() < len(ids):
        _refuse_reused(ids.filter(ids.is_duplicated()), table)


def _refuse_reused(ids: pl.Series, table: Table) -> None:
    if len(ids):
        raise FraudlabError(
            f"Column '{table.mapping.id}' gives the id {ids[0]!r} to two different payments: a "
            "repeated id may change only its label, so map a column that is unique, or none. "
            "To correct rows that the last update stored, run `fraudlab undo` first."
        )
