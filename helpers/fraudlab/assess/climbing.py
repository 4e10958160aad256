"""Every rung of the ladder on every fold, with the same effort spent on each."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl
import xgboost

from fraudlab.datasets import Table
from fraudlab.graphs import Schedule
from fraudlab.models.temporal.graph import with_shuffled_edges
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.models.temporal.training import TemporalSettings
from fraudlab.models.xgboost import fit_xgboost_by_seed, predict
from fraudlab.pipeline.featurizer import Featurizer, side_by_side
from fraudlab.pipeline.ladder import Split, rungs, shuffled_embeddings
from fraudlab.pipeline.temporal import Span, first_row
from fraudlab.progress import track

log = logging.getLogger(__name__)
GRAPH_FREE = ("row only", "history")
GRAPH = AGGREGATES, EMBEDDINGS, TEMPORAL = "graph aggregates", "embeddings", "temporal network"
CONTROLS = {EMBEDDINGS: "shuffled edges", TEMPORAL: "shuffled temporal"}
FITS = 3  # of each rung on each fold, which differ in the trees' seed
# Six temporal networks are trained, so each takes a smaller sample than `train`'s one does.
ANEW = TemporalSettings(legitimate=2_000, patience=3)
GOING_ON = TemporalSettings(legitimate=2_000, most_steps=60, patience=1)


@dataclass(frozen=True)
class Climb:
    """The folds' test rows, end to end, and what each rung made of them.

    `at` are their positions in `table`. `fits[rung]` holds scores [FITS, rows], and
    `latest_trees[rung]` the first fit of the last fold, with which `latest_network` is blended.
    """

    table: Table
    featurizer: Featurizer
    folds: list[Split]
    at: pl.Series
    fold: np.ndarray
    fits: dict[str, np.ndarray]
    latest_trees: dict[str, xgboost.Booster]
    latest_network: TemporalNetwork

    @property
    def scores(self) -> dict[str, np.ndarray]:
        """The mean of the fits, which owes less to luck than any one of them."""
        return {rung: fits.mean(0) for rung, fits in self.fits.items()}

    def column(self, name: str) -> pl.Series:
        return self.table.rows[name].gather(self.at)


def climb(
    table: Table, schedule: Schedule, folds: list[Split], seed: int = 0, device: str = "auto"
) -> Climb:
    # A row's features depend on its own past alone, and the network on the initial window,
    # whose own rows get no embeddings. So one set of features serves every fold.
    needed = pl.concat([fold.at for fold in folds]).unique().sort()
    featurizer = Featurizer.fit(table, schedule, seed=seed, device=device)
    firsts = [first_row(table, fold.at[fold.fitting][-1] + 1) or 0 for fold in folds]
    spanned = range(min(firsts), len(folds[-1].table))
    groups, every_row = featurizer.training_groups(table, needed, spanned)
    ladder = rungs(groups)
    log.info("Training the control's R-GCN on shuffled edges")
    shuffled = shuffled_embeddings(table, schedule, needed, seed=seed, device=device)
    ladder[CONTROLS[EMBEDDINGS]] = side_by_side(ladder[AGGREGATES], shuffled)
    cuts = [cut for cut, _ in schedule.by_cut(table.clock.to_numpy())]
    links = {TEMPORAL: table, CONTROLS[TEMPORAL]: with_shuffled_edges(table, cuts, seed)}

    scores: dict[str, list[np.ndarray]] = {rung: [] for rung in (*ladder, *links)}
    latest: dict[str, list[xgboost.Booster]] = {}
    networks: dict[str, TemporalNetwork] = {}
    for number, fold in enumerate(folds):
        log.info("Fold %d of %d: fitting each rung %d times", number + 1, len(folds), FITS)
        first_seed = (seed * len(folds) + number) * FITS
        for rung, columns in track(ladder.items(), f"Fold {number + 1}"):
            features = columns[needed.search_sorted(fold.at)]
            parts = fold.part(features, fold.fitting), fold.part(features, fold.validation)
            forests = fit_xgboost_by_seed(
                *parts, None, range(first_seed, first_seed + FITS), device
            )
            scores[rung].append(np.stack([predict(each, features[fold.test]) for each in forests]))
            latest[rung] = forests
        for rung, linked in links.items():
            log.info("Fold %d of %d: training the %s", number + 1, len(folds), rung)
            features = every_row[firsts[number] - spanned.start : len(fold.table) - spanned.start]
            training = GOING_ON if number else ANEW, first_seed, device
            span = Span(linked, firsts[number], features, schedule.windows, *training)
            # Each fold goes on from the last one's network, which saw only earlier rows.
            trained = span.validated(fold, latest["history"][0], networks.get(rung))
            networks[rung], log_odds = trained.network, trained.test_log_odds
            own = features[fold.at[fold.test] - span.first]
            blends = [networks[rung].blend(log_odds, predict(t, own)) for t in latest["history"]]
            scores[rung].append(np.stack(blends))
    tested = [fold.at[fold.test] for fold in folds]
    fold_of_row = np.repeat(np.arange(len(folds)), list(map(len, tested)))
    fits = {rung: np.hstack(parts) for rung, parts in scores.items()}
    trees = {rung: latest.get(rung, latest["history"])[0] for rung in scores}
    return Climb(
        table, featurizer, folds, pl.concat(tested), fold_of_row, fits, trees, networks[TEMPORAL]
    )
