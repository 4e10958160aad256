"""The package's two-layer R-GCN in the stock layers of PyTorch Geometric (PyG)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.nn import GraphConv, RGCNConv

from benchmarks.drawn_graphs import RELATION
from benchmarks.link_rival import Rival
from fraudlab.graphs import Block, Graph, Neighbours, Sampler
from fraudlab.models.links import LinkSettings

SETTINGS = LinkSettings()


class SampledRival(Rival):
    """Fed by this package's sampler: PyG's own needs extras that pip cannot install."""

    def __init__(self, graph: Graph, layers: nn.Module, device: str, deduplicate: bool) -> None:
        super().__init__(graph.num_nodes, layers, SETTINGS, device)
        self.sampler = Sampler(graph, SETTINGS.fanouts, device, deduplicate)
        edges = graph.edges[RELATION]
        self.card, self.merchant = edges.source.to(device), edges.target.to(device)

    def sample(self) -> tuple[dict[str, Tensor], list[Block], list[Tensor]]:
        """Input nodes, blocks, and where the cards, real and random merchants are as seeds."""
        sampler, size = self.sampler, (SETTINGS.batch_size,)
        chosen = torch.randint(len(self.card), size, device=sampler.device)
        random = torch.randint(sampler.num_nodes["merchant"], size, device=sampler.device)
        cards, anchor = sampler.distinct("card", [self.card[chosen]])
        merchants, partners = sampler.distinct("merchant", [self.merchant[chosen], random])
        inputs, blocks = sampler.sample({"card": cards, "merchant": merchants}, {RELATION: chosen})
        return inputs, blocks, [*anchor, *partners]

    @torch.no_grad()
    def embed(self, graph: Graph) -> dict[str, Tensor]:
        blocks = [Block.whole(graph, self.sampler.device)] * len(self.layers)
        return self.by_type(blocks, {kind: self.tables[kind].weight for kind in RELATION})


class PygRival(SampledRival):
    """`RGCNConv`, on the nodes of both types as one graph."""

    def __init__(self, graph: Graph, device: str = "cpu") -> None:
        layers = [RGCNConv(SETTINGS.width, SETTINGS.width, num_relations=2) for _ in range(2)]
        super().__init__(graph, nn.ModuleList(layers), device, deduplicate=True)

    def step(self) -> Tensor:
        inputs, blocks, (anchor, *partners) = self.sample()
        vectors = self(blocks, {kind: self.tables[kind](inputs[kind]) for kind in RELATION})
        unit = F.normalize(vectors, dim=1)
        ends = [anchor, *(at + blocks[-1].num_targets["card"] for at in partners)]
        return self.descend(*(unit.index_select(0, at) for at in ends))

    def forward(self, blocks: list[Block], rows: dict[str, Tensor]) -> Tensor:
        vectors, first_merchant = torch.cat([rows[kind] for kind in RELATION]), len(rows["card"])
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            vectors = vectors.relu() if depth else vectors
            own, edge_index, edge_type = _as_one_graph(block, first_merchant)
            vectors = layer((vectors, vectors.index_select(0, own)), edge_index, edge_type)
            first_merchant = block.num_targets["card"]
        return vectors

    def by_type(self, blocks: list[Block], rows: dict[str, Tensor]) -> dict[str, Tensor]:
        parts = self(blocks, rows).split([blocks[-1].num_targets[kind] for kind in RELATION])
        return dict(zip(RELATION, parts, strict=True))


class PygBipartiteRival(SampledRival):
    """A `GraphConv` per relation. Unlike `RGCNConv` it never waits for a GPU."""

    def __init__(self, graph: Graph, device: str, deduplicate: bool) -> None:
        layers = [
            nn.ModuleDict({kind: GraphConv(SETTINGS.width, SETTINGS.width) for kind in RELATION})
            for _ in range(2)
        ]
        super().__init__(graph, nn.ModuleList(layers), device, deduplicate)

    def step(self) -> Tensor:
        inputs, blocks, (anchor, *partners) = self.sample()
        # Unlike a call of the table, this has a gradient that needs no sort.
        rows = {kind: self.tables[kind].weight.index_select(0, inputs[kind]) for kind in RELATION}
        cards, merchants = map(F.normalize, self.by_type(blocks, rows).values())
        ends = merchants.index_select(0, torch.cat(partners)).chunk(2)
        return self.descend(cards.index_select(0, anchor), *ends)

    def by_type(self, blocks: list[Block], vectors: dict[str, Tensor]) -> dict[str, Tensor]:
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            inputs = {kind: own.relu() for kind, own in vectors.items()} if depth else vectors
            vectors = {}
            for a, b in RELATION[::-1], RELATION:
                own = block.neighbours[a, b]
                places = torch.arange(len(own.index), device=own.index.device)
                ends = inputs[a], inputs[b][: own.num_targets]
                edge_index = torch.stack([own.index, _targets(own, places)])
                vectors[b] = layer[b](ends, edge_index, own.weight)
        return vectors


def _targets(neighbours: Neighbours, places: Tensor) -> Tensor:
    """The target of each of these places among the neighbours."""
    if len(neighbours.index) == neighbours.num_targets * SETTINGS.fanouts[0]:  # a sampled block
        return places // SETTINGS.fanouts[0]
    return torch.searchsorted(neighbours.offsets[1:], places, right=True)


def _as_one_graph(block: Block, first_merchant: int) -> tuple[Tensor, Tensor, Tensor]:
    """`RGCNConv` numbers all nodes together: cards first here, then merchants."""
    inputs_from = {"card": 0, "merchant": first_merchant}
    targets_from = {"card": 0, "merchant": block.num_targets["card"]}
    edges, types = [], []
    for number, ((a, b), neighbours) in enumerate(sorted(block.neighbours.items())):
        shown = neighbours.weight.nonzero().squeeze(1)
        target = _targets(neighbours, shown) + targets_from[b]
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
