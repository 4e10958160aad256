"""A table's graph at any point in time."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fraudlab.datasets import Table
from fraudlab.datasets.table import Moment
from fraudlab.graphs.graph import Edges, Graph, Relation


@dataclass(frozen=True)
class DynamicGraph:
    """A table's graph as it grew.

    `names[kind][n]` is the id of node n, and `nodes[kind][i]` the node in row i, or -1 for none.
    Nodes are numbered as they first appear, so later rows never renumber earlier ones. The two
    types of a mapping's `same_accounts` share their numbers, and a transfer joins them both ways,
    so that a path can follow money from account to account.
    """

    table: Table
    names: dict[str, pl.Series]
    nodes: dict[str, np.ndarray]

    @classmethod
    def of(cls, table: Table, known: dict[str, pl.Series] | None = None) -> "DynamicGraph":
        """`known` names keep their numbers, as a trained embedding table needs."""
        names, nodes = {}, {}
        for kind in table.entities:
            column = table.rows[kind]
            seen = _ids_in_order(table, kind).unique(maintain_order=True).drop_nulls()
            if known:
                seen = pl.concat([known[kind].cast(pl.Categorical), seen]).unique(
                    maintain_order=True
                )
            numbers = pl.int_range(len(seen), dtype=pl.Int32, eager=True)
            names[kind] = seen.cast(pl.String).alias(kind)
            nodes[kind] = (
                column.to_physical()
                .replace_strict(seen.to_physical(), numbers, default=-1, return_dtype=pl.Int32)
                .to_numpy()
            )
        return cls(table, names, nodes)

    def before(self, moment: Moment, since: Moment = -np.inf) -> Graph:
        """The graph of rows strictly before `moment`, with one edge per distinct pair."""
        start, stop = self.table.rows_before(since), self.table.rows_before(moment)
        num_nodes = {
            kind: int(highest[stop - 1]) + 1 if stop else 0
            for kind, highest in self._highest.items()
        }
        edges = {}
        for relation, (pair_of_row, ends) in self._pairs.items():
            payments = torch.bincount(pair_of_row[start:stop], minlength=len(ends))
            made = (payments.bool() & (ends[:, 0] >= 0) & (ends[:, 1] >= 0)).nonzero().squeeze(1)
            edges[relation] = Edges(ends[made, 0], ends[made, 1], payments[made])
            if set(relation) == set(self.table.mapping.same_accounts):
                edges[relation] = _both_ways(edges[relation])
        return Graph(num_nodes, edges)

    def with_shuffled_edges(self, snapshots: list[float], seed: int = 0) -> "DynamicGraph":
        """A control: between snapshots, each node keeps its payments but gets random partners."""
        bounds = [0, *map(self.table.rows_before, snapshots), len(self.table)]
        nodes = {kind: column.copy() for kind, column in self.nodes.items()}
        for number, kind in enumerate(self.table.entities[1:]):
            rng = np.random.default_rng([seed, number])
            for start, stop in pairwise(bounds):
                rng.shuffle(nodes[kind][start:stop])
        return replace(self, nodes=nodes)

    @cached_property
    def _highest(self) -> dict[str, np.ndarray]:
        highest = {kind: np.maximum.accumulate(column) for kind, column in self.nodes.items()}
        if same := self.table.mapping.same_accounts:
            highest |= dict.fromkeys(same, np.maximum(highest[same[0]], highest[same[1]]))
        return highest

    @cached_property
    def _pairs(self) -> dict[Relation, tuple[Tensor, Tensor]]:
        """Each row's pair number, and each pair's two nodes [pairs, 2], found only once."""
        pairs = {}
        for a, b in combinations(self.nodes, 2):
            key = (self.nodes[a].astype(np.int64) + 1 << 32) + self.nodes[b] + 1
            distinct = pl.Series(key).unique().sort()
            numbers = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
            pair_of_row = pl.Series(key).replace_strict(distinct, numbers).to_numpy(writable=True)
            ends = np.stack(np.divmod(distinct.to_numpy(), 2**32), axis=1) - 1
            pairs[a, b] = torch.from_numpy(pair_of_row), torch.from_numpy(ends)
        return pairs


def _ids_in_order(table: Table, kind: str) -> pl.Series:
    if kind not in (same := table.mapping.same_accounts):
        return table.rows[kind]
    turn_by_turn = np.arange(2 * len(table)).reshape(2, -1).T.ravel()
    return pl.concat([table.rows[role] for role in same]).gather(turn_by_turn)


def _both_ways(edges: Edges) -> Edges:
    keys = torch.cat([(edges.source << 32) + edges.target, (edges.target << 32) + edges.source])
    pairs, number = keys.unique(return_inverse=True)
    payments = torch.zeros_like(pairs).index_add_(0, number, edges.payments.repeat(2))
    return Edges(pairs >> 32, pairs % 2**32, payments)


def build_graph(table: Table) -> Graph:
    """The graph of a whole table."""
    return DynamicGraph.of(table).before(np.inf)
