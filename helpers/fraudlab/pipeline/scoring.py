"""From a model and a table to scores."""

import logging
from dataclasses import replace

import numpy as np
import polars as pl

from fraudlab.audit.continuity import breaks, gaps
from fraudlab.audit.labels import mature_rows
from fraudlab.audit.unreported import without_zeros_in
from fraudlab.datasets import Table
from fraudlab.datasets.labels import DATING
from fraudlab.errors import FraudlabError
from fraudlab.features.history import all_rows
from fraudlab.models.network import Reader
from fraudlab.models.xgboost import predict
from fraudlab.pipeline.model import Model
from fraudlab.pipeline.networks import first_read, reader_of
from fraudlab.pipeline.policy import Policy
from fraudlab.pipeline.repeats import Merged, merge

log = logging.getLogger(__name__)
ROWS_AT_ONCE = 3_000_000  # bounds the feature matrix at about 1.5 GB


def score(
    model: Model, table: Table, force: bool = False, policy: Policy | None = None
) -> pl.DataFrame:
    """One row per row of `table`, in input order: `id` if mapped, `score`, `in_training_period`,
    and with a `policy` the `expected_loss` and `decision`.

    The features continue from the model's history, which is left as it is. A table that does not
    follow on from that history is refused, unless `force` is set.
    """
    return score_merged(model, with_history(model, table, force), policy)


def on_cluster(model: Model, scheduler: str | None) -> Model:
    """The same model, whose row and history features that Dask cluster computes."""
    return replace(model, featurizer=replace(model.featurizer, scheduler=scheduler))


def updated(
    model: Model, table: Table, force: bool = False, withdraw_frauds: bool = False
) -> Model:
    """The model with `table`'s payments and labels added to its history. Nothing is refitted."""
    check_updatable(model)
    return replace(model, history=with_history(model, table, force, withdraw_frauds).table)


def check_updatable(model: Model) -> None:
    if model.history.mapping.id is None:
        raise FraudlabError(
            "Updating needs an id to recognise repeated payments by: train with a mapping that "
            'has a line like id = "TRANSACTION_ID".'
        )


def with_history(
    model: Model, table: Table, force: bool = False, withdraw_frauds: bool = False
) -> Merged:
    """The model's history and the table, with its repairs and under its label delay."""
    history = model.history
    trained, given = (each.rows.drop(list(DATING), strict=False) for each in (history, table))
    if given.schema != trained.schema:
        raise FraudlabError(
            f"The model was trained on the columns {trained.columns}, but the table "
            f"has {given.columns}: read it with the model's mapping."
        )
    if not len(table):
        raise FraudlabError("The table has no rows to score.")
    table = model.repairs.without_placeholders(history.with_rows(table.rows))
    merged = merge(history, table, withdraw_frauds)
    if force or not len(merged.new):
        return merged
    day = model.featurizer.schedule.day
    if cause := next(breaks(history, merged.new, day, model.trained_until), None):
        raise FraudlabError(
            f"The table does not continue the model's history. {cause}. If the table is right as "
            "it is, add --force (in Python, force=True)."
        )
    for gap in gaps(history, merged.new, day, day):
        log.warning("These scores lack the recent past, and may be far off. %s.", gap)
    return merged


def trusted(model: Model, table: Table) -> Table:
    """The history, or a table that holds it, as features read it: without unreported 0s."""
    # A label that no score may read yet is no evidence either.
    at_hand = max(len(model.history), mature_rows(table))
    lulls = model.repairs.unreported(table.part(0, at_hand))
    for lull in lulls:
        if model.repairs.reporting and lull.last > model.trained_until:
            log.warning("%s", model.repairs.reporting.finding(lull, table).message)
    return without_zeros_in(lulls, table)


def pieces(at: pl.Series) -> list[pl.Series]:
    """Sorted positions, in runs that each lie within `ROWS_AT_ONCE` rows."""
    numbered = at.to_frame("at").with_columns(piece=(at - at[0]) // ROWS_AT_ONCE)
    return [piece["at"] for piece in numbered.partition_by("piece", maintain_order=True)]


def features_and_reader(
    model: Model, table: Table, at: pl.Series
) -> tuple[pl.DataFrame, Reader | None]:
    """The features of the rows `at` and, for a model with a network, what that reads."""
    past = table.part(0, table.rows_seen_by(at[-1]))
    if not model.network:
        return model.featurizer.matrix(past, at), None
    first = first_read(past, model.network, past.clock[at[0]])
    features = model.featurizer.matrix(past, all_rows(past, None)[first:])
    return features[at - first], reader_of(model.network, past, first, features)


def scores_at(model: Model, table: Table, at: pl.Series) -> np.ndarray:
    features, reader = features_and_reader(model, table, at)
    scores = predict(model.trees, features)
    if model.network and reader:
        return model.network.blend(reader.log_odds(at, features), scores)
    return scores


def scores_in(model: Model, table: Table, at: pl.Series) -> np.ndarray:
    """`scores_at`, for any number of rows."""
    return np.concatenate([scores_at(model, table, piece) for piece in pieces(at)])


def score_merged(model: Model, merged: Merged, policy: Policy | None = None) -> pl.DataFrame:
    return score_trusted(model, trusted(model, merged.table), merged, policy)


def score_trusted(
    model: Model, table: Table, merged: Merged, policy: Policy | None
) -> pl.DataFrame:
    """`table` is the merged one, from `trusted`."""
    if policy:
        policy.check(table)
    position, wanted = merged.position, merged.position.unique().sort()
    for name in model.featurizer.stand_ins:
        if empty := merged.new.rows[name].null_count():
            log.warning(
                "'%s' is empty in %s new rows, which get its usual values.", name, f"{empty:,}"
            )
    scores = scores_in(model, table, wanted)
    ids = {"id": table.rows["id"].gather(wanted)} if "id" in table.rows else {}
    seen = table.clock.gather(wanted) <= model.trained_until
    rows = pl.DataFrame(ids | {"score": scores, "in_training_period": seen})
    rows = rows.hstack(policy.decisions(table, wanted, scores)) if policy else rows
    return rows[wanted.search_sorted(position)]
