"""A supervised network on a table: which rows it learns from, and its blend with XGBoost."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import xgboost

from fraudlab.datasets import Table
from fraudlab.evaluation import average_precision
from fraudlab.features.stand_ins import with_clean_start
from fraudlab.features.temporal_graph import TemporalGraph, plan_windows
from fraudlab.models.network import Network, Reader
from fraudlab.models.temporal.untrained import untrained_temporal
from fraudlab.models.training import Examples, TrainingSettings, fit_network
from fraudlab.models.xgboost import predict, shift_for_total
from fraudlab.pipeline.settings import Choice, Settings
from fraudlab.pipeline.split import Split

# The network learns from the latest rows, and looks further back only for want of fraud.
USUAL_ROWS, MOST_ROWS, WANTED_FRAUDS = 600_000, 1_500_000, 200
SHARES = 0.5, 0.25, 0.75, 0.9  # the network's in the blend. A tie on validation takes the first
CALIBRATION_ROWS = 30_000


def first_row(table: Table, stop: int) -> int | None:
    """Where the rows begin that the network fits, if they end at `stop`. None with one label."""
    frauds = (table.rows["label"].head(stop) == 1).arg_true().tail(WANTED_FRAUDS)
    first = max(0, stop - MOST_ROWS, min([stop - USUAL_ROWS, *frauds.head(1)]))
    return first if {0, 1} <= set(table.rows["label"][first:stop].unique()) else None


def first_read(table: Table, network: Network, clock: float) -> int:
    """The first row that can move the score of a payment at `clock` or later."""
    return table.rows_before(clock - network.reach)


def reader_of(network: Network, table: Table, first: int, features: pl.DataFrame) -> Reader:
    """`features` describe every row of `table` from `first` on, as far as they go."""
    rows = table.part(first, first + len(features))
    return network.read(TemporalGraph.of(rows, network.windows), features, first)


@dataclass(frozen=True)
class Span:
    """Rows of `table` from `first` on, none left out, with their row and history `features`.

    `windows` are those of the features. `settings` say how a network is trained on them.
    """

    table: Table
    first: int
    features: pl.DataFrame
    windows: dict[str, float]
    settings: Settings

    def labels(self, stop: int) -> np.ndarray:
        return self.table.rows["label"][self.first : stop].cast(pl.Float32).to_numpy(writable=True)

    def validated(
        self, split: Split, trees: xgboost.Booster, model: Choice | Network
    ) -> tuple[Network, np.ndarray, int]:
        """Trained to blend with `trees`; its log-odds after the training set; and its steps."""
        at, later = split.at[split.validation], split.at[split.validation.start :]
        then = self.table.as_of(self.table.clock[at[0]]) if split.at.is_sorted() else self.table
        known = replace(self, table=then).labels(split.at[split.training][-1] + 1)
        known[later.filter(later < self.first + len(known)) - self.first] = np.nan  # if at random
        network = model if isinstance(model, Network) else self.untrained(model, known)
        labels, weights = split.labels[split.validation], split.weights[split.validation]
        first = max(self.first, first_read(self.table, network, self.table.clock[at[0]]))
        dense = np.full((2, at[-1] + 1 - first), np.nan)
        dense[:, at - first] = labels, weights
        held_out = replace(self._examples(network, first, dense[0]), weights=dense[1])
        examples = self._examples(network, self.first, known)
        network, steps = self._fit(network, examples, held_out, self.settings.training)
        reader = reader_of(network, self.table, self.first, self.features)
        log_odds = reader.log_odds(later, self.features[later - self.first])
        both = log_odds[: len(at)], predict(trees, self.features[at - self.first])
        network = max(
            (replace(network, share=share) for share in SHARES),
            key=lambda each: average_precision(labels, each.blend(*both), weights),
        )
        return self._calibrated(network, reader, trees, examples, known), log_odds, steps

    def refitted(
        self, network: Network, steps: int, trees: xgboost.Booster, labels: np.ndarray, mature: int
    ) -> Network:
        """Trained further, on `labels` that run on to the table's last row."""
        examples = self._examples(network, self.first, labels)
        further = network.refitting(self.settings.training, steps)
        network, _ = self._fit(network, examples, None, further)
        reader = network.read(examples.graph, self.features, self.first)
        return self._calibrated(network, reader, trees, examples, self.labels(mature))

    def untrained(self, model: Choice, labels: np.ndarray) -> Network:
        """With inputs scaled for the span's first rows, which have these `labels`."""
        rows, features = self._for_training(self.first, len(labels))
        windows, seed = plan_windows(rows, self.windows), self.settings.seed
        if model == "temporal":
            return untrained_temporal(features, labels, rows.mapping, windows, seed)
        from fraudlab.models.pyg.training import untrained_pyg  # PyG takes seconds to import

        fanouts = self.settings.training.fanouts
        return untrained_pyg(model, features, rows.mapping, windows, fanouts, seed)

    def _fit(
        self, network: Network, examples: Examples, held_out: Examples | None, how: TrainingSettings
    ) -> tuple[Network, int]:
        return fit_network(
            network, examples, held_out, how, self.settings.seed, self.settings.device
        )

    def _calibrated(
        self,
        network: Network,
        reader: Reader,
        trees: xgboost.Booster,
        examples: Examples,
        labels: np.ndarray,
    ) -> Network:
        """The blend adds up to the frauds in `labels`. A mean of log-odds would fall short."""
        frauds, others = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
        every = 1 + len(others) // CALIBRATION_ROWS
        at = np.union1d(frauds, others[::every])
        features = examples.features[at]
        log_odds = reader.log_odds(pl.Series(at + self.first), features)
        scores = network.blend(log_odds, predict(trees, features))
        shift = shift_for_total(scores, np.where(labels[at] == 1, 1, every), len(frauds))
        return replace(network, shift=network.shift + shift)

    def _examples(self, network: Network, first: int, labels: np.ndarray) -> Examples:
        rows, features = self._for_training(first, len(labels))
        return Examples(TemporalGraph.of(rows, network.windows), features, labels, first=first)

    def _for_training(self, first: int, count: int) -> tuple[Table, pl.DataFrame]:
        features, at = (
            self.features.slice(first - self.first, count),
            pl.int_range(first, first + count, eager=True),
        )
        rows = self.table.part(first, first + count)
        return rows, with_clean_start(features, self.table, at)
