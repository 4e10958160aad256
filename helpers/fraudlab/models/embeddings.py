"""A frozen R-GCN as features: each row gets the embeddings of its latest snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fraudlab.features.history import all_rows
from fraudlab.graphs import DynamicGraph, Graph, Schedule
from fraudlab.hardware import explain_out_of_memory
from fraudlab.models.rgcn import RGCN
from fraudlab.progress import track

COMPONENTS = 8
ROWS_AT_ONCE = 2**13  # so that the gathered vectors stay in the cache
TOO_LARGE = "embedding needs the whole graph, so use fewer months"


@dataclass(frozen=True)
class Embedded:
    """One snapshot's embeddings and components, by node type. The last row is an unseen node's."""

    vectors: dict[str, np.ndarray]
    components: dict[str, np.ndarray]

    def columns(self, nodes: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The features of some payments, given their nodes."""
        # Nodes newer than the snapshot, and absent ones (-1), both land on an unseen node's row.
        found = {kind: np.minimum(n, len(self.vectors[kind]) - 1) for kind, n in nodes.items()}
        vectors = {kind: self.vectors[kind][n] for kind, n in found.items()}
        columns = {
            f"{a}.{b}.link_score": (vectors[a] * vectors[b]).sum(1)
            for a, b in combinations(nodes, 2)
        }
        for kind, n in found.items():
            for number, column in enumerate(self.components[kind][n].T):
                columns[f"{kind}.embedding_{number}"] = column
        return columns


@dataclass(frozen=True)
class Embedder:
    """A trained network, and per node type the axes [width, components] that the trees see.

    A tree splits on one column at a time, and an embedding's own axes are arbitrary. Its first
    principal components put most of the variation into few columns.
    """

    network: RGCN
    axes: dict[str, Tensor]

    @classmethod
    def freeze(cls, network: RGCN, graph: Graph, components: int = COMPONENTS) -> "Embedder":
        """`graph` is the one that the network was trained on."""
        axes = {}
        with explain_out_of_memory(TOO_LARGE):
            embeddings = network.embed(graph)
        for kind, vectors in embeddings.items():
            _, directions = torch.linalg.eigh(torch.cov(vectors.T.cpu(), correction=0))
            axes[kind] = directions.flip(1)[:, :components].contiguous()
        return cls(network, axes)

    def features(
        self,
        history: DynamicGraph,
        schedule: Schedule,
        at: pl.Series | None = None,
        edges_from: DynamicGraph | None = None,
    ) -> pl.DataFrame:
        """Components of each entity's embedding, and the link score of each pair of entities.

        A control passes `edges_from` to embed the same nodes on other edges.
        """
        rows = all_rows(history.table, at).to_numpy()
        snapshots = list(schedule.by_snapshot(history.table.clock.to_numpy()[rows]))
        parts: list[pl.DataFrame] = []
        for snapshot, run in track(snapshots, "Embeddings"):
            with explain_out_of_memory(TOO_LARGE):
                embeddings = self.network.embed((edges_from or history).before(snapshot))
            parts += self.look_up(embeddings, {k: n[rows[run]] for k, n in history.nodes.items()})
        return pl.concat(parts, rechunk=True)

    def look_up(
        self, embeddings: dict[str, Tensor], nodes: dict[str, np.ndarray]
    ) -> Iterator[pl.DataFrame]:
        """Feature rows, in pieces, for the nodes of some payments."""
        embedded = self.project(embeddings)
        for start in range(0, len(next(iter(nodes.values()))), ROWS_AT_ONCE):
            piece = {kind: n[start : start + ROWS_AT_ONCE] for kind, n in nodes.items()}
            yield pl.DataFrame(embedded.columns(piece))

    def project(self, embeddings: dict[str, Tensor]) -> Embedded:
        """The part of a look-up that is done once for a snapshot."""
        vectors = {kind: each.cpu() for kind, each in embeddings.items()}
        components = {kind: (vectors[kind] @ axes).numpy() for kind, axes in self.axes.items()}
        return Embedded({kind: each.numpy() for kind, each in vectors.items()}, components)
