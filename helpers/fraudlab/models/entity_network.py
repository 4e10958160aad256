"""Berkner's classifier of entity graphs, with a switch for each of four repairs. It runs on DGL."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fraudlab.datasets.entity_graphs import MATCH_RULES, RECORD_FEATURES, Entities
from fraudlab.errors import FraudlabError
from fraudlab.graphs.export import import_dgl
from fraudlab.models.seeding import seeded
from fraudlab.models.training import Objective, TrainingSettings, train_weights

SETTINGS = TrainingSettings(learning_rate=0.01, weight_decay=0, averaging=0)
Batch = tuple[Any, Tensor]  # a DGL graph, and a label for each of its entities


@dataclass(frozen=True)
class Repairs:
    trained_edges: bool = True  # the edge network is among the parameters
    both_ways: bool = True  # every edge has a reverse, and each says which it is
    quiet_features: bool = True  # a record's features are small, beside a constant 1
    sums: bool = True  # a node adds its messages up, where it took their mean


ORIGINAL, REPAIRED = Repairs(False, False, False, False), Repairs()


def as_dgl(entities: Entities, repairs: Repairs) -> Any:
    """The entities side by side in one batched graph, with a loop on every node."""
    sizes, edges = entities.sizes, entities.edges
    first = (np.cumsum(sizes) - sizes)[edges["entity"].to_numpy()]
    a, b = (torch.tensor(first + edges[end].to_numpy()) for end in "ab")
    own = torch.arange(sizes.sum())
    rules = torch.tensor(edges[MATCH_RULES].to_numpy()).float()
    source, target = torch.cat([own, a]), torch.cat([own, b])
    on_edges = torch.cat([torch.ones(len(own), 2), rules])  # DGL's own loops carry ones
    on_nodes = torch.tensor(entities.records[RECORD_FEATURES].to_numpy()).float()
    if repairs.both_ways:
        source, target = torch.cat([source, b]), torch.cat([target, a])
        kind = torch.eye(3).repeat_interleave(torch.tensor([len(own), len(a), len(a)]), dim=0)
        on_edges = torch.column_stack([torch.cat([on_edges, rules]), kind])  # loop, given, reverse
    if repairs.quiet_features:
        # Like a logarithm, but a refund or a zero is no trouble.
        on_nodes = torch.column_stack([torch.ones(len(own)), on_nodes.asinh() / 10])

    owner = torch.tensor(entities.records["entity"].to_numpy())[target]
    order = owner.argsort(stable=True)  # a batch keeps each entity's edges together
    graph = import_dgl().graph((source[order], target[order]), num_nodes=len(own))
    graph.ndata["x"], graph.edata["x"] = on_nodes, on_edges[order]
    graph.set_batch_num_nodes(torch.tensor(sizes))
    graph.set_batch_num_edges(owner.bincount())
    return graph


class EntityNetwork(nn.Module):
    """NNConv, SAGEConv with pooling, and a mean readout: two logits per entity."""

    def __init__(self, repairs: Repairs, width: int = 64) -> None:
        super().__init__()
        self.repairs, layers = repairs, import_dgl().nn
        node_inputs = 3 if repairs.quiet_features else 2
        linear = nn.Linear(5 if repairs.both_ways else 2, node_inputs * width)
        edge_network = linear if repairs.trained_edges else lambda x: linear(x)
        gather = "sum" if repairs.sums else "mean"
        self.first = layers.NNConv(node_inputs, width, edge_network, gather)
        self.second = layers.SAGEConv(width, 2, "pool")
        self.readout = layers.AvgPooling()

    def forward(self, graph: Any) -> Tensor:
        hidden = self.first(graph, graph.ndata["x"], graph.edata["x"]).relu()
        return self.readout(graph, self.second(graph, hidden))


def train_as_published(entities: Entities, epochs: int = 50, seed: int = 0) -> EntityNetwork:
    """The original design and recipe: five entities a step, batched afresh, at a constant rate."""
    dgl, entities = import_dgl(), labelled(entities)
    graphs, labels = dgl.unbatch(as_dgl(entities, ORIGINAL)), torch.tensor(entities.fraud).long()

    def epoch() -> Iterator[Batch]:
        for batch in torch.randperm(len(graphs)).split(5):
            yield dgl.batch([graphs[at] for at in batch]), labels[batch]

    with seeded(seed):
        return _trained(ORIGINAL, epoch, epochs, math.ceil(len(graphs) / 5), plain=True)


def train_classifier(
    entities: Entities, repairs: Repairs = REPAIRED, epochs: int = 25, seed: int = 0
) -> EntityNetwork:
    """A hundred entities a step, in batches that are built once, at a rate that fades."""
    entities = labelled(entities)
    with seeded(seed):
        parts = map(entities.take, torch.randperm(len(entities)).split(100))
        batches = [(as_dgl(part, repairs), torch.tensor(part.fraud).long()) for part in parts]
        return _trained(
            repairs,
            lambda: (batches[at] for at in torch.randperm(len(batches))),
            epochs,
            len(batches),
        )


def _trained(
    repairs: Repairs,
    epoch: Callable[[], Iterator[Batch]],
    epochs: int,
    steps: int,
    plain: bool = False,
) -> EntityNetwork:
    network = EntityNetwork(repairs)
    losses = (cross_entropy(network(graph), labels) for _ in count() for graph, labels in epoch())
    settings = replace(SETTINGS, most_steps=epochs * steps, plain=plain)
    weights, _ = train_weights(Objective(dict(network.named_parameters()), losses), settings)
    network.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return network


@torch.no_grad()
def score_entities(network: EntityNetwork, entities: Entities) -> np.ndarray:
    """Each entity's probability of fraud."""
    parts = map(entities.take, torch.arange(len(entities)).split(500))
    logits = torch.cat([network(as_dgl(part, network.repairs)) for part in parts])
    return logits.softmax(1)[:, 1].numpy()


def labelled(entities: Entities) -> Entities:
    """Those whose label is known, which must include both kinds."""
    frauds, others = (int(np.sum(entities.fraud == label)) for label in (1, 0))
    if not (frauds and others):
        raise FraudlabError(
            f"'fraud' is 1 for {frauds:,} entities and 0 for {others:,}: training needs both kinds."
        )
    return entities.take(np.flatnonzero(~np.isnan(entities.fraud)))
