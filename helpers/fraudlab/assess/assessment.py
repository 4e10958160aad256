"""From a table to a verdict: the audit, the folds, the ladder and the top alerts."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fraudlab import explain, pipeline
from fraudlab.assess.audit import audit
from fraudlab.assess.climbing import Climb, climb
from fraudlab.assess.folds import FOLDS, plan_folds
from fraudlab.assess.inputs import Settings, as_table
from fraudlab.assess.measures import Ladder, measure
from fraudlab.assess.verdict import FEWEST_FOLDS, FEWEST_TESTED_FRAUDS, Verdict, decide
from fraudlab.audit.findings import Finding, gravest_first
from fraudlab.datasets import Mapping, Table
from fraudlab.graphs import Schedule, plan_schedule
from fraudlab.hardware import explain_out_of_memory, pick_device
from fraudlab.pipeline import Model
from fraudlab.pipeline.featurizer import Featurizer
from fraudlab.pipeline.settings import kind_of
from fraudlab.pipeline.split import Split
from fraudlab.pipeline.training import check_labels
from fraudlab.pipeline.training_set import FEWEST_FRAUDS

log = logging.getLogger(__name__)
# Each period's key in report.json, and its name in a `Split`.
PERIODS = {"fitting": "training", "validation": "validation", "test": "test"}


@dataclass(frozen=True)
class Period:
    """The clock times of its first and last rows, and how many labels and frauds it has."""

    first: float
    last: float
    labels: int
    frauds: int


@dataclass(frozen=True)
class Alert:
    case: explain.CaseFile
    is_fraud: bool


@dataclass(frozen=True)
class Assessment:
    """`ladder` and `climb` are None where no fold had the labels to fit a model.

    A fold has the periods "fitting", "validation" and "test". `climb` has the test rows' scores.
    """

    verdict: Verdict
    findings: list[Finding]
    mapping: Mapping
    settings: Settings
    rows: int
    whole: Period
    folds: list[dict[str, Period]]
    ladder: Ladder | None
    alerts: list[Alert]
    climb: Climb | None


def assess(
    source: Any, mapping: Mapping | Path | str | None = None, settings: Settings | None = None
) -> Assessment:
    """Does a graph help? `source` is a path, a `Table`, or a pandas or Polars frame."""
    settings = settings or Settings()
    pick_device(settings.device)  # a missing GPU should not cost the wait for the table
    given = as_table(source, mapping)
    if given.rows["label"].is_null().all():
        check_labels(given)  # a misspelt column is the likely cause, and needs no report
    log.info("Auditing %s rows", f"{len(given):,}")
    audited = audit(given)
    for blocker in audited.blockers:
        log.info("Blocker: %s", blocker.message)
    table = audited.table
    schedule, folds = _plan(table, settings)
    findings = gravest_first([*audited.findings, *_shortages(table, folds), *_review(table)])
    climbed = ladder = None
    if schedule and folds:
        with explain_out_of_memory("use fewer months"):
            training = pipeline.Settings(
                seed=settings.seed, device=settings.device, model=settings.model
            )
            climbed = climb(table, schedule, folds, training)
        log.info("Measuring the models")
        ladder = measure(climbed, settings)
    verdict = decide(ladder.evidence if ladder else None, findings)
    alerts = []
    if climbed and ladder and settings.cases:
        alerts = _top_alerts(climbed, verdict.rung or ladder.evidence.baseline, settings)
    periods = [
        {key: _period(table, fold.at[getattr(fold, name)]) for key, name in PERIODS.items()}
        for fold in folds
    ]
    whole = _period(table, pl.Series([0, len(table) - 1]))
    return Assessment(
        verdict, findings, table.mapping, settings, len(given), whole, periods, ladder, alerts,
        climbed,
    )  # fmt: skip


def _plan(table: Table, settings: Settings) -> tuple[Schedule | None, list[Split]]:
    if table.clock[0] == table.clock[-1]:
        return None, []
    schedule = plan_schedule(table, settings.initial_share)
    return schedule, plan_folds(table, schedule.first_snapshot, settings.seed)


def _shortages(table: Table, folds: list[Split]) -> list[Finding]:
    frauds = sum(int(fold.test_rows["label"].sum()) for fold in folds)
    figures = {"folds": len(folds), "tested_frauds": frauds}
    found = []
    if len(folds) < FOLDS:
        message = (
            f"{FOLDS - len(folds)} of the {FOLDS} folds cannot be used: after the initial window "
            f"and two gaps of the label delay ({table.mapping.delay_in_words}), a fold needs "
            f"{FEWEST_FRAUDS} frauds and {FEWEST_FRAUDS} legitimate payments to fit, as many to "
            "validate, and both kinds to test. Export a longer period."
        )
        if len(folds) < FEWEST_FOLDS:
            return [Finding("too_few_folds", "blocker", None, message, figures)]
        found.append(Finding("too_few_folds", "warning", None, message, figures))
    if frauds < FEWEST_TESTED_FRAUDS:
        message = (
            f"The test periods hold {frauds} frauds, where {FEWEST_TESTED_FRAUDS} is the least to "
            "conclude anything. Export a longer period or more customers."
        )
        found.append(Finding("too_little_fraud", "blocker", table.mapping.label, message, figures))
    return found


def _review(table: Table) -> list[Finding]:
    notice = table.mapping.review_notice
    return [Finding("review", "warning", table.mapping.time, notice, {})] if notice else []


def _period(table: Table, at: pl.Series) -> Period:
    labels = table.rows["label"][at[0] : at[-1] + 1]
    return Period(table.clock[at[0]], table.clock[at[-1]], labels.count(), int(labels.sum()))


def _top_alerts(climbed: Climb, rung: str, settings: Settings) -> list[Alert]:
    """The last fold's highest scores, one per payer, so that one burst cannot fill the list."""
    table, fold = climbed.table, climbed.folds[-1]
    trained_until = table.clock[fold.at[fold.validation][-1]]
    featurizer, fitted = climbed.featurizer, climbed.latest[rung]
    if fitted.network:
        featurizer = Featurizer(featurizer.schedule, kind_of(settings.model))
    model = Model(featurizer, fitted.trees[0], table, trained_until, None, network=fitted.network)
    scores = climbed.fits[rung][0, climbed.fold == len(climbed.folds) - 1]
    ranked = fold.at[fold.test].gather(np.argsort(-scores, kind="stable"))
    payers = table.rows[table.entities[0]].gather(ranked)
    index, alerts = explain.index_cases(model), []
    for position in ranked.filter(payers.is_first_distinct() | payers.is_null()).head(
        settings.cases
    ):
        case, payment = explain.case_file(index, position), table.rows.row(position, named=True)
        if not table.mapping.id:  # its place in time order would mean nothing to the user
            case = replace(case, name=f"payment {payment['source_row'] + 1:,} of the table")
        alerts.append(Alert(case, payment["label"] == 1))
    return alerts
