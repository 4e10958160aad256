"""Periods whose frauds have not been reported, so that their 0s do not mean legitimate."""

from dataclasses import dataclass
from math import log

import numpy as np
import polars as pl
from scipy.special import pdtr

from fraudlab.audit.findings import Finding, how_to_vouch, is_vouched
from fraudlab.audit.labels import mature_rows
from fraudlab.datasets.labels import BEFORE
from fraudlab.datasets.table import Table
from fraudlab.wording import count, moment

REPORTED = 0.001  # the share of its frauds that an unreported period is supposed to show
LEAST_EVIDENCE = 30.0  # a log-likelihood ratio: as many frauds expected, and none seen
RECOVERY = 25.0  # a fall in evidence that ends a lull: about four frauds at the usual rate


@dataclass(frozen=True)
class Lull:
    """Labelled rows with little fraud, from the clock time `first` to `last`."""

    first: float
    last: float
    labels: int
    frauds: int
    evidence: float = 0


@dataclass(frozen=True)
class Reporting:
    """A training table's usual fraud `rate`, and the `evidence` that its honest lulls never reach.

    `exported` is the time of its last row. The 0s that were young then count as unknown until their
    period shows `awaited` frauds.
    """

    rate: float
    evidence: float
    exported: float
    awaited: int

    @classmethod
    def of(cls, table: Table) -> Reporting | None:
        """None where no period could be judged, or the mapping vouches for the labels."""
        labels = table.rows["label"].head(mature_rows(table)).drop_nulls().to_numpy()
        if len(labels) < 10 or is_vouched(table.mapping, table.mapping.label):
            return None
        # Neither an attack nor half a table without reports should set the usual rate.
        rate = float(np.quantile([tenth.mean() for tenth in np.array_split(labels, 10)], 0.65))
        # Fraud comes in bursts, so the table's own lulls set the bar. The deepest are left out
        # of that, as they may be what is being looked for.
        ordinary = sorted((lull.evidence for lull in _lulls(table, rate)), reverse=True)[3:4]
        if not ordinary:
            return None
        return cls(
            rate, max(LEAST_EVIDENCE, 8 * ordinary[0]), table.clock[-1], _awaited(table, rate)
        )

    def unreported(self, table: Table) -> list[Lull]:
        """An export's last days are suspect from the start, so they need half the evidence."""

        def is_suspect(lull: Lull) -> bool:
            return lull.first <= self.exported <= lull.last + table.mapping.delay / 2

        lulls = [
            self._trimmed(lull, table)
            for lull in _lulls(table, self.rate)
            if lull.evidence >= self.evidence / (2 if is_suspect(lull) else 1)
        ]
        young = _lull_of(table, *self._young_rows(table)) if self.awaited else None
        if young is None or young.frauds >= self.awaited:
            return lulls
        if any(lull.first <= young.first and young.last <= lull.last for lull in lulls):
            return lulls
        return [
            *(each for each in lulls if each.first < young.first or each.last > young.last),
            young,
        ]

    def _young_rows(self, table: Table) -> tuple[int, int]:
        young = self.exported - table.mapping.delay
        return table.clock.search_sorted(young, "right"), table.clock.search_sorted(
            self.exported, "right"
        )

    def _trimmed(self, lull: Lull, table: Table) -> Lull:
        """A lull runs from fraud to fraud. Reports stop at the label delay, or at a file's end."""
        start, stop = table.rows_before(lull.first), table.clock.search_sorted(lull.last, "right")
        young, later = self._young_rows(table)
        labels, edge = table.rows["label"], young if start <= young else later

        def is_chance(rows: pl.Series) -> bool:
            return _evidence(self.rate, rows.count(), int(rows.sum())) < LEAST_EVIDENCE / 6

        if start < edge < stop and is_chance(labels[start:edge]):
            start = edge
        if start < later < stop and is_chance(labels[later:stop]):
            stop = later
        return _lull_of(table, start, stop)

    def finding(self, lull: Lull, table: Table) -> Finding:
        column, usual = table.mapping.label, self.rate * lull.labels
        first, last = (moment(end, table.mapping.has_timestamps) for end in (lull.first, lull.last))
        message = (
            f"From {first} to {last}, '{column}' marks {count(lull.frauds, 'fraud')} in "
            f"{lull.labels:,} rows, where about {usual:,.0f} are usual. That period's frauds are "
            "evidently unreported, so its 0s count as unknown until they are. If such a lull is "
            f"real, {how_to_vouch(column)}, and train with that."
        )
        figures = {"labels": lull.labels, "frauds": lull.frauds, "usual": usual}
        return Finding("unreported_fraud", "warning", column, message, figures)


def without_zeros_in(lulls: list[Lull], table: Table) -> Table:
    if not lulls:
        return table
    inside = pl.any_horizontal(table.clock.is_between(lull.first, lull.last) for lull in lulls)
    label = pl.when(~inside | (pl.col("label") == 1)).then("label")
    # Or a 0 would be left only where a fraud is about to be reported.
    earlier = [pl.when(~inside).then(BEFORE).alias(BEFORE)] if BEFORE in table.rows else []
    return table.with_rows(table.rows.with_columns(*earlier, label=label))


def _awaited(table: Table, rate: float) -> int:
    """0 unless the young rows, or their later half, have far less fraud than such stretches do."""
    labels, mature = table.rows["label"], mature_rows(table)
    old, young = labels.head(mature).drop_nulls(), labels.slice(mature).drop_nulls()
    if not (young == 0).any() or len(old) < 3 * len(young):
        return 0
    for latest in (young, young.tail(len(young) // 2 + 1)):
        earlier = old.cast(pl.Int32).rolling_sum(len(latest)).drop_nulls().to_numpy()
        scarce = np.quantile(earlier, 0.1) / 2
        if latest.sum() < scarce and pdtr(latest.sum(), rate * len(latest)) < 1e-3:
            return max(int(young.sum()) + 1, round(0.75 * rate * len(young)))
    return 0


def _lull_of(table: Table, start: int, stop: int) -> Lull:
    labels = table.rows["label"][start:stop]
    return Lull(table.clock[start], table.clock[stop - 1], labels.count(), int(labels.sum()))


def _evidence(rate: float, labels: int, frauds: int) -> float:
    """The log-likelihood ratio of `REPORTED` of the `rate` against all of it."""
    return (1 - REPORTED) * rate * labels + log(REPORTED) * frauds


def _lulls(table: Table, rate: float) -> list[Lull]:
    """Page's CUSUM test: add up evidence from fraud to fraud, and start afresh once it is gone."""
    known, labels = table.rows["label"].is_not_null().arg_true(), table.rows["label"].drop_nulls()
    frauds = [-1, *(labels == 1).arg_true(), len(labels)]
    lulls, start, peak, evidence, most = [], 0, 0, 0.0, 0.0
    for number in range(1, len(frauds)):
        evidence += _evidence(rate, frauds[number] - frauds[number - 1] - 1, 0)
        if evidence > most:
            peak, most = number, evidence
        evidence += _evidence(rate, 1, 1)
        if evidence <= max(0, most - RECOVERY) or number == len(frauds) - 1:
            if most > 0:
                first, last = frauds[start] + 1, frauds[peak] - 1
                ends = table.clock[known[first]], table.clock[known[last]]
                lulls.append(Lull(*ends, last - first + 1, peak - start - 1, most))
            start, evidence, most = number, 0.0, 0.0
    return lulls
