"""The feature matrix, built the same way for training and for scoring."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fraudlab.datasets import Table
from fraudlab.features import history_features, neighbour_features, row_features
from fraudlab.features.history import all_rows
from fraudlab.features.stand_ins import StandIns, with_clean_start, with_stand_ins
from fraudlab.features.temporal_graph import relations
from fraudlab.features.time_index import codes_of
from fraudlab.graphs import DynamicGraph, Schedule
from fraudlab.models.embeddings import Embedder
from fraudlab.models.links import LinkSettings, train_rgcn
from fraudlab.pipeline.settings import Settings, kind_of

log = logging.getLogger(__name__)
# The last group of features that a kind of model reads. For the others it is "history".
FEATURE_SETS = {"history": "history", "aggregates": "graph aggregates", "embeddings": "embeddings"}


@dataclass(frozen=True)
class Featurizer:
    """What is fixed in training. `kind` is that of the model, and only "embeddings" has an R-GCN.

    `names` are the ids of its nodes. With a `scheduler`, which is never saved, a Dask cluster
    computes the row and history features.
    """

    schedule: Schedule
    kind: str
    embedder: Embedder | None = None
    names: dict[str, pl.Series] = field(default_factory=dict)
    stand_ins: StandIns = field(default_factory=dict)
    scheduler: str | None = None

    @property
    def reads_snapshots(self) -> bool:
        return FEATURE_SETS.get(self.kind, "history") != "history"

    @classmethod
    def for_model(cls, table: Table, schedule: Schedule, settings: Settings) -> Featurizer:
        if (kind := kind_of(settings.model)) not in ("auto", "embeddings"):
            return cls(schedule, kind, scheduler=settings.scheduler)
        fitted = cls.fit(table, schedule, settings.links, settings.seed, settings.device)
        return replace(fitted, scheduler=settings.scheduler)

    @classmethod
    def fit(
        cls,
        table: Table,
        schedule: Schedule,
        settings: LinkSettings | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> Featurizer:
        """With a network, trained on the initial window."""
        initial = DynamicGraph.of(table.before(schedule.first_snapshot))
        graph = initial.before(schedule.first_snapshot)
        nodes = ", ".join(f"{count:,} {kind} nodes" for kind, count in graph.num_nodes.items())
        log.info("Training the R-GCN on the first %s rows: %s", f"{len(initial.table):,}", nodes)
        network = train_rgcn(graph, settings, seed, device)
        return cls(schedule, "embeddings", Embedder.freeze(network, graph), initial.names)

    def groups(self, table: Table, at: pl.Series | None = None) -> dict[str, pl.DataFrame]:
        """The features of the rows `at`, by group."""
        at = all_rows(table, at)
        log.info("Computing features for %s rows", f"{len(at):,}")
        groups = self._plain_groups(table, at)
        if self.reads_snapshots:
            groups |= self._graph_groups(DynamicGraph.of(table, self.names), at)
        return self._with_stand_ins(groups, table, at)

    def training_groups(
        self, table: Table, at: pl.Series, span: range
    ) -> tuple[dict[str, pl.DataFrame], pl.DataFrame]:
        """The same for fitting, and the row and history features of all rows in `span`."""
        every = pl.concat([at, pl.Series(np.arange(span.start, span.stop, dtype=np.uint32))])
        every = every.unique().sort()
        log.info("Computing features for %s rows", f"{len(every):,}")
        plain = self._with_stand_ins(self._plain_groups(table, every), table, every)
        groups = {name: group[every.search_sorted(at)] for name, group in plain.items()}
        groups["history"] = with_clean_start(groups["history"], table, at)
        spanned = side_by_side(*plain.values()).slice(every.search_sorted(span.start), len(span))
        spanned = spanned[np.arange(len(span))]  # a slice would keep the whole alive
        del plain
        if self.reads_snapshots:
            groups |= self._graph_groups(DynamicGraph.of(table, self.names), at)
        return groups, spanned

    def groups_with(
        self, own: pl.DataFrame, history: DynamicGraph, at: pl.Series
    ) -> dict[str, pl.DataFrame]:
        """The same, for a caller that has the rows' `own` features and the graph at hand."""
        groups = {"row only": own, "history": self.history_columns(history.table, at)}
        if self.reads_snapshots:
            groups |= self._graph_groups(history, at)
        return self._with_stand_ins(groups, history.table, at)

    def _plain_groups(self, table: Table, at: pl.Series) -> dict[str, pl.DataFrame]:
        if self.scheduler and len(at):
            from fraudlab.pipeline.cluster import features_on_cluster  # Dask takes a second

            own, history = features_on_cluster(self.scheduler, table, self.schedule.windows, at)
        else:
            own, history = row_features(table, at), self.history_columns(table, at)
        return {"row only": own, "history": history}

    def _with_stand_ins(
        self, groups: dict[str, pl.DataFrame], table: Table, at: pl.Series
    ) -> dict[str, pl.DataFrame]:
        return {
            name: with_stand_ins(group, table, at, self.stand_ins) for name, group in groups.items()
        }

    def _graph_groups(self, history: DynamicGraph, at: pl.Series) -> dict[str, pl.DataFrame]:
        groups = {"graph aggregates": neighbour_features(history, self.schedule, at)}
        if self.embedder:
            groups["embeddings"] = self.embedder.features(history, self.schedule, at)
        return groups

    def matrix(self, table: Table, at: pl.Series | None = None) -> pl.DataFrame:
        return side_by_side(*self.groups(table, at).values())

    def history_columns(self, table: Table, at: pl.Series) -> pl.DataFrame:
        """`history_features`, which reads only rows that share an entity with one of `at`.

        Where those are few, leaving out the others spares a small job most of a long history.
        """
        if 0 < len(at) < len(table) / 100:
            nodes = {kind: codes_of(table, kind) for kind in table.entities}
            rows, related = at.to_numpy(), np.zeros(table.rows_seen_by(at[-1]), bool)
            related[rows] = True
            for kind, role in relations(table.mapping):
                asked = nodes[kind][rows]
                related |= np.isin(nodes[role][: len(related)], asked[asked >= 0], kind="table")
            if related.sum() < len(table) / 2:
                kept = pl.Series(related).arg_true()
                table, at = table.with_rows(table.rows[kept]), kept.search_sorted(at)
        return history_features(table, self.schedule.windows, at)


def feature_sets(groups: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Each group of features together with all the groups before it."""
    frames = list(groups.values())
    return {name: side_by_side(*frames[: step + 1]) for step, name in enumerate(groups)}


def side_by_side(*groups: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column for group in groups for column in group])
