"""Trees on graph aggregates, on Tolokers' ten official splits. See lesson 09c."""

from typing import Any

from sklearn.metrics import roc_auc_score

from benchmarks.node_splits import over_splits
from fraudlab.datasets import public
from fraudlab_support.node_classification import tolokers_task

PUBLISHED = {"GraphSAGE": 0.824, "GAT-sep": 0.838, "Polynormer-r": 0.859}


def run(seed: int = 0, learning_rate: float = 0.02) -> dict[str, Any]:
    task = tolokers_task(public.find("tolokers") or public.get("tolokers"))
    result = over_splits(task, roc_auc_score, seed, learning_rate)
    return result | {"unit": "mean test ROC AUC", "published": PUBLISHED}
