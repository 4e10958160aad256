"""The audit's checks on labels: too young or too few."""

from collections.abc import Iterator

import polars as pl

from fraudlab.audit.findings import Finding
from fraudlab.datasets.table import Table

FEWEST_FRAUDS = 50
FEWEST_LATE_FRAUDS = 20  # in the later half of the labelled rows, where models are tested
FEWEST_VICTIMS = 10
AMPLE_FRAUDS = 300


def mature_rows(table: Table) -> int:
    """How many rows are at least the label delay older than the last, which stands for now."""
    return table.clock.search_sorted(table.clock[-1] - table.mapping.delay, "right")


def labelled_share(table: Table) -> float:
    """Of the mature rows."""
    labels = table.rows["label"].head(mature_rows(table))
    return labels.count() / max(1, len(labels))


def without_young_labels(table: Table) -> Table:
    """For measuring. Young frauds go too: alone, they would leave a period that is all fraud."""
    trusted = pl.when(pl.int_range(pl.len()) < mature_rows(table)).then("label")
    return table.with_rows(table.rows.with_columns(label=trusted))


def young_labels(table: Table) -> Iterator[Finding]:
    mature, labels, column = mature_rows(table), table.rows["label"], table.mapping.label
    yield from _fading_fraud(labels.head(mature).drop_nulls(), column)
    if (young := labels.slice(mature)).count():
        message = (
            f"{young.count():,} labels ({young.sum():,} of them fraud) are within the label delay "
            f"({table.mapping.delay_in_words}) of the last payment, so some of their fraud may not "
            "have been reported yet. No model is tested on them, and only the frauds are fitted."
        )
        figures = {"labels": young.count(), "frauds": young.sum()}
        yield Finding("young_labels", "note", column, message, figures)


def _fading_fraud(labels: pl.Series, column: str) -> Iterator[Finding]:
    """Fraud that dries up towards the end is usually fraud that is yet to be reported."""
    tenth = len(labels) // 10
    if not tenth:
        return
    latest, usual = labels.tail(tenth).sum(), labels.head(9 * tenth).sum() / 9
    if usual >= 20 and latest < usual / 3:
        message = (
            f"The latest tenth of the trusted labels has {latest:,} frauds, against {usual:,.0f} "
            "in an average earlier tenth. Unless fraud really fell, reports take longer than the "
            "mapping says: raise label_delay."
        )
        yield Finding(
            "young_labels", "warning", column, message, {"latest": latest, "usual": usual}
        )


def too_little_fraud(table: Table) -> Iterator[Finding]:
    payer = table.entities[0]
    known = table.rows.head(mature_rows(table)).select(payer, "label").drop_nulls("label")
    frauds = known.filter(pl.col("label") == 1)
    figures = {
        "frauds": frauds.height,
        "legitimate": known.height - frauds.height,
        "late_frauds": int(known["label"].tail(known.height // 2).sum()),
        "victims": frauds[payer].drop_nulls().n_unique() + frauds[payer].null_count(),
    }
    needs = {
        "frauds": (FEWEST_FRAUDS, "frauds with a trusted label"),
        "legitimate": (FEWEST_FRAUDS, "payments labelled legitimate"),
        "late_frauds": (FEWEST_LATE_FRAUDS, "frauds in the later half of its labelled rows"),
        "victims": (FEWEST_VICTIMS, f"different '{table.mapping.entities[payer]}' ids with fraud"),
    }
    column, fix = table.mapping.label, "Export a longer period or more customers"
    for name, (fewest, what) in needs.items():
        if figures[name] < fewest:
            message = (
                f"The table has too few {what} to conclude anything: {figures[name]:,}, where "
                f"{fewest} is the least. {fix}, and check that '{column}' is the right label."
            )
            yield Finding("too_little_fraud", "blocker", column, message, figures)
            return
    if frauds.height < AMPLE_FRAUDS:
        message = f"With {frauds.height} frauds, only a large gain can be told from chance. {fix}."
        yield Finding("too_little_fraud", "warning", column, message, figures)
