"""GTAN and XGBoost on S-FFSD: split at random, as in GTAN's authors' repository, and by time.

The value is the average precision on the last 20%, with earlier labels known at once, of the
model that did best on the 20% before. `--parts choice` never reads the last 20%.

Most fraud in the last 20% is one attack on two payees, so each test figure comes as a pair: on
all payments, and away from those two. That slice and the rule were added after seeing the test.
"""

import copy
import time
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
import torch
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.measure import hardware
from fraudlab.datasets import Table, public
from fraudlab.datasets.sffsd import PUBLISHED, WINDOWS, read_sffsd
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision, compare
from fraudlab.features.temporal_graph import UNKNOWN
from fraudlab.features.time_index import horizon
from fraudlab.graphs import plan_schedule
from fraudlab.hardware import pick_device
from fraudlab.models.gtan import GTAN
from fraudlab.models.training import TrainingSettings
from fraudlab.models.xgboost import fit_xgboost, predict
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.settings import Settings
from fraudlab.pipeline.split import split_at_random, split_by_time, split_of

PARTS = ("choice", "test", "ablations", "shares", "delays", "replication")
DELAYS = (10, 100, 1_000)  # in payments: the file has no clock
SHARES = (0.5, 0.25, 0.1)
DEPTHS = (1, 2, 3, 10, 30, 100)
REFITS = 6
TRAINING = TrainingSettings(most_steps=600, check_every=100, fanouts=(2, 2), weight_decay=0.05)
Scores = dict[str, np.ndarray]


class WithoutAttention(GTAN):
    """A query of zeros gives every neighbour the same weight."""

    def __init__(self, example: Any) -> None:
        super().__init__(example)
        for layer in self.layers:
            for weight in layer.lin_query.parameters():
                weight.requires_grad_(False).zero_()


class WithoutLabelEmbedding(GTAN):
    def forward(self, batch: Any) -> torch.Tensor:
        unknown = torch.full_like(batch.label, UNKNOWN)
        return super().forward(copy.copy(batch).update({"label": unknown}))


ABLATIONS = {
    "GTAN without attention": WithoutAttention,
    "GTAN without label embedding": WithoutLabelEmbedding,
}


def run(parts: str = ",".join(PARTS), seed: int = 0, device: str = "auto") -> dict[str, Any]:
    wanted = set(parts.split(","))
    if unknown := wanted - set(PARTS):
        raise FraudlabError(f"There is no part '{unknown.pop()}': choose from {','.join(PARTS)}.")
    started = time.perf_counter()
    table = read_sffsd(public.find("sffsd") or public.get("sffsd"))
    schedule = replace(plan_schedule(table), windows=WINDOWS)
    settings = Settings(
        model="history", schedule=schedule, training=TRAINING, seed=seed, device=device
    )
    result: dict[str, Any] = {"value": None, "unit": "average precision, last 20% by time"}
    if "replication" in wanted:
        result["random_split"] = _replicate(table, settings, started)
    if wanted - {"replication"}:
        result |= _in_time_order(table, wanted, settings)
    return result | {"hardware": hardware(pick_device(device))}


def _in_time_order(table: Table, wanted: set[str], settings: Settings) -> dict[str, Any]:
    size = len(table)
    earlier = table.before(0.8 * size)
    ladder = Ladder.of(earlier, split_by_time(earlier, 0, 0.5 * size, 0.6 * size), settings)
    truth = ladder.split.test_rows["label"]
    choice = {name: average_precision(truth, s) for name, s in _contest(ladder, settings).items()}
    best = max(choice, key=choice.__getitem__)
    result: dict[str, Any] = {"best": best, "choice": _rounded(choice)}
    if not wanted - {"choice", "replication"}:
        return result

    periods = 0, 0.7 * size, 0.8 * size
    split = split_by_time(table, *periods)
    ladder, tested = Ladder.of(table, split, settings), split.at[split.test]
    truth, payee = split.labels[split.test], split.test_rows["payee"]
    worst = payee.filter(truth == 1).value_counts(sort=True)["payee"].head(2)
    slices = np.ones(len(truth)), ~payee.is_in(worst.implode()).to_numpy()
    scores = _contest(ladder, settings)
    rule = latest_labels(table, tested)["payee.fraud_share_of_1"]
    scores["the payee's latest label"] = rule.fill_nan(0).to_numpy()
    if "ablations" in wanted:
        scores |= {name: ladder.fit(module).network_alone for name, module in ABLATIONS.items()}
    whole, rest = (compare(truth, scores, payee, weights=weights) for weights in slices)
    result |= {
        "value": whole[best].value,
        "test_rows": [int(weights.sum()) for weights in slices],
        "test_frauds": [int(truth[weights > 0].sum()) for weights in slices],
        "test": {name: [str(whole[name]), str(rest[name])] for name in scores},
        "test_auc": _rounded({name: roc_auc_score(truth, s) for name, s in scores.items()}),
    }

    def followed(changed: Table) -> dict[str, list[float]]:
        """Models that learn from `changed`, and are marked on all the test labels."""
        own = split_by_time(changed, *periods)
        sets = own.at[own.training], own.at[own.validation], tested
        ladder = Ladder.of(changed, split_of(changed.rows, *map(np.asarray, sets)), settings)
        return {
            name: [round(average_precision(truth, column, weights), 3) for weights in slices]
            for name, column in _contest(ladder, settings).items()
        }

    if "shares" in wanted:
        draw = pl.Series(np.random.default_rng([settings.seed, 1]).random(size))
        result["shares"] = {
            share: followed(
                table.with_rows(table.rows.with_columns(pl.when(draw < share).then("label")))
            )
            for share in SHARES
        }
    if "delays" in wanted:
        result["delays"] = {
            delay: followed(Table(table.rows, replace(table.mapping, label_delay=delay)))
            for delay in DELAYS
        }
    return result


