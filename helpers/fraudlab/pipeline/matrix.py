"""The feature matrix, built the same way for training and for scoring."""

import logging
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.features import history_features, neighbour_features, row_features
from fraudlab.graphs import GraphHistory, Schedule
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import LinkSettings, train_rgcn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Featurizer:
    """All that is fixed on the initial window. `names` are the ids of the network's nodes."""

    schedule: Schedule
    embedder: Embedder
    names: dict[str, pl.Series]

    @classmethod
    def fit(
        cls,
        table: Table,
        schedule: Schedule,
        settings: LinkSettings | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> Featurizer:
        initial = GraphHistory.of(table.before(schedule.first_cut))
        graph = initial.before(schedule.first_cut)
        nodes = ", ".join(f"{count:,} {kind} nodes" for kind, count in graph.num_nodes.items())
        log.info("Training the R-GCN on the first %s rows: %s", f"{len(initial.table):,}", nodes)
        network = train_rgcn(graph, settings, seed, device)
        return cls(schedule, Embedder.freeze(network, graph), initial.names)

    def groups(self, table: Table, at: pl.Series | None = None) -> dict[str, pl.DataFrame]:
        """The features of the rows `at`, by rung of the ladder."""
        log.info("Computing history features for %s rows", f"{len(table if at is None else at):,}")
        history = GraphHistory.of(table, self.names)
        own, past = row_features(table, at), self.history_columns(history, at)
        log.info("Computing graph aggregates and embeddings at each cut")
        return {
            "row only": own,
            "history": past,
            "graph aggregates": neighbour_features(history, self.schedule, at),
            "embeddings": self.embedder.features(history, self.schedule, at),
        }

    def matrix(self, table: Table, at: pl.Series | None = None) -> pl.DataFrame:
        return side_by_side(*self.groups(table, at).values())

    def history_columns(self, history: GraphHistory, at: pl.Series | None) -> pl.DataFrame:
        """`history_features`, which reads only rows that share an entity with one of `at`.

        Where those are few, leaving out the others spares a small job most of a long history.
        """
        table, nodes = history.table, history.nodes
        if at is not None and len(at):
            rows, related = at.to_numpy(), np.zeros(at[-1] + 1, bool)
            related[rows] = True
            roles = [*zip(nodes, nodes, strict=True), *permutations(table.mapping.same_accounts, 2)]
            for kind, role in roles:
                asked = nodes[kind][rows]
                related |= np.isin(nodes[role][: len(related)], asked[asked >= 0])
            if related.sum() < len(table) / 2:
                kept = pl.Series(related).arg_true()
                table, at = table.with_rows(table.rows[kept]), kept.search_sorted(at)
        return history_features(table, self.schedule.windows, at)


def side_by_side(*groups: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column for group in groups for column in group])
