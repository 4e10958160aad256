"""From a table to a model."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import xgboost

from fraudlab.audit.labels import mature_rows
from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.features.stand_ins import usual_values
from fraudlab.hardware import explain_out_of_memory, pick_device
from fraudlab.models.xgboost import Labelled, fit_xgboost
from fraudlab.pipeline.featurizer import FEATURE_SETS, Featurizer
from fraudlab.pipeline.ladder import Fitted, Ladder
from fraudlab.pipeline.model import Candidate, Model, Validation
from fraudlab.pipeline.preparation import Prepared, prepare
from fraudlab.pipeline.repeats import check_ids
from fraudlab.pipeline.settings import AUTO, Choice, Settings, kind_of
from fraudlab.pipeline.training_set import TrainingSet, training_set

log = logging.getLogger(__name__)
Fitter = Callable[..., xgboost.Booster]  # `fit_xgboost`, or the same on a cluster


def train(table: Table, settings: Settings | None = None) -> Model:
    """Audit and repair the table, choose a model on its latest rows, and then fit all of them."""
    settings = settings or Settings()
    pick_device(settings.device)  # a missing GPU should not cost the wait for features
    prepared = fit_to_train_on(table)
    fit = _fitter(settings.scheduler)
    delay = table.mapping.delay_in_words
    log.info("Read %s rows, with a label delay of %s", f"{len(table):,}", delay)
    for finding in prepared.findings:
        log.log(logging.INFO if finding.severity == "note" else logging.WARNING, finding.message)
    if settings.model == "auto" and any(f.severity == "blocker" for f in prepared.findings):
        log.warning("That is too little fraud to choose a model by, so history is kept.")
        settings = replace(settings, model="history")

    rows = training_set(prepared.table, settings)
    fit = partial(fit, seed=settings.seed, device=settings.device)
    with explain_out_of_memory("lower --legitimate-share"):
        kind, validated, validation = _choose(rows, settings.model, fit)
        features, labels = rows.features[FEATURE_SETS.get(kind, "history")], rows.labels
        log.info("Fitting XGBoost to %s rows of %d features", f"{len(features):,}", features.width)
        seen_mature = validated.trees[0] if validated else None
        rounds = seen_mature.num_boosted_rounds() if seen_mature else None
        if has_young := rows.mature < len(labels):
            mature = features[: rows.mature], labels[: rows.mature], rows.weights[: rows.mature]
            seen_mature = seen_mature or fit(mature)
            labels = rows.with_expected_labels(seen_mature)
        trees = fit((features, labels, rows.weights), rounds=rounds)
        rows.calibrate(trees, rows.mature)
        network = None
        if (span := rows.span) and kind not in FEATURE_SETS:
            stop = mature_rows(rows.table)
            if validated and validated.network:
                network, steps = validated.network, validated.steps
            else:
                network = span.untrained(settings.model, span.labels(stop))
                steps = settings.training.most_steps
            labels = rows.span_labels(span, seen_mature if has_young else None)
            network = span.refitted(network, steps, trees, labels, stop)
    featurizer = rows.featurizer
    featurizer = featurizer if kind == "embeddings" else Featurizer(featurizer.schedule, kind)
    stand_ins = usual_values(features, rows.table, rows.at)
    featurizer = replace(featurizer, stand_ins=stand_ins, scheduler=None)
    history = prepared.history
    return Model(
        featurizer, trees, history, history.clock[-1], validation, prepared.repairs, network
    )


def fit_to_train_on(table: Table) -> Prepared:
    """Prepare the table, and refuse it for any blocker but too little fraud."""
    check_labels(table)
    prepared = prepare(table)
    check_ids(prepared.history)
    for finding in prepared.findings:
        if finding.severity == "blocker" and finding.kind != "too_little_fraud":
            raise FraudlabError(finding.message)
    mature = prepared.table.rows.head(mature_rows(prepared.table))
    if not (mature["label"] == 0).any():
        raise FraudlabError(
            f"The table has no legitimate row in '{table.mapping.label}' that is older than the "
            f"label delay ({table.mapping.delay_in_words}), and a younger 0 may be fraud that is "
            "yet to be reported: export a longer period, or check label_delay."
        )
    return prepared


def _fitter(scheduler: str | None) -> Fitter:
    if scheduler is None:
        return fit_xgboost
    from fraudlab.models import dask  # Dask takes a second to import

    log.info("The cluster has %d workers", dask.check_scheduler(scheduler))
    return partial(dask.fit_xgboost_on_dask, scheduler)


def _choose(
    rows: TrainingSet, model: Choice, fit: Fitter
) -> tuple[str, Fitted | None, Validation | None]:
    """The kind of model to keep, and its parts as validated. Any kind stands beside history."""
    if (split := rows.split) is None:
        return rows.featurizer.kind, None, None

    def calibrated(training: Labelled, validation: Labelled) -> list[xgboost.Booster]:
        trees = fit(training, validation)
        rows.calibrate(trees, split.training.stop)
        return [trees]

    mature = {name: each[: rows.mature] for name, each in rows.features.items()}
    ladder = Ladder(rows.table, split, mature, rows.span, calibrated)
    measure = partial(ladder.compare, part="validation")
    models: Sequence[Choice] = ["history", model]
    if model == "auto":
        models = AUTO if rows.span else list(FEATURE_SETS)
    kept, fitted, candidates = "history", {}, {}
    for kind, each in {kind_of(each): each for each in models}.items():
        log.info("Validating %s on the latest rows", kind)
        fitted[kind] = ladder.fit(each)
        scores = {name: fitted[name].validation for name in (kept, kind)}
        candidates[kind] = Candidate(measure({kind: scores[kind]})[kind])
        if kind != kept:
            gain = measure(scores, against=kept)[kind]
            candidates[kind] = replace(candidates[kind], against=kept, gain=gain)
            if model != "auto" or gain.value > gain.standard_error:
                kept = kind
    labels, weights = rows.labels[split.validation], rows.weights[split.validation]
    expected = float(fitted[kept].validation @ weights)
    return kept, fitted[kept], Validation(int(labels.sum()), candidates, expected)


def check_labels(table: Table) -> None:
    labels, column = table.rows["label"], table.mapping.label
    if labels.is_null().all():
        raise FraudlabError(
            f"The table has no labels to learn from: column '{column}' is missing or empty."
        )
    for value, name in ((1, "fraud"), (0, "legitimate row")):
        if not (labels == value).any():
            raise FraudlabError(
                f"The table has no {name} in column '{column}', and training needs both "
                "fraud and legitimate rows."
            )
