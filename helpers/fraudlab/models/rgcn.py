"""The relational graph convolutional network (R-GCN), in plain torch."""

from collections.abc import Iterable, Sequence
from itertools import permutations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fraudlab.graphs import Block, Graph, Neighbours, Relation
from fraudlab.models.gradient import first_and_all, gradient_along_reversed_edges


@gradient_along_reversed_edges
def neighbour_mean(vectors: Tensor, neighbours: Neighbours) -> Tensor:
    """[targets, width]. Gathers and averages in one pass, so no message is ever stored."""
    return F.embedding_bag(
        neighbours.index,
        vectors,
        neighbours.offsets,
        mode="sum",
        per_sample_weights=neighbours.weight.to(vectors.dtype),
        include_last_offset=True,
    )


class RGCNLayer(nn.Module):
    """A node's new vector: its own, transformed, plus each relation's transformed mean."""

    def __init__(self, relations: Iterable[Relation], width: int) -> None:
        super().__init__()
        self.relations = list(relations)
        self.own = nn.Linear(width, width)
        self.weight = nn.Parameter(torch.randn(len(self.relations), width, width) / width**0.5)

    def forward(self, block: Block, vectors: dict[str, Tensor]) -> dict[str, Tensor]:
        out, vectors = {}, dict(vectors)
        for kind, count in block.num_targets.items():
            targets, vectors[kind] = first_and_all(vectors[kind], count)
            out[kind] = self.own(targets)
        for (source, target), weight in zip(self.relations, self.weight, strict=True):
            if neighbours := block.neighbours.get((source, target)):
                # A mean and a product commute, so multiply on the side that has fewer nodes.
                if len(vectors[source]) < neighbours.num_targets:
                    out[target] += neighbour_mean(vectors[source] @ weight, neighbours)
                else:
                    out[target] += neighbour_mean(vectors[source], neighbours) @ weight
        return out


class RGCN(nn.Module):
    """An embedding table per node type, and the layers that mix it along edges.

    A node's input is its type's shared vector plus its own row of the table. A node that came
    after training has no row, and starts from the shared vector alone.
    """

    def __init__(self, num_nodes: dict[str, int], width: int = 64, layers: int = 2) -> None:
        super().__init__()
        self.kinds, self.width = list(num_nodes), width
        self.tables = nn.ParameterList(0.1 * torch.randn(n, width) for n in num_nodes.values())
        self.tables.requires_grad_(False)  # training updates only the rows that a batch touches
        self.shared = nn.Parameter(0.1 * torch.randn(len(self.kinds), width))
        relations = list(permutations(self.kinds, 2))
        self.layers = nn.ModuleList(RGCNLayer(relations, width) for _ in range(layers))

    def table(self, kind: str) -> Tensor:
        return self.tables[self.kinds.index(kind)]

    def forward(self, blocks: Sequence[Block], rows: dict[str, Tensor]) -> dict[str, Tensor]:
        """From the input nodes' table rows to the last block's targets."""
        vectors = {kind: rows[kind] + self.shared[at] for at, kind in enumerate(self.kinds)}
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            vectors = layer(block, {k: v.relu_() for k, v in vectors.items()} if depth else vectors)
        return vectors

    @torch.no_grad()
    def embed(self, graph: Graph) -> dict[str, Tensor]:
        """Unit vectors [nodes + 1, width] from all neighbours, one whole layer at a time.

        The extra last row is the embedding of an unseen node: no row of its own, and no edges.
        """
        padded = Graph({kind: count + 1 for kind, count in graph.num_nodes.items()}, graph.edges)
        rows = {}
        for kind, count in graph.num_nodes.items():
            trained = self.table(kind)[:count]
            rows[kind] = F.pad(trained, (0, 0, 0, count + 1 - len(trained)))
        vectors = self([Block.whole(padded, self.shared.device)] * len(self.layers), rows)
        return {kind: F.normalize(vector, dim=1) for kind, vector in vectors.items()}
