"""A GINe with edge updates and reverse message passing in PyG, after Egressy et al.'s Multi-GNN.

That network reads a whole graph at once. So that no transfer sees a later one, it reads a snapshot
of one bank, and scores the transfers of the days that follow it.
"""

import itertools
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

import fraudlab.pyg  # noqa: F401
from benchmarks.amlgentex import Banks
from fraudlab.graphs import DynamicGraph
from fraudlab.models.temporal.network import TemporalNetwork

WIDTH, LAYERS, DROPOUT, FRAUD_WEIGHT = 66, 2, 0.1, 6.0  # IBM's tuned settings


@dataclass(frozen=True)
class GineSettings:
    """A snapshot holds `look_back` days, and serves for the next `every`."""

    every: int = 1
    look_back: int = 30
    snapshots: int = 4  # in a batch
    learning_rate: float = 0.006


def _mlp(*widths: int, dropout: float = 0.0) -> nn.Module:
    from torch_geometric.nn import MLP

    return MLP(list(widths), norm=None, dropout=dropout)


class Gine(nn.Module):
    def __init__(self, inputs: int, message_inputs: int) -> None:
        from torch_geometric.nn import GINEConv

        super().__init__()
        self.node = nn.Parameter(torch.zeros(WIDTH))
        self.edge, self.own = nn.Linear(message_inputs + 1, WIDTH), nn.Linear(inputs, WIDTH)
        self.onward, self.back = (
            nn.ModuleList(GINEConv(_mlp(WIDTH, WIDTH, WIDTH)) for _ in range(LAYERS))
            for _ in range(2)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in range(LAYERS))
        self.updates = nn.ModuleList(_mlp(3 * WIDTH, WIDTH, WIDTH) for _ in range(LAYERS))
        self.head = _mlp(3 * WIDTH, 50, 25, 1, dropout=DROPOUT)

    def forward(self, links: Tensor, edges: Tensor, pairs: Tensor, inputs: Tensor) -> Tensor:
        nodes = self.node.expand(int(torch.cat([links, pairs], 1).max()) + 1, -1)
        edges, scored = self.edge(edges), self.own(inputs)

        def beside(ends: Tensor, states: Tensor) -> Tensor:
            return torch.cat([*(nodes.index_select(0, end) for end in ends), states], 1)

        for layer, update in enumerate(self.updates):
            heard = self.onward[layer](nodes, links, edges)
            heard = heard + self.back[layer](nodes, links.flip(0), edges)
            nodes = (nodes + self.norms[layer](heard).relu()) / 2
            scored = scored + update(beside(pairs, scored)) / 2
            if layer < LAYERS - 1:  # nothing reads the snapshot's edges after the last layer
                edges = edges + update(beside(links, edges)) / 2
        return self.head(beside(pairs, scored)).squeeze(1)


class Snapshots:
    """The banks as batches, with the inputs that `scaling` gives the temporal network."""

    def __init__(
        self, banks: Banks, features: np.ndarray, scaling: TemporalNetwork, settings: GineSettings
    ) -> None:
        self.labels, self.day = torch.tensor(banks.labels), banks.table.clock.to_numpy()
        self.inputs = torch.tensor(scaling.inputs(features)).float()
        spoken = scaling.message_inputs(features[:, scaling.message_columns])
        self.edges, self.settings = torch.tensor(spoken).float(), settings
        self.ends = np.stack(list(DynamicGraph.of(banks.table).nodes.values())).astype(int)
        self.accounts = self.ends.max() + 1
        links = sparse.coo_array((np.ones(len(self.day)), self.ends), (self.accounts,) * 2)
        bank = sparse.csgraph.connected_components(links, directed=False)[1][self.ends[0]]
        self.all = []
        for rows in (np.flatnonzero(bank == each) for each in np.unique(bank)):
            for day in np.unique(self.day[rows] // settings.every) * settings.every:
                days = [day - settings.look_back, day, day + settings.every]
                first, now, stop = self.day[rows].searchsorted(days)
                self.all.append((day, rows[first:now], rows[now:stop]))

    def batch(self, chosen: np.ndarray) -> tuple[tuple[Tensor, ...], np.ndarray]:
        """The arguments of `Gine`, and the rows that it scores."""
        days, earlier, scored = zip(*(self.all[each] for each in chosen), strict=True)
        rows, sizes = np.concatenate(earlier + scored), list(map(len, earlier + scored))
        snapshot = np.repeat(np.tile(np.arange(len(chosen)), 2), sizes)
        nodes = np.unique(self.ends[:, rows] + snapshot * self.accounts, return_inverse=True)[1]
        nodes, count = torch.tensor(nodes), sum(map(len, earlier))
        age = np.log1p(np.array(days)[snapshot[:count]] - self.day[rows[:count]]) - 2
        edges = torch.cat([self.edges[rows[:count]], torch.tensor(age).float()[:, None]], 1)
        return (nodes[:, :count], edges, nodes[:, count:], self.inputs[rows[count:]]), rows[count:]

    @torch.no_grad()
    def log_odds(self, network: Gine) -> np.ndarray:
        network.eval()
        scores = np.empty(len(self.day))
        for chosen in np.array_split(np.arange(len(self.all)), 1 + len(self.all) // 4):
            arguments, rows = self.batch(chosen)
            scores[rows] = network(*arguments)
        return scores


def train_gine(fitting: Snapshots, seed: int) -> Iterator[Gine]:
    """After each step, the average of the weights so far, as the temporal network keeps one."""
    torch.manual_seed(seed)
    network, rng = (
        Gine(fitting.inputs.shape[1], fitting.edges.shape[1]),
        np.random.default_rng(seed),
    )
    optimiser = torch.optim.Adam(network.parameters(), fitting.settings.learning_rate, fused=True)
    averaged = deepcopy(network).requires_grad_(False)
    for step in itertools.count(1):
        arguments, rows = fitting.batch(rng.choice(len(fitting.all), fitting.settings.snapshots))
        loss = F.binary_cross_entropy_with_logits(
            network(*arguments), fitting.labels[rows], pos_weight=torch.tensor(FRAUD_WEIGHT)
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        for old, new in zip(*(n.state_dict().values() for n in (averaged, network)), strict=True):
            if old.is_floating_point():
                old.lerp_(new, max(0.01, 5 / (step + 5)))
        yield averaged
