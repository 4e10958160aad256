"""GTAN, the gated temporal attention network of Xiang et al."""

import torch
from torch import Tensor, nn

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import Data
from torch_geometric.nn import MLP, TransformerConv


class GTAN(nn.Module):
    """Each payment's attributes plus an embedding of its label, then gated attention per hop.

    PyG's `TransformerConv` with `beta` is the paper's layer: dot-product attention over the
    neighbours, and a gate between that message and the node itself. Unlike the paper's, it is told
    which relation each edge is of, so that it can tell money sent from money received.
    """

    def __init__(self, example: Data, width: int = 32, heads: int = 4) -> None:
        super().__init__()
        self.settings = {"width": width, "heads": heads}
        self.attributes = MLP([example.x.shape[1], width, width], norm=None)
        self.label = nn.Embedding(3, width)  # legitimate, fraud, and not known yet
        nn.init.normal_(self.label.weight, std=0.3)
        self.own = nn.Sequential(
            nn.Dropout(0.35), nn.Linear(example.features.shape[1], 4 * width), nn.ReLU()
        )
        self.layers = nn.ModuleList(
            TransformerConv(
                width, width // heads, heads, beta=True, edge_dim=example.edge_attr.shape[1]
            )
            for _ in example.num_sampled_edges
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.layers)
        self.head = MLP([5 * width, 4 * width, 1], norm=None, dropout=0.2)

    def forward(self, batch: Data) -> Tensor:
        state = self.attributes(batch.x) + self.label(batch.label)
        for done, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            hops = len(self.layers) - done
            targets, edges = (
                sum(batch.num_sampled_nodes[:hops]),
                sum(batch.num_sampled_edges[:hops]),
            )
            state = norm(
                layer(
                    (state, state[:targets]), batch.edge_index[:, :edges], batch.edge_attr[:edges]
                )
            ).relu()
        return self.head(torch.cat([self.own(batch.features), state], 1))
