"""The ladder: the same trees, given one more group of features at each rung."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import xgboost

from fraudlab.datasets import Table
from fraudlab.datasets.table import Moment
from fraudlab.errors import FraudlabError
from fraudlab.graphs import DynamicGraph, Schedule
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import LinkSettings, train_rgcn
from fraudlab.models.xgboost import Labelled, fit_xgboost, predict, sample_legitimate
from fraudlab.pipeline.featurizer import side_by_side


@dataclass(frozen=True)
class Split:
    """Forward in time: fit, a gap of one label delay, validate, another gap, test.

    `at` holds the table positions to compute features for; the slices point into it. Fitting and
    validation rows are all the fraud and a weighted sample of the rest. Test rows are all there.
    """

    table: Table
    at: pl.Series
    weights: np.ndarray
    fitting: slice
    validation: slice
    test: slice

    @property
    def labels(self) -> np.ndarray:
        return self.table.rows["label"].gather(self.at).to_numpy()

    @property
    def test_rows(self) -> pl.DataFrame:
        return self.table.rows[self.at[self.test]]

    def part(self, features: pl.DataFrame, rows: slice) -> Labelled:
        return features[rows], self.labels[rows], self.weights[rows]

    def fit(self, features: pl.DataFrame, seed: int = 0, device: str = "auto") -> xgboost.Booster:
        """Trees on the fitting rows, as many as do best on the validation rows."""
        parts = self.part(features, self.fitting), self.part(features, self.validation)
        return fit_xgboost(*parts, seed=seed, device=device)

    def test_scores(
        self, features: pl.DataFrame, seed: int = 0, device: str = "auto"
    ) -> np.ndarray:
        return predict(self.fit(features, seed, device), features[self.test])


def split_by_time(
    table: Table,
    fit_from: Moment,
    validate_from: Moment,
    test_from: Moment,
    legitimate_rows: int = 60_000,
    seed: int = 0,
) -> Split:
    """Keeps about `legitimate_rows` for fitting and validation together."""
    labels = table.rows["label"].cast(pl.Float32).to_numpy(writable=True)
    validation_start, test_start = table.rows_before(validate_from), table.rows_before(test_from)
    labels[: table.rows_before(fit_from)] = np.nan
    labels[table.labels_known_at(validate_from) : validation_start] = np.nan
    past = labels[: table.labels_known_at(test_from)]
    if not (np.any(past[:validation_start] == 1) and np.any(past[validation_start:] == 1)):
        raise FraudlabError("The fitting and validation periods must each hold some fraud.")
    sampled, weights = sample_legitimate(past, min(1, legitimate_rows / (past == 0).sum()), seed)
    tested = test_start + np.flatnonzero(~np.isnan(labels[test_start:]))
    boundary = int(np.searchsorted(sampled, validation_start))
    return Split(
        table,
        pl.Series(np.append(sampled, tested), dtype=pl.UInt32),
        np.append(weights, np.ones(len(tested), np.float32)),
        slice(0, boundary),
        slice(boundary, len(sampled)),
        slice(len(sampled), None),
    )


def rungs(groups: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Each group of features together with all the groups before it."""
    frames = list(groups.values())
    return {name: side_by_side(*frames[: step + 1]) for step, name in enumerate(groups)}


def shuffled_embeddings(
    table: Table,
    schedule: Schedule,
    at: pl.Series,
    settings: LinkSettings | None = None,
    seed: int = 0,
    device: str = "auto",
) -> pl.DataFrame:
    """The control: embedding features from a graph with the same degrees and random partners."""
    history = DynamicGraph.of(table)
    cuts = [cut for cut, _ in schedule.by_cut(table.clock.to_numpy())]
    shuffled = history.with_shuffled_edges(cuts, seed)
    initial = shuffled.before(schedule.first_cut)
    embedder = Embedder.freeze(train_rgcn(initial, settings, seed, device), initial)
    return embedder.features(history, schedule, at, edges_from=shuffled)
