"""The layer of Hu et al.'s Heterogeneous Graph Transformer, for the account graph.

It equals PyG's `HGTConv` given the same weights. That layer transforms every node once for each
relation that its type could have, and is many times slower on trees, where a node has one.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.utils import scatter, softmax

from fraudlab.graphs.accounts import KINDS, RELATIONS, SOURCE_KIND


def by_type(layers: Sequence[Callable] | nn.ModuleList, types: Tensor, rows: Tensor) -> Tensor:
    """Each row through its type's layer. Quick when rows of one type lie together."""
    found, lengths = types.unique_consecutive(return_counts=True)
    runs = zip(found.tolist() or [0], rows.split(lengths.tolist() or [0]), strict=True)
    return torch.cat([layers[number](run) for number, run in runs])


class HGTLayer(nn.Module):
    """Queries, keys and values by kind of node; then a matrix per relation and head."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (
            nn.ModuleList(nn.Linear(width, width) for _ in KINDS) for _ in range(4)
        )
        unchanged = torch.eye(width // heads).repeat(len(RELATIONS), heads, 1, 1)
        self.key_turn, self.value_turn = (nn.Parameter(unchanged.clone()) for _ in range(2))
        self.prior = nn.Parameter(torch.ones(len(RELATIONS), heads))
        self.gate = nn.Parameter(torch.ones(len(KINDS)))

    def forward(self, ends: tuple[Tensor, Tensor], edge_index: Tensor, edge_type: Tensor) -> Tensor:
        """`ends` holds the states of all nodes, and of the first few, which are the targets."""
        (state, targets), (source, target) = ends, edge_index
        kind = edge_type.new_zeros(len(state))  # a node that sends nothing is a root: an account
        kind[source] = edge_type.new_tensor(SOURCE_KIND)[edge_type]
        kind, senders = kind[: len(targets)], state.index_select(0, source)
        shape = len(source), *self.key_turn.shape[1:3]  # edges, heads, width of a head
        query = by_type(self.query, kind, targets).index_select(0, target).view(shape)
        key = by_type(_turned(self.key, self.key_turn), edge_type, senders).view(shape)
        value = by_type(_turned(self.value, self.value_turn), edge_type, senders).view(shape)
        score = (query * key).sum(-1) * self.prior.index_select(0, edge_type) / shape[2] ** 0.5
        weight = softmax(score, target, num_nodes=len(targets))
        heard = scatter((value * weight[..., None]).flatten(1), target, dim_size=len(targets))
        gate = self.gate.sigmoid().index_select(0, kind)[:, None]
        return gate * by_type(self.out, kind, nn.functional.gelu(heard)) + (1 - gate) * targets


def _turned(layers: nn.ModuleList, turns: Tensor) -> list[Callable]:
    """Per relation, its source's layer and then its own matrices, folded into one product."""

    def folded(relation: int, rows: Tensor) -> Tensor:
        layer = layers[int(SOURCE_KIND[relation])]
        turn = torch.block_diag(*turns[relation])
        return torch.addmm(layer.bias @ turn, rows, layer.weight.T @ turn)

    return [lambda rows, n=n: folded(n, rows) for n in range(len(RELATIONS))]
