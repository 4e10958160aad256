"""GTAN and its rivals on S-FFSD: split at random, as in its authors' repository, and by time.

The value is the average precision on the last 20%, with earlier labels known at once, of the
model that did best on the 20% before. `--parts choice` never reads the last 20%.

Most fraud in the last 20% is one attack on two payees, so each test figure comes as a pair: on
all payments, and away from those two. That slice and the rule were added after seeing the test.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.measure import hardware
from fraudlab.datasets import Table, public
from fraudlab.datasets.sffsd import LINKS, WINDOWS, read_sffsd
from fraudlab.errors import FraudlabError
from fraudlab.features import row_features
from fraudlab.hardware import pick_device
from fraudlab.models.gtan import GatedMean, SageMean
from fraudlab.models.gtan_training import GtanSettings
from fraudlab.pipeline.replication import PUBLISHED, RandomSplit
from fraudlab.pipeline.trial import Trial

PARTS = ("choice", "test", "ablations", "shares", "delays", "replication")
DELAYS = (10, 100, 1_000)  # in payments: the file has no clock
SHARES = (0.5, 0.25, 0.1)
SAGE = GtanSettings(layer=SageMean)
Model = Callable[[Trial], np.ndarray]
MODELS: dict[str, Model] = {
    "trees, row only": lambda t: t.tree_scores(row_features(t.table, t.split.at)),
    "trees, history": lambda t: t.tree_scores(t.history),
    "trees, history and labels": lambda t: t.tree_scores(t.history_and_labels),
    "refitted trees, history": lambda t: t.refitted_tree_scores(t.history),
    "refitted trees, history and labels": lambda t: t.refitted_tree_scores(t.history_and_labels),
    "GraphSAGE": lambda t: t.network_scores(SAGE),
    "filtered GraphSAGE": lambda t: t.network_scores(SAGE, t.filtered_graph()),
    "GTAN": lambda t: t.network_scores(),
}
RULE: dict[str, Model] = {
    "the payee's latest label": lambda t: (
        t.history_and_labels["payee.fraud_share_of_1"][t.split.test].fill_nan(0).to_numpy()
    )
}
ABLATIONS: dict[str, Model] = {
    "GTAN without attention": lambda t: t.network_scores(GtanSettings(layer=GatedMean)),
    "GTAN without label input": lambda t: t.network_scores(graph=t.graph.without_label_input()),
}


def run(parts: str = ",".join(PARTS), seed: int = 0, device: str = "auto") -> dict[str, Any]:
    wanted = set(parts.split(","))
    if unknown := wanted - set(PARTS):
        raise FraudlabError(f"There is no part '{unknown.pop()}': choose from {','.join(PARTS)}.")
    started = time.perf_counter()
    table = read_sffsd(public.find("sffsd") or public.get("sffsd"))
    result: dict[str, Any] = {"value": None, "unit": "average precision, last 20% by time"}
    if "replication" in wanted:
        result["random_split"] = _replicate(table, started, seed, device)
    if wanted - {"replication"}:
        result |= _in_time_order(table, wanted, seed, device)
    return result | {"hardware": hardware(pick_device(device))}


def _in_time_order(table: Table, wanted: set[str], seed: int, device: str) -> dict[str, Any]:
    def trial_on(rows: Table, validate_from: float, test_from: float) -> Trial:
        periods = 0, validate_from * len(table), test_from * len(table)
        return Trial.of(rows, LINKS, WINDOWS, periods, seed, device)

    earlier = trial_on(table.before(0.8 * len(table)), 0.5, 0.6)
    choice = {name: earlier.average_precision(model(earlier)) for name, model in MODELS.items()}
    best = max(choice, key=choice.__getitem__)
    result: dict[str, Any] = {"best": best, "choice": _rounded(choice)}
    if not wanted - {"choice", "replication"}:
        return result
    trial = trial_on(table, 0.7, 0.8)
    elsewhere = trial.away_from_worst("payee", 2)
    models = MODELS | RULE | (ABLATIONS if "ablations" in wanted else {})
    scores = {name: model(trial) for name, model in models.items()}
    whole, rest = trial.compare(scores, by="payee"), elsewhere.compare(scores, by="payee")
    result |= {
        "value": whole[best].value,
        "test_rows": [len(trial.truth), int(elsewhere.weights.sum())],
        "test_frauds": [int(trial.truth.sum()), int(elsewhere.weights @ trial.truth)],
        "test": {name: [str(whole[name]), str(rest[name])] for name in scores},
        "test_auc": _rounded({name: roc_auc_score(trial.truth, s) for name, s in scores.items()}),
    }

    def followed(changed: Trial) -> dict[str, list[float]]:
        names = dict.fromkeys([best, "trees, history and labels", "GTAN"])
        scored = {name: MODELS[name](changed) for name in names}
        return {
            name: [round(part.average_precision(column), 3) for part in (trial, elsewhere)]
            for name, column in scored.items()
        }

    if "shares" in wanted:
        result["shares"] = {share: followed(trial.with_labelled_share(share)) for share in SHARES}
    if "delays" in wanted:
        result["delays"] = {delay: followed(trial.with_delay(delay)) for delay in DELAYS}
    return result


def _replicate(table: Table, started: float, seed: int, device: str) -> dict[str, Any]:
    split = RandomSplit.of(table, LINKS, WINDOWS, seed, device)
    scores = {"GTAN": split.network_scores()}
    seconds = time.perf_counter() - started  # from the archive to GTAN's scores
    clock, attributes = table.rows.select("time"), pl.from_numpy(split.graph.numbers.numpy())
    scores["trees, Time alone"] = split.tree_scores(clock)
    scores["trees, Time and GTAN's numbers"] = split.tree_scores(clock.hstack(attributes))
    metrics = {name: _rounded(split.metrics(column)) for name, column in scores.items()}
    return {"published GTAN": PUBLISHED, **metrics, "gtan_seconds": round(seconds, 1)}


def _rounded(values: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 3) for name, value in values.items()}
