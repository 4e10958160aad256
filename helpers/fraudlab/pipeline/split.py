"""Which rows train a model, which validate it and which test it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import xgboost

from fraudlab.datasets import Table
from fraudlab.datasets.table import Moment
from fraudlab.errors import FraudlabError
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.models.xgboost import Labelled, fit_xgboost, predict


@dataclass(frozen=True)
class Split:
    """A training set, a validation set and a test set, of payments or of any other labelled `rows`.

    `at` holds their positions, and the slices point into it. A set may be all its fraud and a
    sample of the rest, which `weights` undo.
    """

    rows: pl.DataFrame
    at: pl.Series
    weights: np.ndarray
    training: slice
    validation: slice
    test: slice

    @property
    def labels(self) -> np.ndarray:
        return self.rows["label"].gather(self.at).to_numpy()

    @property
    def test_rows(self) -> pl.DataFrame:
        return self.rows[self.at[self.test]]

    def as_known(self, table: Table) -> Split:
        """For a split of `table` in time: a set's labels as they stood when the next set began."""
        if not table.has_label_times:
            return self
        label, weights = self.rows["label"].clone(), self.weights.copy()
        for rows, later in (self.training, self.validation), (self.validation, self.test):
            for start in self.at[later].head(1):
                known = table.as_of(table.clock[start]).rows["label"].gather(self.at[rows])
                label.scatter(self.at[rows], known.fill_null(0))
                weights[rows] *= known.is_not_null().to_numpy()
        return replace(self, rows=self.rows.with_columns(label), weights=weights)

    def part(self, features: pl.DataFrame, rows: slice) -> Labelled:
        return features[rows], self.labels[rows], self.weights[rows]

    def fit(
        self, features: pl.DataFrame, seed: int = 0, device: str = "auto", **changes: Any
    ) -> xgboost.Booster:
        """XGBoost, with as many trees as do best on the validation set."""
        parts = self.part(features, self.training), self.part(features, self.validation)
        return fit_xgboost(*parts, seed=seed, device=device, **changes)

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
    tested_rows: float = np.inf,
) -> Split:
    """Fit, a gap of one label delay, validate, another gap, test.

    Keeps about `legitimate_rows` for training and validation together, and if it is given, about
    `tested_rows` for the test.
    """
    labels = table.rows["label"].cast(pl.Float32).to_numpy(writable=True)
    validation_start, test_start = table.rows_before(validate_from), table.rows_before(test_from)
    labels[: table.rows_before(fit_from)] = np.nan
    labels[table.labels_known_at(validate_from) : validation_start] = np.nan
    past = labels[: table.labels_known_at(test_from)]
    if not (np.any(past[:validation_start] == 1) and np.any(past[validation_start:] == 1)):
        raise FraudlabError(
            "The training and validation periods must each hold some fraud, before the label delay "
            f"({table.mapping.delay_in_words}) that ends each: make them longer."
        )
    sampled, weights = sample_legitimate(past, min(1, legitimate_rows / (past == 0).sum()), seed)
    later = labels[test_start:]
    tested, stand_for = sample_legitimate(
        later, min(1, tested_rows / max(1, (later == 0).sum())), seed
    )
    boundary = int(np.searchsorted(sampled, validation_start))
    return Split(
        table.rows,
        pl.Series(np.append(sampled, test_start + tested), dtype=pl.UInt32),
        np.append(weights, stand_for),
        slice(0, boundary),
        slice(boundary, len(sampled)),
        slice(len(sampled), None),
    ).as_known(table)


def split_at_random(rows: pl.DataFrame, training: float, validation: float, seed: int = 0) -> Split:
    """Deal out these shares of the labelled rows. On payments, this trains on the future."""
    labelled = rows["label"].is_not_null().arg_true().to_numpy()
    labelled = labelled[np.random.default_rng(seed).permutation(len(labelled)).argsort()]
    ends = (np.cumsum([training, validation]) * len(labelled)).round().astype(int)
    return split_of(rows, *np.split(labelled, ends))


def split_of(
    rows: pl.DataFrame, training: np.ndarray, validation: np.ndarray, test: np.ndarray
) -> Split:
    """From the positions of each set, such as those that come with a public data set."""
    at = pl.Series(np.concatenate([np.sort(each) for each in (training, validation, test)]))
    a, b = len(training), len(training) + len(validation)
    return Split(
        rows, at.cast(pl.UInt32), np.ones(len(at)), slice(0, a), slice(a, b), slice(b, None)
    )
