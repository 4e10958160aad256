"""Networks on a payment graph beside trees, with the same labels and the same test payments."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.datasets.table import Moment
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import Estimate, average_precision, compare
from fraudlab.features import history_features, row_features
from fraudlab.features.attributes import payment_graph, with_labels_of
from fraudlab.features.recent_labels import latest_labels, neighbour_labels
from fraudlab.graphs.payments import PaymentGraph, earlier_neighbours
from fraudlab.models.filtering import filtered, suspicion_of
from fraudlab.models.gtan import PaymentNetwork
from fraudlab.models.gtan_training import GtanSettings, score_nodes, train_network
from fraudlab.models.xgboost import fit_xgboost, predict, sample_legitimate
from fraudlab.pipeline.featurizer import side_by_side
from fraudlab.pipeline.ladder import Split, split_by_time

LEGITIMATE_ROWS = 25_000  # kept before the test period, and as many again within it
REFITS = 6


@dataclass(frozen=True)
class Trial:
    """`periods` are the starts of fitting, validation and test.

    `tested` are the test payments' positions, with their `truth` and the `weights` that undo
    sampling. They stay as they are when labels are delayed or hidden.
    """

    table: Table
    graph: PaymentGraph
    links: list[str]
    windows: dict[str, float]
    periods: tuple[Moment, Moment, Moment]
    tested: np.ndarray
    truth: np.ndarray
    weights: np.ndarray
    seed: int
    device: str

    @classmethod
    def of(
        cls,
        table: Table,
        links: list[str],
        windows: dict[str, float],
        periods: tuple[Moment, Moment, Moment],
        seed: int = 0,
        device: str = "auto",
    ) -> Trial:
        start = table.rows_before(periods[2])
        labels = table.rows["label"][start:].cast(pl.Float32).to_numpy()
        if not ((labels == 1).any() and (labels == 0).any()):
            raise FraudlabError(f"The test from {periods[2]} needs both labels: start it earlier.")
        at, weights = sample_legitimate(labels, min(1, LEGITIMATE_ROWS / (labels == 0).sum()), seed)
        graph = payment_graph(table, links, windows, fit_before=periods[1])
        test = start + at, labels[at], weights
        return cls(table, graph, links, windows, periods, *test, seed, device)

    def with_delay(self, label_delay: str | float) -> Trial:
        mapping = replace(self.table.mapping, label_delay=label_delay)
        if mapping.has_timestamps != self.table.mapping.has_timestamps:
            example = '"7d"' if self.table.mapping.has_timestamps else "100"
            raise FraudlabError(f"Give this table's delay like {example}, not {label_delay!r}.")
        return self._with_table(Table(self.table.rows, mapping))

    def with_labelled_share(self, share: float) -> Trial:
        """The other labels never come, to train on or to read. Smaller shares lie within larger."""
        if not 0 < share <= 1:
            raise FraudlabError(f"The labelled share must be above 0 and at most 1, not {share}.")
        kept = np.random.default_rng([self.seed, 1]).random(len(self.table)) < share
        label = self.table.rows["label"].set(pl.Series(~kept), None)
        return self._with_table(self.table.with_rows(self.table.rows.with_columns(label)))

    def _with_table(self, table: Table) -> Trial:
        return replace(self, table=table, graph=with_labels_of(self.graph, table))

    @cached_property
    def split(self) -> Split:
        whole = split_by_time(self.table, *self.periods, LEGITIMATE_ROWS, self.seed)
        past = slice(whole.test.start)
        at = pl.Series(np.append(whole.at[past], self.tested), dtype=pl.UInt32)
        return replace(whole, at=at, weights=np.append(whole.weights[past], self.weights))

    @cached_property
    def history(self) -> pl.DataFrame:
        """The graph-free baseline's columns, for the rows `split.at`."""
        own = row_features(self.table, self.split.at)
        return side_by_side(own, history_features(self.table, self.windows, self.split.at))

    @cached_property
    def history_and_labels(self) -> pl.DataFrame:
        """Those, the labels that a network reads, and the latest known labels by link."""
        near = neighbour_labels(self.graph, self.links, self.split.at)
        latest = latest_labels(self.table, self.links, self.split.at)
        return side_by_side(self.history, near, latest)

    def filtered_graph(self, reach: int = 4) -> PaymentGraph:
        suspicion = suspicion_of(self.graph, self.split.at[self.split.fitting])
        return filtered(self.graph, earlier_neighbours(self.table, self.links, reach), suspicion)

    def train(
        self, settings: GtanSettings | None = None, graph: PaymentGraph | None = None
    ) -> PaymentNetwork:
        parts = self.split.at[self.split.fitting], self.split.at[self.split.validation]
        return train_network(graph or self.graph, *parts, settings, self.seed, self.device)

    def network_scores(
        self, settings: GtanSettings | None = None, graph: PaymentGraph | None = None
    ) -> np.ndarray:
        return score_nodes(self.train(settings, graph), graph or self.graph, self.tested)

    def tree_scores(self, features: pl.DataFrame) -> np.ndarray:
        return self.split.test_scores(features, self.seed, self.device)

    def refitted_tree_scores(self, features: pl.DataFrame) -> np.ndarray:
        """Before each stretch of the test period, fit again on the labels known by then."""
        split, labels, scores = self.split, self.split.labels, []
        rounds = split.fit(features, self.seed, self.device).num_boosted_rounds()
        for stretch in np.array_split(np.arange(len(labels))[split.test], REFITS):
            known = self.graph.known[split.at[int(stretch[0])]].item()
            past = np.flatnonzero((split.at.to_numpy() < known) & ~np.isnan(labels))
            rows = features[past], labels[past], split.weights[past]
            trees = fit_xgboost(rows, None, rounds, self.seed, self.device)
            scores.append(predict(trees, features[stretch]))
        return np.concatenate(scores)

    def away_from_worst(self, kind: str, count: int) -> Trial:
        """For measuring only: no weight on the `count` values of `kind` with most test fraud."""
        value = self.table.rows[kind].gather(self.tested).cast(pl.String)
        frauds = value.filter(self.truth == 1).value_counts(name="frauds")
        worst = frauds.sort("frauds", kind, descending=True)[kind].head(count)
        inside = value.is_in(worst.implode()).fill_null(False).to_numpy()
        return replace(self, weights=self.weights * ~inside)

    def average_precision(self, scores: np.ndarray) -> float:
        return average_precision(self.truth, scores, self.weights)

    def compare(
        self, scores: dict[str, np.ndarray], by: str, against: str | None = None
    ) -> dict[str, Estimate]:
        """Average precision, or the gain over `against`, with intervals that resample `by`."""
        groups = self.table.rows[by].gather(self.tested)
        return compare(self.truth, scores, groups, against, self.weights)
