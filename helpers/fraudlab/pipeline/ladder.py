"""The ladder: models of growing complexity on one split, all with the same inputs and effort."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl
import xgboost

from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import Estimate, compare
from fraudlab.graphs import DynamicGraph, Schedule, plan_schedule
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import LinkSettings, train_rgcn
from fraudlab.models.network import Network
from fraudlab.models.xgboost import Labelled, fit_xgboost_by_seed, predict
from fraudlab.pipeline.featurizer import FEATURE_SETS, Featurizer, feature_sets
from fraudlab.pipeline.networks import Span, first_row
from fraudlab.pipeline.settings import NETWORK_NAMES, Choice, Settings, kind_of
from fraudlab.pipeline.split import Split


@dataclass(frozen=True)
class Fitted:
    """One model of a ladder. `scores` are [XGBoost fits, rows of the validation and test sets].

    A `network` is blended with each fit, and `log_odds` are its own for the same rows.
    """

    split: Split
    trees: list[xgboost.Booster]
    scores: np.ndarray
    network: Network | None = None
    log_odds: np.ndarray = field(default_factory=partial(np.empty, 0))
    steps: int = 0

    @property
    def validation(self) -> np.ndarray:
        """The first fit's scores."""
        return self.scores[0, : self._validated]

    @property
    def tests(self) -> np.ndarray:
        return self.scores[:, self._validated :]

    @property
    def test(self) -> np.ndarray:
        return self.tests.mean(0)

    @property
    def network_alone(self) -> np.ndarray:
        """Its log-odds on the test set."""
        return self.log_odds[self._validated :]

    @property
    def _validated(self) -> int:
        return len(self.split.at[self.split.validation])


@dataclass(frozen=True)
class Ladder:
    """`features` has each feature set for the rows `split.at`, and `span` what networks read.

    `fit_xgboost` takes a training and a validation set, and gives one fit or several.
    """

    table: Table
    split: Split
    features: dict[str, pl.DataFrame]
    span: Span | None
    fit_xgboost: Callable[[Labelled, Labelled], list[xgboost.Booster]]
    _fitted: dict[str, Fitted] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, table: Table, split: Split, settings: Settings | None = None) -> Ladder:
        """For any network, and for feature sets up to that of `settings.model`."""
        settings, first = settings or Settings(model="history"), 0
        schedule = settings.schedule or plan_schedule(table, settings.initial_share)
        if split.at.is_sorted():
            first = first_row(table, split.at[split.training][-1] + 1) or 0
        else:  # or a test label would be an input of the training set
            hidden = table.rows["label"].clone().scatter(split.at[split.test], None)
            table = table.with_rows(table.rows.with_columns(hidden))
        featurizer, at = Featurizer.for_model(table, schedule, settings), split.at.sort()
        groups, every_row = featurizer.training_groups(table, at, range(first, at[-1] + 1))
        groups = {name: group[at.search_sorted(split.at)] for name, group in groups.items()}
        span = Span(table, first, every_row, schedule.windows, settings)
        fit = partial(
            fit_xgboost_by_seed, rounds=None, seeds=[settings.seed], device=settings.device
        )
        return cls(table, split, feature_sets(groups), span, fit)

    def fit(self, model: Choice | pl.DataFrame, start: Network | None = None) -> Fitted:
        """A kind of model, a feature set, a PyG module, or XGBoost on a matrix for `split.at`.

        A network goes on from `start`, if that is given.
        """
        split = self.split
        if isinstance(model, pl.DataFrame):
            fits = self.fit_xgboost(
                split.part(model, split.training), split.part(model, split.validation)
            )
            later = model[split.validation.start :]
            return Fitted(split, fits, np.stack([predict(each, later) for each in fits]))
        if isinstance(model, str) and (name := FEATURE_SETS.get(model, model)) in self.features:
            if name not in self._fitted:
                self._fitted[name] = self.fit(self.features[name])
            return self._fitted[name]
        if not self.span or kind_of(model) not in NETWORK_NAMES:
            raise FraudlabError(f"This ladder lacks the inputs of {model}: name it in `Settings`.")
        fits = self.fit("history").trees
        network, log_odds, steps = self.span.validated(split, fits[0], start or model)
        later = self.span.features[split.at[split.validation.start :] - self.span.first]
        blends = [network.blend(log_odds, predict(each, later)) for each in fits]
        return Fitted(split, fits, np.stack(blends), network, log_odds, steps)

    def compare(
        self, scores: Mapping[str, np.ndarray], against: str | None = None, part: str = "test"
    ) -> dict[str, Estimate]:
        """Average precision, or the gain over `against`, with intervals that resample payers."""
        split, rows = self.split, getattr(self.split, part)
        payers = split.rows[self.table.entities[0]].gather(split.at[rows])
        return compare(split.labels[rows], scores, payers, against, split.weights[rows])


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
    snapshots = [snapshot for snapshot, _ in schedule.by_snapshot(table.clock.to_numpy())]
    shuffled = history.with_shuffled_edges(snapshots, seed)
    initial = shuffled.before(schedule.first_snapshot)
    embedder = Embedder.freeze(train_rgcn(initial, settings, seed, device), initial)
    return embedder.features(history, schedule, at, edges_from=shuffled)
