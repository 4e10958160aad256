"""The same graph for DGL, PyG and NetworkX."""

import os
from importlib.util import find_spec
from typing import Any

import networkx as nx
import torch

from fraudlab.errors import FraudlabError
from fraudlab.graphs.graph import Graph


def import_dgl() -> Any:
    """DGL on its PyTorch backend. Left to choose, it prints a notice and writes to ~/.dgl."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    if find_spec("dgl") is None:
        raise FraudlabError(
            "DGL is not installed: run `fraudlab install-dgl`, which needs a network."
        )
    import dgl

    return dgl


def to_dgl(graph: Graph) -> Any:
    """A heterograph with edge types such as "card_to_merchant", carrying `payments`."""
    relations = {(a, f"{a}_to_{b}", b): edges for (a, b), edges in graph.relations.items()}
    ends = {name: (edges.source, edges.target) for name, edges in relations.items()}
    heterograph = import_dgl().heterograph(ends, graph.num_nodes)
    for name, edges in relations.items():
        heterograph.edges[name].data["payments"] = edges.payments
    return heterograph


def to_pyg(graph: Graph) -> Any:
    """A `HeteroData` with the same edge types as `to_dgl`, carrying `payments`."""
    import fraudlab.pyg  # noqa: F401 (slow to import, and most callers never need it)

    # isort: split
    from torch_geometric.data import HeteroData

    data = HeteroData()
    for kind, count in graph.num_nodes.items():
        data[kind].num_nodes = count
    for (a, b), edges in graph.relations.items():
        data[a, f"{a}_to_{b}", b].edge_index = torch.stack([edges.source, edges.target])
        data[a, f"{a}_to_{b}", b].payments = edges.payments
    return data


def to_networkx(graph: Graph) -> nx.Graph:
    """An undirected graph of nodes such as ("card", 3), with `payments` on its edges."""
    drawing = nx.Graph()
    for (a, b), edges in graph.edges.items():
        columns = edges.source.tolist(), edges.target.tolist(), edges.payments.tolist()
        drawing.add_edges_from(
            ((a, source), (b, target), {"payments": payments})
            for source, target, payments in zip(*columns, strict=True)
        )
    return drawing
