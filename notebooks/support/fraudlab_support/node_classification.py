"""The ladder for labelled nodes, on two public graphs: Tolokers and AMLSim."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import xgboost
from scipy import sparse

from fraudlab.datasets.amlsim import Amlsim, account_summaries
from fraudlab.models.xgboost import held_out
from fraudlab_support.static_graph import (
    adjacency_of,
    feature_aggregates,
    label_aggregates,
    spectral_positions,
)

# Thousands of positives bear deeper trees than the bank's few hundred. Chosen on validation nodes.
PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 6,
    "min_child_weight": 3,
    "subsample": 0.8,
    "colsample_bytree": 0.3,
    "reg_lambda": 10,
    "max_bin": 64,
}
Metric = Callable[[np.ndarray, np.ndarray], float]  # of labels and scores
Masks = tuple[np.ndarray, np.ndarray, np.ndarray]  # fitting, validation and test nodes


@dataclass(frozen=True)
class NodeTask:
    """`own` is [nodes, features]. `adjacencies` has one matrix per direction of edge."""

    own: np.ndarray
    labels: np.ndarray
    adjacencies: list[sparse.csr_array]
    splits: list[Masks]

    @cached_property
    def _label_free(self) -> tuple[np.ndarray, np.ndarray]:
        aggregates = [feature_aggregates(each, self.own) for each in self.adjacencies]
        return np.hstack(aggregates), spectral_positions(self.undirected)

    @cached_property
    def undirected(self) -> sparse.csr_array:
        return sum(self.adjacencies[1:], self.adjacencies[0]).sign()

    def rungs(self, split: int, seed: int = 0) -> dict[str, np.ndarray]:
        """Each rung has the columns of those before it. Only fitting nodes' labels are inputs."""
        known = np.where(self.splits[split][0], self.labels, np.nan)
        graphs = self.adjacencies + [self.undirected] * (len(self.adjacencies) > 1)
        groups = {
            "own features": self.own,
            "+ neighbours' features": self._label_free[0],
            "+ neighbours' labels": np.hstack([label_aggregates(a, known, seed) for a in graphs]),
            "+ spectral position": self._label_free[1],
        }
        columns = list(groups.values())
        return {name: np.hstack(columns[: n + 1], dtype="f4") for n, name in enumerate(groups)}

    def scores(
        self, columns: np.ndarray, split: int, seed: int = 0, learning_rate: float = 0.05
    ) -> np.ndarray:
        """A score for every node, from as many trees as do best on the validation nodes."""
        fitting, validation, _ = self.splits[split]
        bins = PARAMETERS["max_bin"]
        fitted = xgboost.QuantileDMatrix(columns[fitting], self.labels[fitting], max_bin=bins)
        patience = round(2 / learning_rate)
        trees = xgboost.train(
            PARAMETERS | {"learning_rate": learning_rate, "seed": seed},
            fitted,
            num_boost_round=round(75 / learning_rate),
            evals=[(held_out(fitted, columns[validation], self.labels[validation]), "validation")],
            callbacks=[xgboost.callback.EarlyStopping(rounds=patience, save_best=True)],
            verbose_eval=False,
        )
        return trees.inplace_predict(columns)

    def climb(self, split: int, metric: Metric, seed: int = 0, **fitting: float) -> pl.DataFrame:
        """Each `rung`, with `metric` on the `validation` and `test` nodes."""
        _, validation, test = self.splits[split]
        results = []
        for rung, columns in self.rungs(split, seed).items():
            scores = self.scores(columns, split, seed, **fitting)
            results.append([rung, *(metric(self.labels[n], scores[n]) for n in (validation, test))])
        return pl.DataFrame(results, ["rung", "validation", "test"], orient="row")


def tolokers_task(path: Path) -> NodeTask:
    """Which crowd workers were banned? Its ten official splits, and degree as an own feature."""
    with np.load(path) as file:
        ends, labels = file["edges"].T, file["node_labels"]
        adjacency = adjacency_of(ends.ravel(), ends[::-1].ravel(), len(labels))
        own = np.column_stack([file["node_features"], np.log1p(adjacency.sum(1))])
        splits = zip(file["train_masks"], file["val_masks"], file["test_masks"], strict=True)
        return NodeTask(own, labels, [adjacency], list(splits))


def amlsim_task(amlsim: Amlsim, splits: int = 5) -> NodeTask:
    """Which accounts launder? Random splits: 48% fit, 12% validate and 40% test."""
    own = account_summaries(amlsim).to_numpy()
    nodes, source, target = len(own), *amlsim.transfers.select("source", "target").to_numpy().T
    adjacencies = [adjacency_of(source, target, nodes), adjacency_of(target, source, nodes)]
    places = (np.random.default_rng(seed).permutation(nodes) / nodes for seed in range(splits))
    masks = [(at < 0.48, (at >= 0.48) & (at < 0.6), at >= 0.6) for at in places]
    return NodeTask(own, amlsim.accounts["label"].to_numpy(), adjacencies, masks)
