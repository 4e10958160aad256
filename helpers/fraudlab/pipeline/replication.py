"""A random split, like that of S-FFSD in the repository of GTAN's authors, AI4Risk/antifraud.

It trains on the future, so it is only for replication. `PUBLISHED` is from the README there.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from sklearn.metrics import f1_score, roc_auc_score

from fraudlab.datasets import Table
from fraudlab.evaluation import average_precision
from fraudlab.features.attributes import payment_graph
from fraudlab.graphs.payments import UNKNOWN, PaymentGraph
from fraudlab.models.gtan_training import GtanSettings, score_nodes, train_network
from fraudlab.models.xgboost import fit_xgboost, predict

PUBLISHED = {"AUC": 0.829, "macro F1": 0.734, "average precision": 0.659}
FITTING_SHARE, VALIDATION_SHARE = 0.7, 0.1


@dataclass(frozen=True)
class RandomSplit:
    """Positions of the labelled payments, dealt at random. `graph` holds no test label."""

    graph: PaymentGraph
    fitting: np.ndarray
    validation: np.ndarray
    tested: np.ndarray
    truth: np.ndarray
    seed: int
    device: str

    @classmethod
    def of(
        cls,
        table: Table,
        links: list[str],
        windows: dict[str, float],
        seed: int = 0,
        device: str = "auto",
    ) -> RandomSplit:
        graph = payment_graph(table, links, windows, fit_before=np.inf)
        labelled = np.random.default_rng(seed).permutation(np.flatnonzero(graph.labels != UNKNOWN))
        ends = np.cumsum([FITTING_SHARE, VALIDATION_SHARE]) * len(labelled)
        fitting, validation, tested = np.split(labelled, ends.round().astype(int))
        hidden = torch.from_numpy(tested)
        truth = graph.labels[hidden].numpy()
        graph.labels[hidden] = UNKNOWN
        return cls(graph, fitting, validation, tested, truth, seed, device)

    def network_scores(
        self, settings: GtanSettings | None = None, graph: PaymentGraph | None = None
    ) -> np.ndarray:
        graph, parts = graph or self.graph, (self.fitting, self.validation)
        network = train_network(graph, *parts, settings, self.seed, self.device)
        return score_nodes(network, graph, self.tested)

    def tree_scores(self, features: pl.DataFrame) -> np.ndarray:
        """`features` has a row for every payment of the table."""
        labels = self.graph.labels.numpy()
        fitting, validation = (
            (features[at], labels[at], None) for at in (self.fitting, self.validation)
        )
        trees = fit_xgboost(fitting, validation, seed=self.seed, device=self.device)
        return predict(trees, features[self.tested])

    def metrics(self, scores: np.ndarray) -> dict[str, float]:
        """Those of `PUBLISHED`. Macro F1 calls a score above one half fraud."""
        return {
            "AUC": float(roc_auc_score(self.truth, scores)),
            "macro F1": float(f1_score(self.truth, scores > 0.5, average="macro")),
            "average precision": average_precision(self.truth, scores),
        }
