"""Training a network on a payment graph, and scoring with it."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from fraudlab.errors import FraudlabError
from fraudlab.graphs.payments import PaymentGraph
from fraudlab.hardware import pick_device
from fraudlab.models.gtan import GatedAttention, Layer, PaymentNetwork
from fraudlab.models.seeding import seeded
from fraudlab.progress import track

SCORING_BATCH = 256  # small enough for its two hops to stay in the processor's cache


@dataclass(frozen=True)
class GtanSettings:
    layer: Layer = GatedAttention
    width: int = 32
    epochs: int = 5
    batch: int = 128
    learning_rate: float = 0.005
    legitimate_per_fraud: int = 8  # each epoch draws at most so many, afresh


def train_network(
    graph: PaymentGraph,
    fitting: ArrayLike,
    validation: ArrayLike,
    settings: GtanSettings | None = None,
    seed: int = 0,
    device: str = "auto",
) -> PaymentNetwork:
    """Fit the labelled nodes among `fitting`, and keep the epoch that does best on `validation`."""
    settings, device = settings or GtanSettings(), pick_device(device)
    rng = np.random.default_rng(seed)
    checked = _draw(graph, validation, settings, rng).to(device)
    epochs = [_draw(graph, fitting, settings, rng).to(device) for _ in range(settings.epochs)]
    graph = graph.to(device)
    with seeded(seed):
        network = PaymentNetwork(graph, settings.layer, settings.width).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    steps = sum(len(nodes.split(settings.batch)) for nodes in epochs)
    pace = torch.optim.lr_scheduler.OneCycleLR(optimizer, settings.learning_rate, steps)
    results = []
    for nodes in track(epochs, "Epochs"):
        network.train()
        for batch in nodes.split(settings.batch):
            optimizer.zero_grad()
            log_loss(network(graph, batch), graph.labels[batch].float()).backward()
            optimizer.step()
            pace.step()
        loss = log_loss(_logits(network, graph, checked), graph.labels[checked].float())
        results.append((loss.item(), copy.deepcopy(network.state_dict())))
    network.load_state_dict(min(results, key=lambda result: result[0])[1])
    return network


def score_nodes(network: PaymentNetwork, graph: PaymentGraph, nodes: ArrayLike) -> np.ndarray:
    """From 0 to 1. Too high for a probability where training left legitimate payments out."""
    device = next(network.parameters()).device
    at = torch.tensor(np.asarray(nodes, dtype=np.int64), device=device)
    return _logits(network, graph.to(device), at).cpu().double().sigmoid().numpy()


@torch.no_grad()
def _logits(network: PaymentNetwork, graph: PaymentGraph, nodes: Tensor) -> Tensor:
    network.eval()
    return torch.cat([network(graph, batch) for batch in nodes.split(SCORING_BATCH)])


def _draw(
    graph: PaymentGraph, nodes: ArrayLike, settings: GtanSettings, rng: np.random.Generator
) -> Tensor:
    """Every fraud among `nodes` and a sample of the legitimate ones, shuffled."""
    at = np.asarray(nodes, dtype=np.int64)
    labels = graph.labels.cpu().numpy()[at]
    frauds, legitimate = at[labels == 1], rng.permutation(at[labels == 0])
    if not (len(frauds) and len(legitimate)):
        raise FraudlabError(
            "The fitting and validation nodes must each hold both labels, but one has "
            f"{len(frauds):,} frauds and {len(legitimate):,} legitimate: label more of them."
        )
    drawn = legitimate[: settings.legitimate_per_fraud * len(frauds)]
    return torch.from_numpy(rng.permutation(np.append(frauds, drawn)))
