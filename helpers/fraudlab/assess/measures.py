"""The figures of a climb: for the verdict, for a statistician, and for the team that reviews."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fraudlab.assess.climbing import (
    AGGREGATES,
    EMBEDDINGS,
    GRAPH_FREE,
    SHUFFLED_EDGES,
    SHUFFLED_NETWORK,
    Climb,
)
from fraudlab.assess.inputs import Settings
from fraudlab.assess.verdict import Evidence, widened
from fraudlab.audit.entities import is_unseen
from fraudlab.evaluation import (
    Estimate,
    average_precision,
    compare,
    money_saved,
    precision_at_capacity,
    reviewed,
)
from fraudlab.evaluation.reviews import review_days, usual_capacity


@dataclass(frozen=True)
class Rung:
    """One rung over all test rows. The last four are at the review capacity."""

    average_precision: Estimate
    by_fold: list[float]
    by_seed: list[float]
    alerts: int
    frauds_caught: int
    precision: float
    money_saved: float | None  # None with no amount


@dataclass(frozen=True)
class Subset:
    """Some of the test rows. `gains` are over the baseline, with plain 95% intervals."""

    rows: int
    frauds: int
    average_precision: dict[str, float]
    gains: dict[str, Estimate]


@dataclass(frozen=True)
class Ladder:
    tested_rows: int
    tested_frauds: int
    review_capacity: int
    evidence: Evidence
    rungs: dict[str, Rung]
    known: Subset
    unseen: Subset  # rows with an entity that first appears in their own test fold


def measure(climb: Climb, settings: Settings) -> Ladder:
    labels, scores = climb.column("label").to_numpy(), climb.scores
    day = review_days(climb.table, climb.at)
    capacity = int(settings.review_capacity or usual_capacity(climb.table, day))
    amount = climb.column("amount").to_numpy() if climb.table.mapping.amount else None
    in_fold = [climb.fold == number for number in range(len(climb.folds))]
    rungs = {}
    for name, level in compare(labels, scores, _payers(climb)).items():
        score = scores[name]
        alert = reviewed(score, day, capacity)
        rungs[name] = Rung(
            level,
            by_fold=[average_precision(labels[rows], score[rows]) for rows in in_fold],
            by_seed=[average_precision(labels, fit) for fit in climb.fits[name]],
            alerts=int(alert.sum()),
            frauds_caught=int((labels[alert] == 1).sum()),
            precision=precision_at_capacity(labels, score, day, capacity),
            money_saved=None
            if amount is None
            else money_saved(labels, score, day, amount, capacity, settings.review_cost),
        )
    evidence, unseen = _evidence(climb, rungs), _has_unseen_entity(climb)
    subsets = (_subset(climb, rows, evidence.baseline) for rows in (~unseen, unseen))
    return Ladder(len(labels), int((labels == 1).sum()), capacity, evidence, rungs, *subsets)


def _evidence(climb: Climb, rungs: dict[str, Rung]) -> Evidence:
    labels, scores = climb.column("label").to_numpy(), climb.scores

    def better(*names: str) -> str:
        return max(names, key=lambda name: rungs[name].average_precision.value)

    baseline, challengers = better(*GRAPH_FREE), [name for name in rungs if name not in GRAPH_FREE]
    # Three fits say little about one rung's luck, so the rungs that are compared pool theirs.
    # The supervised network is trained once a fold, so its three blends would understate it.
    pooled = baseline, AGGREGATES, EMBEDDINGS, SHUFFLED_EDGES
    variances = [np.var(rungs[name].by_seed, ddof=1) for name in pooled]
    luck = float(np.sqrt(np.mean(variances)))

    def gains(rival: str, *names: str) -> dict[str, Estimate]:
        compared = {name: scores[name] for name in (rival, *names)}
        plain = compare(labels, compared, _payers(climb), against=rival)
        return {name: widened(plain[name], luck) for name in names}

    by_fold = {
        name: np.subtract(rungs[name].by_fold, rungs[baseline].by_fold).tolist()
        for name in challengers
    }
    controls = {EMBEDDINGS: SHUFFLED_EDGES, climb.network: SHUFFLED_NETWORK}
    embeddings, network = (
        gains(better(AGGREGATES, control), n)[n] for n, control in controls.items()
    )
    return Evidence(
        baseline, luck, gains(baseline, *challengers), by_fold, embeddings, network, climb.network
    )


def _has_unseen_entity(climb: Climb) -> np.ndarray:
    table, unseen = climb.table, []
    for fold in climb.folds:
        start, tested = fold.at[fold.test][0], fold.test_rows
        new = [is_unseen(table, kind, start, tested[kind]).to_numpy() for kind in table.entities]
        unseen.append(np.any(new, axis=0))
    return np.concatenate(unseen)


def _subset(climb: Climb, rows: np.ndarray, baseline: str) -> Subset:
    labels = climb.column("label").to_numpy()[rows]
    scores = {name: score[rows] for name, score in climb.scores.items()}
    levels = {name: average_precision(labels, score) for name, score in scores.items()}
    graph = AGGREGATES, EMBEDDINGS, climb.network
    gains = dict.fromkeys(graph, Estimate(np.nan, np.nan, np.nan))
    if (labels == 1).any():
        compared = {name: scores[name] for name in (baseline, *graph)}
        gains = compare(labels, compared, _payers(climb).filter(rows), against=baseline)
    return Subset(len(labels), int((labels == 1).sum()), levels, {n: gains[n] for n in graph})


def _payers(climb: Climb) -> pl.Series:
    return climb.column(climb.table.entities[0])
