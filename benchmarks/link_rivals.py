"""The same two-layer R-GCN and loss in DGL and in PyTorch Geometric (PyG).

Both use their library's stock layers, with torch's fastest stock optimizers.
"""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.link_graphs import RELATION
from fraudlab.graphs import Block, Graph, Sampler
from fraudlab.graphs.export import import_dgl, to_dgl
from fraudlab.models.links import LinkSettings, link_loss

SETTINGS = LinkSettings()
TABLE_RATE = 0.03  # DGL's validation AUC is level from here to 0.1, and lower below
# Dense fused Adam beats SparseAdam until a step touches only a small share of the table.
DENSE_UP_TO = 300_000


class Rival(nn.Module):
    """The embedding tables and the two optimizers."""

    def __init__(self, graph: Graph, layers: nn.Module, device: str) -> None:
        super().__init__()
        sparse = device == "cpu" and sum(graph.num_nodes.values()) > DENSE_UP_TO
        self.layers = layers.to(device)
        self.tables = nn.ModuleDict(
            {
                kind: nn.Embedding.from_pretrained(
                    0.1 * torch.randn(count, SETTINGS.width), freeze=False, sparse=sparse
                )
                for kind, count in graph.num_nodes.items()
            }
        ).to(device)
        rows = list(self.tables.parameters())
        self.optimizers = [
            torch.optim.Adam(self.layers.parameters(), SETTINGS.layer_rate, fused=True),
            torch.optim.SparseAdam(rows, TABLE_RATE)
            if sparse
            else torch.optim.Adam(rows, TABLE_RATE, fused=True),
        ]

    def descend(self, anchor: Tensor, real: Tensor, random: Tensor) -> Tensor:
        loss = link_loss(SETTINGS.sharpness, anchor, real, random)
        self.zero_grad()
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.step()
        return loss.detach()


class DglRival(Rival):
    """DGL's edge-prediction sampler and `HeteroGraphConv`, which is faster than `RelGraphConv`."""

    def __init__(self, graph: Graph, batch_size: int = SETTINGS.batch_size) -> None:
        dgl, width = import_dgl(), SETTINGS.width
        heterograph = to_dgl(graph)
        forward, backward = "card_to_merchant", "merchant_to_card"

        def layer() -> nn.ModuleDict:
            means = {
                name: dgl.nn.GraphConv(width, width, norm="right", bias=False)
                for name in (forward, backward)
            }
            return nn.ModuleDict(
                {"own": nn.Linear(width, width), "rest": dgl.nn.HeteroGraphConv(means)}
            )

        super().__init__(graph, nn.ModuleList([layer(), layer()]), "cpu")
        for name in (forward, backward):
            heterograph.edges[name].data.clear()
        heterograph.create_formats_()
        sampler = dgl.dataloading.as_edge_prediction_sampler(
            dgl.dataloading.NeighborSampler(list(SETTINGS.fanouts)),
            exclude="reverse_types",
            reverse_etypes={forward: backward, backward: forward},
            negative_sampler=dgl.dataloading.negative_sampler.Uniform(1),
        )
        edges = {forward: torch.arange(heterograph.num_edges(forward))}
        loader = dgl.dataloading.DataLoader(
            heterograph, edges, sampler, batch_size=batch_size, shuffle=True
        )
        self.graph, self.steps_per_epoch = heterograph, len(loader)
        self.batches: Iterator[Any] = chain.from_iterable(repeat(loader))

    def forward(self, blocks: list[Any], vectors: dict[str, Tensor]) -> dict[str, Tensor]:
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            vectors = {kind: v.relu() for kind, v in vectors.items()} if depth else vectors
            messages = layer["rest"](block, vectors)
            vectors = {
                kind: layer["own"](vectors[kind][: len(message)]) + message
                for kind, message in messages.items()
            }
        return {kind: F.normalize(vector, dim=1) for kind, vector in vectors.items()}

    def step(self) -> Tensor:
        inputs, real, random, blocks = next(self.batches)
        unit = self(blocks, {kind: self.tables[kind](nodes) for kind, nodes in inputs.items()})
        (card, merchant), (_, rival) = (g.edges(etype="card_to_merchant") for g in (real, random))
        merchants = (unit["merchant"].index_select(0, at) for at in (merchant, rival))
        return self.descend(unit["card"].index_select(0, card), *merchants)

    @torch.no_grad()
    def embed(self) -> dict[str, Tensor]:
        return self([self.graph] * 2, {kind: table.weight for kind, table in self.tables.items()})


class PygRival(Rival):
    """`RGCNConv`, fed by this package's sampler: PyG's own needs extras that pip cannot install."""

    def __init__(self, graph: Graph, device: str = "cpu") -> None:
        import fraudlab.pyg  # noqa: F401

        # isort: split
        from torch_geometric.nn import RGCNConv

        layers = [RGCNConv(SETTINGS.width, SETTINGS.width, num_relations=2) for _ in range(2)]
        super().__init__(graph, nn.ModuleList(layers), device)
        self.sampler = Sampler(graph, SETTINGS.fanouts, device, deduplicate=True)
        edges = graph.edges[RELATION]
        self.card, self.merchant = edges.source.to(device), edges.target.to(device)

    def step(self) -> Tensor:
        sampler, size = self.sampler, (SETTINGS.batch_size,)
        chosen = torch.randint(len(self.card), size, device=sampler.device)
        random = torch.randint(sampler.num_nodes["merchant"], size, device=sampler.device)
        cards, (anchor,) = sampler.distinct("card", [self.card[chosen]])
        merchants, rivals = sampler.distinct("merchant", [self.merchant[chosen], random])
        inputs, blocks = sampler.sample({"card": cards, "merchant": merchants}, {RELATION: chosen})
        vectors = torch.cat([self.tables[kind](inputs[kind]) for kind in RELATION])
        first_merchant = len(inputs["card"])
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            vectors = vectors.relu() if depth else vectors
            own, edge_index, edge_type = _as_one_graph(block, first_merchant)
            vectors = layer((vectors, vectors.index_select(0, own)), edge_index, edge_type)
            first_merchant = block.num_targets["card"]
        unit = F.normalize(vectors, dim=1)
        ends = [anchor, *(at + first_merchant for at in rivals)]
        return self.descend(*(unit.index_select(0, at) for at in ends))


def _as_one_graph(block: Block, first_merchant: int) -> tuple[Tensor, Tensor, Tensor]:
    """`RGCNConv` numbers all nodes together: cards first here, then merchants."""
    inputs_from = {"card": 0, "merchant": first_merchant}
    targets_from = {"card": 0, "merchant": block.num_targets["card"]}
    edges, types = [], []
    for number, ((a, b), neighbours) in enumerate(sorted(block.neighbours.items())):
        shown = neighbours.weight.nonzero().squeeze(1)
        target = shown // SETTINGS.fanouts[0] + targets_from[b]
        edges.append(torch.stack([neighbours.index[shown] + inputs_from[a], target]))
        types.append(torch.full_like(shown, number))
    device = edges[0].device
    own = torch.cat(
        [
            torch.arange(block.num_targets[kind], device=device) + inputs_from[kind]
            for kind in RELATION
        ]
    )
    return own, torch.cat(edges, 1), torch.cat(types)
