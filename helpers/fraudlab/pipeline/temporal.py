"""The temporal network on a table: which rows it learns from, and its blend with XGBoost."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import xgboost

from fraudlab.datasets import Table
from fraudlab.evaluation import average_precision
from fraudlab.features.stand_ins import with_clean_start
from fraudlab.models.temporal.graph import TemporalGraph, plan_windows
from fraudlab.models.temporal.messages import Messages
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.models.temporal.training import Examples, TemporalSettings, train_temporal
from fraudlab.models.temporal.untrained import untrained_network
from fraudlab.models.xgboost import predict, shift_for_total
from fraudlab.pipeline.ladder import Split

# The network learns from the latest rows, and looks further back only for want of fraud.
USUAL_ROWS, MOST_ROWS, WANTED_FRAUDS = 600_000, 1_500_000, 200
SHARES = 0.5, 0.25, 0.75, 0.9  # the network's in the blend. A tie on validation takes the first
CALIBRATION_ROWS = 30_000


def first_row(table: Table, stop: int) -> int | None:
    """Where the rows begin that the network fits, if they end at `stop`. None with one label."""
    frauds = (table.rows["label"].head(stop) == 1).arg_true().tail(WANTED_FRAUDS)
    first = max(0, stop - MOST_ROWS, min([stop - USUAL_ROWS, *frauds.head(1)]))
    return first if {0, 1} <= set(table.rows["label"][first:stop].unique()) else None


def first_read(table: Table, network: TemporalNetwork, clock: float) -> int:
    """The first row whose message can move the score of a payment at `clock` or later."""
    return table.rows_before(clock - network.reach)


def messages_of(
    network: TemporalNetwork, table: Table, first: int, features: pl.DataFrame
) -> Messages:
    """`features` describe every row of `table` from `first` on, as far as they go."""
    rows = table.with_rows(table.rows.slice(first, len(features)))
    return Messages.of(network, TemporalGraph.of(rows, network.windows), features, first)


@dataclass(frozen=True)
class Trained:
    """A network, ready to blend, with the steps that it took on a `Split`."""

    network: TemporalNetwork
    steps: int
    validation_scores: np.ndarray  # of the blend
    test_log_odds: np.ndarray  # of the network alone


@dataclass(frozen=True)
class Span:
    """Rows of `table` from `first` on, none left out, with their row and history `features`.

    `windows` are those of the features. The rest says how a network is trained on them.
    """

    table: Table
    first: int
    features: pl.DataFrame
    windows: dict[str, float]
    settings: TemporalSettings
    seed: int
    device: str

    def labels(self, stop: int) -> np.ndarray:
        return self.table.rows["label"][self.first : stop].cast(pl.Float32).to_numpy()

    def validated(
        self, split: Split, trees: xgboost.Booster, start: TemporalNetwork | None = None
    ) -> Trained:
        """Trained on the split's fitting period, anew or from `start`, to blend with `trees`."""
        stop, at = split.at[split.fitting][-1] + 1, split.at[split.validation]
        labels, weights = split.labels[split.validation], split.weights[split.validation]
        network = start or self._untrained(stop)
        first = max(self.first, first_read(self.table, network, self.table.clock[at[0]]))
        dense = np.full((2, at[-1] + 1 - first), np.nan)
        dense[:, at - first] = labels, weights
        held_out = replace(self._examples(network, first, dense[0]), weights=dense[1])
        fitting = self._examples(network, self.first, self.labels(stop))
        network, steps = train_temporal(
            network, fitting, held_out, self.settings, self.seed, self.device
        )
        messages = messages_of(network, self.table, self.first, self.features)
        later = pl.concat([at, split.at[split.test]])
        log_odds = messages.log_odds(later, self.features[later - self.first])
        both = log_odds[: len(at)], predict(trees, self.features[at - self.first])
        network = max(
            (replace(network, share=share) for share in SHARES),
            key=lambda each: average_precision(labels, each.blend(*both), weights),
        )
        network = self._calibrated(replace(messages, network=network), trees, stop)
        return Trained(network, steps, network.blend(*both), log_odds[len(at) :])

    def refitted(
        self, trained: Trained | None, trees: xgboost.Booster, labels: np.ndarray, mature: int
    ) -> TemporalNetwork:
        """Trained a little longer on `labels`, which run on to the table's last row."""
        network = trained.network if trained else self._untrained(mature)
        steps = (trained.steps if trained else self.settings.most_steps) // 4
        settings = replace(self.settings, most_steps=steps)
        fitting = self._examples(network, self.first, labels)
        network, _ = train_temporal(network, fitting, None, settings, self.seed, self.device)
        messages = Messages.of(network, fitting.graph, self.features, self.first)
        return self._calibrated(messages, trees, mature)

    def _calibrated(self, messages: Messages, trees: xgboost.Booster, stop: int) -> TemporalNetwork:
        """The blend adds up to the frauds before `stop`. A mean of log-odds would fall short."""
        labels = self.labels(stop)
        frauds, others = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
        every = 1 + len(others) // CALIBRATION_ROWS
        at = np.union1d(frauds, others[::every])
        network, features = messages.network, self._for_fitting(self.first, stop)[at]
        log_odds = messages.log_odds(pl.Series(at + self.first), features)
        scores = network.blend(log_odds, predict(trees, features))
        shift = shift_for_total(scores, np.where(labels[at] == 1, 1, every), len(frauds))
        return replace(network, shift=network.shift + shift)

    def _untrained(self, stop: int) -> TemporalNetwork:
        windows = plan_windows(self._rows(self.first, stop), self.windows)
        features = self._for_fitting(self.first, stop)
        return untrained_network(
            features, self.labels(stop), self.table.mapping, windows, self.seed
        )

    def _rows(self, first: int, stop: int) -> Table:
        return self.table.with_rows(self.table.rows[first:stop])

    def _examples(self, network: TemporalNetwork, first: int, labels: np.ndarray) -> Examples:
        graph = TemporalGraph.of(self._rows(first, first + len(labels)), network.windows)
        return Examples(graph, self._for_fitting(first, first + len(labels)), labels)

    def _for_fitting(self, first: int, stop: int) -> pl.DataFrame:
        features = self.features[first - self.first : stop - self.first]
        return with_clean_start(features, self.table, pl.int_range(first, stop, eager=True))
