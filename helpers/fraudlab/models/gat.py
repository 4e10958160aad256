"""A graph attention network (GAT) over typed edges, or with `layer="hgt"` a graph transformer."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import Data
from torch_geometric.nn import MLP, GATv2Conv, HGTConv

from fraudlab.errors import FraudlabError


class GAT(nn.Module):
    """One layer for each hop of the `example` batch, which also gives the sizes of the inputs."""

    def __init__(self, example: Data, layer: str = "gat", width: int = 32, heads: int = 4) -> None:
        super().__init__()
        if layer not in ("gat", "hgt"):
            raise FraudlabError(f"There is no layer called '{layer}': use gat or hgt.")
        self.settings = {"layer": layer, "width": width, "heads": heads}
        relations = example.edge_attr.shape[1]
        self.types = [("payment", str(number), "payment") for number in range(relations)]
        self.encoder = nn.Linear(example.x.shape[1] + 3 + relations, width)
        self.own = nn.Sequential(
            nn.Dropout(0.35), nn.Linear(example.features.shape[1], 4 * width), nn.ReLU()
        )
        self.query = nn.Linear(4 * width, width)
        self.layers = nn.ModuleList(
            GATv2Conv(width, width // heads, heads, add_self_loops=False, residual=True)
            if layer == "gat"
            else HGTConv(width, width, (["payment"], self.types), heads)
            for _ in example.num_sampled_edges
        )
        self.head = MLP([5 * width, 4 * width, 1], norm=None, dropout=0.2)

    def encode(self, batch: Data) -> tuple[Tensor, Tensor]:
        """What each root's own features say, and every node's state before any message."""
        roots, own = batch.batch_size, self.own(batch.features)
        # A neighbour has one edge, so its state can say which relation it came by.
        came_by = pad(batch.edge_attr, (0, 0, roots, 0))
        state = self.encoder(torch.cat([batch.x, one_hot(batch.label, 3), came_by], 1)).relu()
        return own, torch.cat([state[:roots] + self.query(own), state[roots:]])

    def forward(self, batch: Data) -> Tensor:
        own, state = self.encode(batch)
        for hops, layer in zip(range(len(self.layers), 0, -1), self.layers, strict=True):
            # Only nodes that can still reach a root need a new state.
            targets, edges = (
                sum(batch.num_sampled_nodes[:hops]),
                sum(batch.num_sampled_edges[:hops]),
            )
            ends, relation = batch.edge_index[:, :edges], batch.edge_type[:edges]
            if isinstance(layer, HGTConv):
                typed = {each: ends[:, relation == n] for n, each in enumerate(self.types)}
                state = layer({"payment": state}, typed)["payment"][:targets].relu()
            else:
                state = layer((state, state[:targets]), ends).relu()
        return self.head(torch.cat([own, state], 1))
