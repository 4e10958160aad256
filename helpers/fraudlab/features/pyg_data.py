"""A whole table as PyG's `HeteroData` or `TemporalData`, for a training loop of your own."""

from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import HeteroData, TemporalData

from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.features.history import all_rows, history_features, row_features
from fraudlab.features.time_index import horizon
from fraudlab.graphs import DynamicGraph, plan_schedule


def hetero_data(table: Table) -> HeteroData:
    """A node for each payment, joined both ways to a node for each of its entities."""
    if "payment" in table.entities:
        raise FraudlabError("The rows' node type is 'payment': give that entity another name.")
    data, graph, payments = HeteroData(), DynamicGraph.of(table), _payments(table)
    data["payment"].update(payments)
    same = table.mapping.same_accounts
    for role, nodes in graph.nodes.items():
        kind = same[0] if role in same else role
        rows = torch.from_numpy(np.flatnonzero(nodes >= 0))
        ends, time = torch.stack([rows, torch.tensor(nodes)[rows]]), payments["time"][rows]
        data[kind].update(
            {"num_nodes": len(graph.names[role]), "names": graph.names[role].to_list()}
        )
        data["payment", f"has_{role}", kind].update({"edge_index": ends, "time": time})
        data[kind, f"{role}_of", "payment"].update({"edge_index": ends.flip(0), "time": time})
    return data


def temporal_data(
    table: Table, source: str | None = None, target: str | None = None
) -> TemporalData:
    """An event for each payment, between two of its entities: by default the first two."""
    source, target = source or table.entities[0], target or table.entities[1]
    if source == target or not {source, target} <= set(table.entities):
        raise FraudlabError(f"Name two different entities of {', '.join(table.entities)}.")
    graph, payments = DynamicGraph.of(table), _payments(table)
    shared = {source, target} == set(table.mapping.same_accounts)
    offsets = np.array([[0], [0 if shared else len(graph.names[source])]])
    ends = np.stack([graph.nodes[source], graph.nodes[target]]).astype(np.int64)
    missing, ends = ends < 0, ends + offsets
    # An empty cell gets a node of its own, so that no row is lost and no two are joined by it.
    ends[missing] = offsets.max() + len(graph.names[target]) + np.arange(missing.sum())
    src, dst = torch.from_numpy(ends)
    others = {name: payments[name] for name in ("y", "labels_known", "source_row")}
    return TemporalData(src, dst, payments["time"], payments["x"], **others)


def _payments(table: Table) -> dict[str, Any]:
    """In time order. Payment i may read the labels `y[: labels_known[i]]`, and -1 is no label."""
    windows = plan_schedule(table).windows
    features = row_features(table).hstack(history_features(table, windows))
    values, time = features.to_torch(), table.rows["time"]
    time = time.dt.epoch("us") if table.mapping.has_timestamps else time
    whole = (time % 1 == 0).all()  # PyG's samplers take no other times

    def integers(column: pl.Series) -> Tensor:
        return torch.tensor(column.cast(pl.Int64).to_numpy())

    return {
        # Signed logs need no scale, which would have to be fitted to some period.
        "x": values.abs().log1p().copysign(values).nan_to_num(0, 0, 0).contiguous(),
        "missing": ~values.isfinite(),
        "y": integers(table.rows["label"].fill_null(-1)),
        "time": integers(time) if whole else torch.tensor(time.to_numpy()),
        "labels_known": integers(horizon(table, all_rows(table, None), labels=True)),
        "source_row": integers(table.rows["source_row"].cast(pl.Int64).fill_null(-1)),
        "feature_names": features.columns,
    }
