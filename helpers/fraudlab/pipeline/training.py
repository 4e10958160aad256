"""From a table to a model."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import xgboost

from fraudlab.audit.labels import mature_rows
from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import compare
from fraudlab.features.stand_ins import usual_values
from fraudlab.hardware import explain_out_of_memory, pick_device
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline.featurizer import KINDS, Featurizer
from fraudlab.pipeline.model import Candidate, Model, Validation
from fraudlab.pipeline.preparation import Prepared, prepare
from fraudlab.pipeline.repeats import check_ids
from fraudlab.pipeline.temporal import Trained
from fraudlab.pipeline.training_set import Settings, TrainingSet, training_set

log = logging.getLogger(__name__)
Fitter = Callable[..., xgboost.Booster]  # `fit_xgboost`, or the same on a cluster


def train(table: Table, settings: Settings | None = None) -> Model:
    """Audit and repair the table, choose a model on its latest rows, and then fit all of them."""
    settings = settings or Settings()
    pick_device(settings.device)  # a missing GPU should not cost the wait for features
    prepared = _fit_to_train_on(table)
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
        kind, validated, network, validation = _choose(rows, settings.model == "auto", fit)
        features = rows.features[kind]
        log.info("Fitting XGBoost to %s rows of %d features", f"{len(features):,}", features.width)
        labels, seen_mature = rows.labels, None
        if rows.mature < len(labels):
            seen_mature = validated or fit(rows.part(kind, rows.mature))
            labels = rows.with_expected_labels(kind, seen_mature)
        rounds = validated.num_boosted_rounds() if validated else None
        trees = fit((features, labels, rows.weights), rounds=rounds)
        rows.calibrate(trees, kind, rows.mature)
        temporal = None
        if rows.span and kind == "temporal":
            labels = rows.span_labels(rows.span, seen_mature)
            temporal = rows.span.refitted(network, trees, labels, mature_rows(rows.table))
    featurizer = rows.featurizer
    featurizer = featurizer if kind == "embeddings" else Featurizer(featurizer.schedule, kind)
    featurizer = replace(featurizer, stand_ins=usual_values(features, rows.table, rows.at))
    history = prepared.history
    return Model(
        featurizer, trees, history, history.clock[-1], validation, prepared.repairs, temporal
    )


def _fit_to_train_on(table: Table) -> Prepared:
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
    rows: TrainingSet, auto: bool, fit: Fitter
) -> tuple[str, xgboost.Booster | None, Trained | None, Validation | None]:
    """The kind of model to keep, and its parts as validated. Any kind stands beside history."""
    split, asked = rows.split, rows.featurizer.kind
    if split is None:
        return asked, None, None, None
    late = split.validation
    labels, weights = rows.labels[late], rows.weights[late]
    payers = rows.table.rows[rows.table.entities[0]].gather(rows.at[late])
    measure = partial(compare, labels, groups=payers, weights=weights)
    kept, network, scores, candidates = "history", None, {}, {}
    trees: dict[str, xgboost.Booster] = {}
    for kind in KINDS if auto else dict.fromkeys([kept, asked]):
        log.info("Validating %s on the latest rows", kind)
        if kind != "temporal":
            features = rows.features[kind]
            trees[kind] = fit(split.part(features, split.fitting), split.part(features, late))
            rows.calibrate(trees[kind], kind, split.fitting.stop)
            scores[kind] = predict(trees[kind], features[late])
        elif rows.span:
            trees[kind] = trees["history"]
            network = rows.span.validated(split, trees[kind])
            scores[kind] = network.validation_scores
        else:
            continue
        candidates[kind] = Candidate(measure({kind: scores[kind]})[kind])
        if kind != kept:
            gain = measure({name: scores[name] for name in (kept, kind)}, against=kept)[kind]
            candidates[kind] = replace(candidates[kind], against=kept, gain=gain)
            if not auto or gain.value > gain.standard_error:
                kept = kind
    expected = float(scores[kept] @ weights)
    return kept, trees[kept], network, Validation(int(labels.sum()), candidates, expected)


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
