"""Every rung of the ladder on every fold, with the same effort spent on each."""

import logging
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.features.temporal_graph import with_shuffled_edges
from fraudlab.graphs import Schedule
from fraudlab.models.training import TrainingSettings
from fraudlab.models.xgboost import fit_xgboost_by_seed
from fraudlab.pipeline.featurizer import Featurizer, feature_sets, side_by_side
from fraudlab.pipeline.ladder import Fitted, Ladder, shuffled_embeddings
from fraudlab.pipeline.networks import Span, first_row
from fraudlab.pipeline.settings import NETWORK_NAMES, Settings, kind_of
from fraudlab.pipeline.split import Split
from fraudlab.progress import track

log = logging.getLogger(__name__)
GRAPH_FREE = ("row only", "history")
AGGREGATES, EMBEDDINGS = "graph aggregates", "embeddings"
SHUFFLED_EDGES, SHUFFLED_NETWORK = "shuffled edges", "shuffled network"
FITS = 3  # of each rung on each fold, which differ in the trees' seed
# Six networks are trained, so each takes a smaller sample than `train`'s one does.
ANEW = TrainingSettings(legitimate=2_000, patience=3)
GOING_ON = TrainingSettings(legitimate=2_000, most_steps=60, patience=1)


@dataclass(frozen=True)
class Climb:
    """The folds' test rows, end to end, and what each rung made of them.

    `at` are their positions in `table`. `fits[rung]` holds scores [FITS, rows], and
    `latest[rung]` the model of the last fold. `network` names the supervised network's rung.
    """

    table: Table
    featurizer: Featurizer
    folds: list[Split]
    at: pl.Series
    fold: np.ndarray
    fits: dict[str, np.ndarray]
    latest: dict[str, Fitted]
    network: str

    @property
    def scores(self) -> dict[str, np.ndarray]:
        """The mean of the fits, which owes less to luck than any one of them."""
        return {rung: fits.mean(0) for rung, fits in self.fits.items()}

    def column(self, name: str) -> pl.Series:
        return self.table.rows[name].gather(self.at)


def climb(table: Table, schedule: Schedule, folds: list[Split], settings: Settings) -> Climb:
    seed, device, network = settings.seed, settings.device, NETWORK_NAMES[kind_of(settings.model)]
    # A row's features depend on its own past alone, and the network on the initial window,
    # whose own rows get no embeddings. So one set of features serves every fold.
    needed = pl.concat([fold.at for fold in folds]).unique().sort()
    featurizer = Featurizer.fit(table, schedule, seed=seed, device=device)
    firsts = [first_row(table, fold.at[fold.training][-1] + 1) or 0 for fold in folds]
    spanned = range(min(firsts), len(folds[-1].rows))
    groups, every_row = featurizer.training_groups(table, needed, spanned)
    log.info("Training the control's R-GCN on shuffled edges")
    shuffled = shuffled_embeddings(table, schedule, needed, seed=seed, device=device)
    snapshots = [snapshot for snapshot, _ in schedule.by_snapshot(table.clock.to_numpy())]
    links = {network: table, SHUFFLED_NETWORK: with_shuffled_edges(table, snapshots, seed)}

    latest: dict[str, Fitted] = {}
    scores: list[dict[str, np.ndarray]] = []
    for number, (fold, first) in enumerate(zip(folds, firsts, strict=True)):
        log.info("Fold %d of %d: fitting each model %d times", number + 1, len(folds), FITS)
        first_seed = (seed * len(folds) + number) * FITS
        seeds = range(first_seed, first_seed + FITS)
        fit = partial(fit_xgboost_by_seed, rounds=None, seeds=seeds, device=device)
        own = needed.search_sorted(fold.at)
        features = feature_sets({name: group[own] for name, group in groups.items()})
        features[SHUFFLED_EDGES] = side_by_side(features[AGGREGATES], shuffled[own])
        ladder = Ladder(table, fold, features, None, fit)
        latest |= {name: ladder.fit(name) for name in track(features, f"Fold {number + 1}")}
        training = replace(settings, seed=first_seed, training=GOING_ON if number else ANEW)
        rows = every_row[first - spanned.start : len(fold.rows) - spanned.start]
        for name, linked in links.items():
            log.info("Fold %d of %d: training %s", number + 1, len(folds), name)
            span = Span(linked, first, rows, schedule.windows, training)
            # Each fold goes on from the last one's network, which saw only earlier rows.
            start = latest[name].network if number else None
            latest[name] = replace(ladder, span=span).fit(settings.model, start)
        scores.append({name: fitted.tests for name, fitted in latest.items()})

    tested = [fold.at[fold.test] for fold in folds]
    fold_of_row = np.repeat(np.arange(len(folds)), list(map(len, tested)))
    fits = {name: np.hstack([each[name] for each in scores]) for name in latest}
    return Climb(table, featurizer, folds, pl.concat(tested), fold_of_row, fits, latest, network)
