"""The rows that `train` fits: which they are, what their labels say, and what they stand for."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import xgboost

from fraudlab.audit.labels import mature_rows
from fraudlab.datasets import Table
from fraudlab.datasets.labels import TIME, with_dating
from fraudlab.errors import FraudlabError
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.graphs import plan_schedule
from fraudlab.models.xgboost import predict, shift_to_total
from fraudlab.pipeline.featurizer import FEATURE_SETS, Featurizer, feature_sets
from fraudlab.pipeline.networks import MOST_ROWS, WANTED_FRAUDS, Span, first_row
from fraudlab.pipeline.settings import Settings, kind_of
from fraudlab.pipeline.split import Split

VALIDATION_SHARE = 0.2
FEWEST_FRAUDS = 10  # on each side of the validation split
SPARE_ROWS = 200_000
MOST_VALIDATED = 500_000  # rows of the table, unless they hold under `WANTED_FRAUDS`


@dataclass(frozen=True)
class Spare:
    """Legitimate rows that the sample left out. Each stands for `weight` of those."""

    at: pl.Series
    features: pl.DataFrame
    weight: float


@dataclass(frozen=True)
class TrainingSet:
    """Every fraud and a weighted sample of the rest. `at` are their positions in `table`.

    `features` has a matrix for each feature set. From `mature` on, rows are younger than the
    label delay, and a 0 says only that no fraud is reported. `split` validates on earlier rows.
    `span` is there if a network is to be trained.
    """

    table: Table
    featurizer: Featurizer
    at: pl.Series
    features: dict[str, pl.DataFrame]
    labels: np.ndarray
    weights: np.ndarray
    mature: int
    split: Split | None
    spare: Spare
    span: Span | None

    @property
    def every_feature(self) -> pl.DataFrame:
        return list(self.features.values())[-1]

    @property
    def _cleared(self) -> np.ndarray:
        """A 0 with a time of its own is a verdict, however young its row."""
        rows = with_dating(self.table.rows)
        return (rows["label"].eq_missing(0) & rows[TIME].is_not_null()).to_numpy()

    def with_expected_labels(self, trees: xgboost.Booster) -> np.ndarray:
        """`trees` have seen only mature rows."""
        young = slice(self.mature, None)
        chance = predict(trees, self.every_feature[young])
        expected = expected_labels(self.labels[young], chance, self.weights[young])
        return np.append(self.labels[: self.mature], expected * ~self._cleared[self.at[young]])

    def span_labels(self, span: Span, trees: xgboost.Booster | None) -> np.ndarray:
        """The same for every row of `span`. With no `trees`, it has no young label to use."""
        first_young = mature_rows(self.table)
        young = np.full(len(self.table) - first_young, np.nan)
        if trees:
            reported = self.table.rows["label"][first_young:].eq_missing(1).to_numpy()
            chance = predict(trees, span.features[first_young - span.first :])
            young = expected_labels(reported, chance, np.ones(len(chance)))
            young *= ~self._cleared[first_young:]
        return np.append(span.labels(first_young), young)

    def calibrate(self, trees: xgboost.Booster, stop: int) -> None:
        """Make the scores add up to the frauds, over the period of the first `stop` rows.

        The weights do that for the sample. But trees learn to clear the very rows that they saw,
        and score the legitimate rows that were left out higher.
        """
        spare = self.spare.features.filter(self.spare.at < self.at[stop - 1])
        if len(spare):
            scores = np.append(predict(trees, self.every_feature[:stop]), predict(trees, spare))
            weights = np.append(np.ones(stop), np.full(len(spare), self.spare.weight))
            shift_to_total(trees, scores, weights, self.labels[:stop].sum())


def training_set(table: Table, settings: Settings) -> TrainingSet:
    """Describe a prepared table's labelled rows, for `settings.model` and all simpler kinds."""
    schedule = settings.schedule or plan_schedule(table, settings.initial_share)
    labels, first_young = (
        table.rows["label"].cast(pl.Float32).to_numpy(writable=True),
        mature_rows(table),
    )
    young = labels[first_young:]
    young[:] = young == 1 if (young == 1).any() else np.nan
    frauds, legitimate = (labels == 1).sum(), (labels == 0).sum()
    keep = settings.legitimate_share or min(1, np.clip(30 * frauds, 2e5, 2e6) / legitimate)
    positions, weights = sample_legitimate(labels, keep, settings.seed)
    left_out = labels[:first_young] == 0
    left_out[positions[positions < first_young]] = False
    every = 1 + int(left_out.sum()) // SPARE_ROWS
    at, spare_at = (
        pl.Series(each, dtype=pl.UInt32) for each in (positions, np.flatnonzero(left_out)[::every])
    )
    labels, mature = labels[positions], at.search_sorted(first_young, "left")
    split = _validation_split(table, at[:mature], labels, weights)

    if settings.model == "auto" and not split:
        settings = replace(settings, model="history")
    featurizer, both = (
        Featurizer.for_model(table, schedule, settings),
        pl.concat([at, spare_at]).sort(),
    )
    spanned = _rows_for_network(table, split, kind_of(settings.model))
    groups, every_row = featurizer.training_groups(table, both, spanned)
    span = Span(table, spanned.start, every_row, schedule.windows, settings) if spanned else None
    features, spare_features = (
        feature_sets({name: group[both.search_sorted(rows)] for name, group in groups.items()})
        for rows in (at, spare_at)
    )
    spare = Spare(spare_at, list(spare_features.values())[-1], every)
    return TrainingSet(table, featurizer, at, features, labels, weights, mature, split, spare, span)


def _rows_for_network(table: Table, split: Split | None, model: str) -> range:
    if model in FEATURE_SETS:
        return range(0)
    stop = split.at[split.training][-1] + 1 if split else mature_rows(table)
    first = first_row(table, stop)
    if first is None and model != "auto":
        raise FraudlabError(
            f"A network learns from at most {MOST_ROWS:,} recent rows with mature "
            "labels, and these hold no fraud, or nothing else: use --model history."
        )
    return range(0) if first is None else range(first, len(table))


def expected_labels(reported: np.ndarray, chance: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For young rows: 1 where fraud is `reported`, and elsewhere the chance that it yet will be.

    Fitted alone, young frauds would teach the trees that the latest days are all fraud. `chance`
    is from trees that saw only mature rows; this is Bayes' rule, given the share reported so far.
    """
    share = min(1, reported.sum() / (chance @ weights))
    unreported = chance * (1 - share)
    return np.where(reported == 1, 1, unreported / np.maximum(unreported + 1 - chance, 1e-9))


def _validation_split(
    table: Table, at: pl.Series, labels: np.ndarray, weights: np.ndarray
) -> Split | None:
    """The latest of `at`, after a gap of one label delay. None if either side lacks a label."""
    if at.is_empty():
        return None
    frauds = at.filter(labels[: len(at)] == 1).tail(WANTED_FRAUDS)
    recent = min([at[-1] - MOST_VALIDATED, *frauds.head(1)])
    begins = table.clock[max(at[int(len(at) * (1 - VALIDATION_SHARE))], recent)]
    early = slice(at.search_sorted(table.labels_known_at(begins), "left"))
    late = slice(at.search_sorted(table.rows_before(begins), "left"), len(at))
    if min(labels[early].sum(), labels[late].sum()) < FEWEST_FRAUDS:
        return None
    return Split(table.rows, at, weights, early, late, test=slice(0)).as_known(table)
