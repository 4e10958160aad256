"""The temporal network on a table: which rows it learns from, and its blend with XGBoost."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import xgboost
from scipy.optimize import brentq

from fraudlab.datasets import Table
from fraudlab.evaluation import average_precision
from fraudlab.models.temporal.graph import TemporalGraph, plan_windows
from fraudlab.models.temporal.messages import Messages
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.models.temporal.training import Examples, TemporalSettings, train_temporal
from fraudlab.models.temporal.untrained import untrained_network
from fraudlab.models.trees import predict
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


def rows_read(table: Table, reach: float, first: int, last: int) -> pl.Series:
    """The positions of all rows whose messages can move the scores of rows `first` to `last`."""
    start, stop = table.rows_before(table.clock[first] - reach), table.rows_seen_by(last)
    return pl.int_range(start, stop, dtype=pl.UInt32, eager=True)


def messages_of(
    network: TemporalNetwork, table: Table, first: int, features: pl.DataFrame
) -> Messages:
    """`features` describe every row of `table` from `first` on, as far as they go."""
    rows = table.with_rows(table.rows.slice(first, len(features)))
    return Messages.of(network, TemporalGraph.of(rows, network.windows), features, first)


@dataclass(frozen=True)
class Trained:
    """A network, ready to blend, with the steps that it took and its messages for a `Span`."""

    messages: Messages
    steps: int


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
        first = max(self.first, self.table.rows_before(self.table.clock[at[0]] - network.reach))
        dense = np.full((2, at[-1] + 1 - first), np.nan)
        dense[:, at - first] = labels, weights
        held_out = replace(self._examples(network, first, dense[0]), weights=dense[1])
        fitting = self._examples(network, self.first, self.labels(stop))
        network, steps = train_temporal(
            network, fitting, held_out, self.settings, self.seed, self.device
        )
        messages = messages_of(network, self.table, self.first, self.features)
        both = self._both_scores(messages, trees, at)
        network = max(
            (replace(network, share=share) for share in SHARES),
            key=lambda each: average_precision(labels, each.blend(*both), weights),
        )
        return Trained(self._calibrated(replace(messages, network=network), trees, stop), steps)

    def refitted(
        self, trained: Trained | None, trees: xgboost.Booster, labels: np.ndarray, mature: int
    ) -> TemporalNetwork:
        """Trained a little longer on `labels`, which run on to the table's last row."""
        network = trained.messages.network if trained else self._untrained(mature)
        steps = (trained.steps if trained else self.settings.most_steps) // 4
        settings = replace(self.settings, most_steps=steps)
        fitting = self._examples(network, self.first, labels)
        network, _ = train_temporal(network, fitting, None, settings, self.seed, self.device)
        messages = Messages.of(network, fitting.graph, fitting.features, self.first)
        return self._calibrated(messages, trees, mature).network

    def scores(self, messages: Messages, trees: xgboost.Booster, at: pl.Series) -> np.ndarray:
        return messages.network.blend(*self._both_scores(messages, trees, at))

    def _both_scores(
        self, messages: Messages, trees: xgboost.Booster, at: pl.Series
    ) -> tuple[np.ndarray, np.ndarray]:
        features = self.features[at - self.first]
        return messages.log_odds(at, features), predict(trees, features)

    def _calibrated(self, messages: Messages, trees: xgboost.Booster, stop: int) -> Messages:
        """The blend adds up to the frauds before `stop`. A mean of log-odds would fall short."""
        labels = self.labels(stop)
        frauds, others = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
        every = 1 + len(others) // CALIBRATION_ROWS
        at = np.union1d(frauds, others[::every])
        both = self._both_scores(messages, trees, pl.Series(at + self.first, dtype=pl.UInt32))
        weights = np.where(labels[at] == 1, 1, every)

        def excess(shift: float) -> float:
            return replace(messages.network, shift=shift).blend(*both) @ weights - len(frauds)

        return replace(messages, network=replace(messages.network, shift=brentq(excess, -99, 99)))

    def _untrained(self, stop: int) -> TemporalNetwork:
        windows = plan_windows(self._rows(self.first, stop), self.windows)
        features = self.features.head(stop - self.first)
        return untrained_network(
            features, self.labels(stop), self.table.mapping, windows, self.seed
        )

    def _rows(self, first: int, stop: int) -> Table:
        return self.table.with_rows(self.table.rows[first:stop])

    def _examples(self, network: TemporalNetwork, first: int, labels: np.ndarray) -> Examples:
        graph = TemporalGraph.of(self._rows(first, first + len(labels)), network.windows)
        return Examples(graph, self.features.slice(first - self.first, len(labels)), labels)
