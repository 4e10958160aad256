"""The package's two-layer R-GCN in DGL's stock layers: a script for Python 3.11, which needs only
torch and DGL. `dgl_process.py` starts it, and sends it requests.
"""

import sys
import warnings
from collections.abc import Iterator
from itertools import chain, repeat
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

import dgl
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.link_rival import Rival


class DglRival(Rival):
    """DGL's edge-prediction sampler and `HeteroGraphConv`, which is faster than `RelGraphConv`."""

    def __init__(
        self, card: Tensor, merchant: Tensor, num_nodes: dict[str, int], settings: Any
    ) -> None:
        width, forward, backward = settings.width, "card_to_merchant", "merchant_to_card"
        ends = {
            ("card", forward, "merchant"): (card, merchant),
            ("merchant", backward, "card"): (merchant, card),
        }
        heterograph = dgl.heterograph(ends, num_nodes)

        def layer() -> nn.ModuleDict:
            means = {
                name: dgl.nn.GraphConv(width, width, norm="right", bias=False)
                for name in (forward, backward)
            }
            return nn.ModuleDict(
                {"own": nn.Linear(width, width), "rest": dgl.nn.HeteroGraphConv(means)}
            )

        super().__init__(num_nodes, nn.ModuleList([layer(), layer()]), settings, "cpu")
        heterograph.create_formats_()
        sampler = dgl.dataloading.as_edge_prediction_sampler(
            dgl.dataloading.NeighborSampler(list(settings.fanouts)),
            exclude="reverse_types",
            reverse_etypes={forward: backward, backward: forward},
            negative_sampler=dgl.dataloading.negative_sampler.Uniform(1),
        )
        edges = {forward: torch.arange(heterograph.num_edges(forward))}
        loader = dgl.dataloading.DataLoader(
            heterograph, edges, sampler, batch_size=settings.batch_size, shuffle=True
        )
        self.graph, self.steps_per_epoch = heterograph, len(loader)
        self.batches: Iterator[Any] = chain.from_iterable(repeat(loader))

    @torch.no_grad()
    def start_from(self, tables: dict[str, Tensor]) -> None:
        """The package's warm start: these rows, and layers that pass them on."""
        for kind, rows in tables.items():
            self.tables[kind].weight.copy_(rows)
        for name, weights in self.layers.named_parameters():
            identity = torch.eye(len(weights)) / (1 if ".own." in name else len(tables))
            weights.copy_(identity if weights.dim() == 2 else torch.zeros(1))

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


def answer(parent: Connection, threads: int) -> None:
    """Until the parent stops this process. Tensors travel as NumPy arrays."""
    warnings.filterwarnings("ignore", "Dataloader CPU affinity")
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    torch.optim.Adam([torch.zeros(1)])  # the first optimizer imports a second's worth of modules
    while True:
        match parent.recv():
            case "ready":
                parent.send(None)
            case "load", ends, num_nodes, settings:
                inputs = *map(torch.from_numpy, ends), num_nodes, SimpleNamespace(**settings)
                parent.send(None)
            case "start", tables, rate:
                rival = DglRival(*inputs)
                rival.optimizers[1].param_groups[0]["lr"] = rate
                if tables:
                    rival.start_from(
                        {kind: torch.from_numpy(rows) for kind, rows in tables.items()}
                    )
                parent.send(rival.steps_per_epoch)
            case "step":
                parent.send(rival.step().item())
            case "embed":
                parent.send({kind: vectors.numpy() for kind, vectors in rival.embed().items()})


if __name__ == "__main__":
    answer(Connection(int(sys.argv[1])), int(sys.argv[2]))
