"""The ladder for labelled nodes, on two public graphs: Tolokers and AMLSim."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fraudlab.datasets.amlsim import Amlsim, account_summaries
from fraudlab.models.xgboost import predict
from fraudlab.pipeline.split import Split, split_at_random, split_of
from fraudlab_support.static_graph import (
    adjacency_of,
    feature_aggregates,
    label_aggregates,
    spectral_positions,
)

# Thousands of positives bear deeper trees than the bank's few hundred. Chosen on validation nodes.
PARAMETERS: dict[str, Any] = {
    "max_depth": 6,
    "min_child_weight": 3,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "reg_lambda": 10,
}
Metric = Callable[[np.ndarray, np.ndarray], float]  # of labels and scores


@dataclass(frozen=True)
class NodeTask:
    """`own` is [nodes, features]. `adjacencies` has one matrix per direction of edge."""

    own: np.ndarray
    labels: np.ndarray
    adjacencies: list[sparse.csr_array]
    splits: list[Split]

    @cached_property
    def _label_free(self) -> tuple[np.ndarray, np.ndarray]:
        aggregates = [feature_aggregates(each, self.own) for each in self.adjacencies]
        return np.hstack(aggregates), spectral_positions(self.undirected)

    @cached_property
    def undirected(self) -> sparse.csr_array:
        return sum(self.adjacencies[1:], self.adjacencies[0]).sign()

    def feature_sets(self, split: int, seed: int = 0) -> dict[str, np.ndarray]:
        """Each has the columns of those before it. Only training nodes' labels are inputs."""
        training, known = (
            self.splits[split].at[self.splits[split].training],
            np.full(len(self.own), np.nan),
        )
        known[training] = self.labels[training]
        graphs = self.adjacencies + [self.undirected] * (len(self.adjacencies) > 1)
        groups = {
            "own features": self.own,
            "+ neighbours' features": self._label_free[0],
            "+ neighbours' labels": np.hstack([label_aggregates(a, known, seed) for a in graphs]),
            "+ spectral position": self._label_free[1],
        }
        columns = list(groups.values())
        return {name: np.hstack(columns[: n + 1], dtype="f4") for n, name in enumerate(groups)}

    def results(
        self, split: int, metric: Metric, seed: int = 0, learning_rate: float = 0.05
    ) -> pl.DataFrame:
        """Each `feature_set`, with `metric` on the `validation` and `test` nodes."""
        sets, results = self.splits[split], []
        for name, columns in self.feature_sets(split, seed).items():
            features = pl.DataFrame(columns[sets.at], orient="row")
            trees = sets.fit(features, seed, learning_rate=learning_rate, **PARAMETERS)
            parts = sets.validation, sets.test
            results.append(
                [name, *(metric(sets.labels[n], predict(trees, features[n])) for n in parts)]
            )
        return pl.DataFrame(results, ["feature_set", "validation", "test"], orient="row")


def tolokers_task(path: Path) -> NodeTask:
    """Which crowd workers were banned? Its ten official splits, and degree as an own feature."""
    with np.load(path) as file:
        ends, labels = file["edges"].T, file["node_labels"]
        adjacency = adjacency_of(ends.ravel(), ends[::-1].ravel(), len(labels))
        own = np.column_stack([file["node_features"], np.log1p(adjacency.sum(1))])
        splits = zip(file["train_masks"], file["val_masks"], file["test_masks"], strict=True)
        rows = pl.DataFrame({"label": labels})
        return NodeTask(
            own,
            labels,
            [adjacency],
            [split_of(rows, *map(np.flatnonzero, masks)) for masks in splits],
        )


def amlsim_task(amlsim: Amlsim, splits: int = 5) -> NodeTask:
    """Which accounts launder? Random splits: 48% fit, 12% validate and 40% test."""
    own = account_summaries(amlsim).to_numpy()
    nodes, source, target = len(own), *amlsim.transfers.select("source", "target").to_numpy().T
    adjacencies = [adjacency_of(source, target, nodes), adjacency_of(target, source, nodes)]
    dealt = [split_at_random(amlsim.accounts, 0.48, 0.12, seed) for seed in range(splits)]
    return NodeTask(own, amlsim.accounts["label"].to_numpy(), adjacencies, dealt)
