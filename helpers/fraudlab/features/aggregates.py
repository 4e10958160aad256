"""Graph features with no network: what is known about a node's neighbours, and theirs."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fraudlab.features.history import all_rows
from fraudlab.graphs import DynamicGraph, Edges, Graph, Schedule
from fraudlab.progress import track

LOOK_BACK = 3  # in units of the longest history window, so 90 days of timestamps
Aggregates = dict[tuple[str, str], np.ndarray]  # by node type and name: a value a node, then a NaN


def neighbour_features(
    history: DynamicGraph, schedule: Schedule, at: pl.Series | None = None
) -> pl.DataFrame:
    """One- and two-hop aggregates over the recent graph at each row's latest snapshot."""
    table = history.table
    rows = all_rows(table, at).to_numpy()
    parts = []
    for snapshot, run in track(
        list(schedule.by_snapshot(table.clock.to_numpy()[rows])), "Neighbours"
    ):
        nodes = {kind: numbers[rows[run]] for kind, numbers in history.nodes.items()}
        parts.append(
            pl.DataFrame(aggregate_columns(aggregates_at(history, schedule, snapshot), nodes))
        )
    return pl.concat(parts, rechunk=True)


def aggregates_at(history: DynamicGraph, schedule: Schedule, snapshot: float) -> Aggregates:
    """Every node's aggregates at one snapshot."""
    table, window = history.table, max(schedule.windows.values())
    graph = history.before(snapshot, since=snapshot - LOOK_BACK * window)
    recent_frauds = table.frauds_reported(snapshot - window, snapshot)
    # The extra last entry absorbs rows that have no such entity (-1).
    hit = {kind: torch.zeros(count + 1) for kind, count in graph.num_nodes.items()}
    for kind, flags in hit.items():
        flags[torch.tensor(history.nodes[kind][recent_frauds])] = 1
    return {
        (kind, name): np.append(values.float().numpy(), np.float32("nan"))
        for kind, name, values in node_aggregates(graph, hit)
    }


def aggregate_columns(
    aggregates: Aggregates, nodes: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """For some payments' nodes. One newer than the snapshot, or absent (-1), gets the NaN."""
    return {
        f"{kind}.{name}": values[np.minimum(nodes[kind], len(values) - 1)]
        for (kind, name), values in aggregates.items()
    }


def node_aggregates(graph: Graph, hit: dict[str, Tensor]) -> Iterator[tuple[str, str, Tensor]]:
    """(node type, feature name, one value per node). `hit` is 1 where fraud was lately known."""
    for (other, kind), edges in graph.relations.items():
        count, other_count = graph.num_nodes[kind], graph.num_nodes[other]
        degree = torch.bincount(edges.target, minlength=count)
        other_degree = torch.bincount(edges.source, minlength=other_count)
        own_hit = hit[kind][edges.target]
        # Two hops out and back would read a node's own label again, so it is taken out.
        others_hit = _sum(edges.reversed(), own_hit, other_count)[edges.source] - own_hit
        # One more in the divisor keeps a shop with two customers from looking certain.
        exposure = others_hit / other_degree[edges.source]
        worst = torch.zeros(count).scatter_reduce(0, edges.target, exposure, "amax")
        popularity = other_degree[edges.source].log()
        yield kind, f"{other}_degree", degree
        yield kind, f"{other}_log_degree", _sum(edges, popularity, count) / degree
        yield kind, f"{other}_hit_share", _sum(edges, hit[other][edges.source], count) / degree
        yield kind, f"{other}_two_hop_hit_share", _sum(edges, exposure, count) / degree
        yield kind, f"{other}_two_hop_hit_max", worst


def _sum(edges: Edges, per_edge: Tensor, num_targets: int) -> Tensor:
    return torch.zeros(num_targets).index_add_(0, edges.target, per_edge)
