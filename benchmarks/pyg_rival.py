"""The package's two-layer R-GCN in the stock layers of PyTorch Geometric (PyG)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.link_graphs import RELATION
from benchmarks.link_rival import Rival
from fraudlab.graphs import Block, Graph, Sampler
from fraudlab.models.links import LinkSettings

SETTINGS = LinkSettings()


class PygRival(Rival):
    """`RGCNConv`, fed by this package's sampler: PyG's own needs extras that pip cannot install."""

    def __init__(self, graph: Graph, device: str = "cpu") -> None:
        import fraudlab.pyg  # noqa: F401

        # isort: split
        from torch_geometric.nn import RGCNConv

        layers = [RGCNConv(SETTINGS.width, SETTINGS.width, num_relations=2) for _ in range(2)]
        super().__init__(graph.num_nodes, nn.ModuleList(layers), SETTINGS, device)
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