def _contest(ladder: Ladder, settings: Settings) -> Scores:
    history = ladder.features["history"]
    with_labels = history.hstack(latest_labels(ladder.table, ladder.split.at))
    scores = {"XGBoost, row only": ladder.fit("row only").test}
    for name, features in {"history": history, "history and latest labels": with_labels}.items():
        fitted = ladder.fit(features)
        rounds = fitted.trees[0].num_boosted_rounds()
        scores[f"XGBoost, {name}"] = fitted.test
        scores[f"refitted XGBoost, {name}"] = _refitted(ladder, features, rounds, settings)
    gtan = ladder.fit("gtan")
    return scores | {"GTAN": gtan.network_alone, "GTAN blended with XGBoost": gtan.test}


def latest_labels(table: Table, at: pl.Series) -> pl.DataFrame:
    """The fraud share of the latest known labels, by each column and overall, however old."""
    rows = table.rows.with_columns(overall=0, row=pl.int_range(pl.len(), dtype=pl.UInt32))
    asking, columns = rows[at].with_columns(row=horizon(table, at, labels=True)), []
    for name in [*table.entities, *table.categorical, "overall"]:
        shares = {
            f"{name}.fraud_share_of_{depth}": pl.col("label")
            .rolling_mean(depth, min_samples=1)
            .over(name)
            for depth in DEPTHS
        }
        labelled = rows.drop_nulls("label").select(name, "row", **shares)
        known = asking.join_asof(
            labelled, on="row", by=name, allow_exact_matches=False, check_sortedness=False
        )
        columns += known.select(list(shares))
    return pl.DataFrame(columns).cast(pl.Float32).fill_null(float("nan"))


def _refitted(
    ladder: Ladder, features: pl.DataFrame, rounds: int, settings: Settings
) -> np.ndarray:
    """Before each stretch of the test period, fit again on the labels known by then."""
    table, at, labels, scores = ladder.table, ladder.split.at, ladder.split.labels, []
    for stretch in np.array_split(np.arange(len(at))[ladder.split.test], REFITS):
        known = table.labels_known_at(table.clock[at[int(stretch[0])]])
        past = np.flatnonzero((at.to_numpy() < known) & ~np.isnan(labels))
        rows = features[past], labels[past], None
        booster = fit_xgboost(rows, None, rounds, settings.seed, settings.device)
        scores.append(predict(booster, features[stretch]))
    return np.concatenate(scores)


def _replicate(table: Table, settings: Settings, started: float) -> dict[str, Any]:
    # On this split's validation set, one hop over four relations does better than two over two.
    entities = table.mapping.entities | {name: name for name in table.categorical}
    table = Table(table.rows, replace(table.mapping, entities=entities, categorical=[]))
    split = split_at_random(table.rows, 0.7, 0.1, settings.seed)
    ladder = Ladder.of(table, split, replace(settings, training=replace(TRAINING, fanouts=(4,))))
    gtan = ladder.fit("gtan")
    seconds = time.perf_counter() - started  # from the archive to GTAN's scores
    scores = {
        "GTAN": expit(gtan.network_alone),
        "GTAN blended with XGBoost": gtan.test,
        "XGBoost, history": ladder.fit("history").test,
        "XGBoost, Time alone": ladder.fit(table.rows.select("time")[split.at]).test,
    }
    metrics = {name: _metrics(split.labels[split.test], each) for name, each in scores.items()}
    return {"published GTAN": PUBLISHED, **metrics, "gtan_seconds": round(seconds, 1)}


def _metrics(truth: np.ndarray, chance: np.ndarray) -> dict[str, float]:
    macro_f1 = f1_score(truth, chance > 0.5, average="macro")
    values = roc_auc_score(truth, chance), macro_f1, average_precision(truth, chance)
    return _rounded(dict(zip(PUBLISHED, values, strict=True)))


def _rounded(values: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 3) for name, value in values.items()}
