"""Attention networks that score an account at the moment of a payment. See docs/accounts.md."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.nn import GATv2Conv

from fraudlab.errors import FraudlabError
from fraudlab.features.neighbourhoods import FANOUTS, Neighbourhoods
from fraudlab.features.signals import EDGE, EVENT, NODE
from fraudlab.graphs.accounts import RELATIONS
from fraudlab.models.hgt import HGTLayer, by_type


@dataclass(frozen=True)
class AttentionSettings:
    """There is one layer for each of `fanouts`. `layer` is "gat" or "hgt"."""

    layer: str = "gat"
    width: int = 32
    heads: int = 4
    fanouts: tuple[int, ...] = FANOUTS
    batch_size: int = 512
    fraud_share: float = 0.25
    batches: int = 24  # drawn once, and then reused until the steps are done
    steps: int = 96
    learning_rate: float = 0.01
    gamma: float = 2.0

    def __post_init__(self) -> None:
        if self.layer not in ("gat", "hgt"):
            raise FraudlabError(f"There is no layer called '{self.layer}': use gat or hgt.")
        sizes = self.width, self.heads, self.batches, self.steps, *(self.fanouts or [0])
        if min(sizes) < 1 or self.width % self.heads:
            raise FraudlabError(
                f"Every size must be 1 or more, and the width a multiple of the heads: {self}."
            )
        if not 0 < round(self.fraud_share * self.batch_size) < self.batch_size:
            raise FraudlabError(
                f"A batch of {self.batch_size} with a fraud share of {self.fraud_share} lacks one "
                "of the classes: use a share such as 0.25."
            )


class AccountNetwork(nn.Module):
    """Gives one logit per payment, which is calibrated once `calibration` has been fitted.

    Each relation has its own encoder, which reads a neighbour together with the edge that it
    came by. So an edge's features shape its message as well as its attention weight.
    """

    calibration: Tensor  # slope and intercept
    label_delay: int | None = None  # in seconds; training sets it, and `state_dict` omits it

    def __init__(self, settings: AttentionSettings) -> None:
        super().__init__()
        self.settings, width, heads = settings, settings.width, settings.heads
        self.root = nn.Linear(len(NODE + EVENT), width)
        self.encoders = nn.ModuleList(nn.Linear(len(NODE + EDGE), width) for _ in RELATIONS)
        self.layers = nn.ModuleList(
            GATv2Conv(width, width // heads, heads, add_self_loops=False, residual=True)
            if settings.layer == "gat"
            else HGTLayer(width, heads)
            for _ in settings.fanouts
        )
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    def encode(
        self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, edge_type: Tensor, payment: Tensor
    ) -> Tensor:
        """Every node's state before any message is passed: [nodes, width]."""
        roots, source = len(payment), edge_index[0]
        own = self.root(torch.cat([x[:roots], payment], 1))
        senders = torch.cat([x.index_select(0, source), edge_attr], 1)
        states = torch.cat([own, by_type(self.encoders, edge_type, senders)]).relu_()
        places = torch.cat([torch.arange(roots, device=x.device), source])
        return states.new_zeros(len(x), self.settings.width).index_copy_(0, places, states)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        edge_type: Tensor,
        payment: Tensor,
        hop: Tensor | None = None,
    ) -> Tensor:
        """With `hop`, each layer skips the edges too far out to reach a root in those left.

        The result is the same. Explainers leave it out, as they mask every edge in every layer.
        """
        state = self.encode(x, edge_index, edge_attr, edge_type, payment)
        roots, start = len(payment), state[: len(payment)]
        for left, layer in zip(range(len(self.layers), 0, -1), self.layers, strict=True):
            ends = state, state
            if hop is not None:
                edges, inner = int((hop <= left).sum()), int((hop < left).sum())
                edge_index, edge_type = edge_index[:, :edges], edge_type[:edges]
                ends = state[: roots + edges], state[: roots + inner]
            types = (edge_type,) if isinstance(layer, HGTLayer) else ()
            state = layer(ends, edge_index, *types).relu()
        logit = self.head(torch.cat([start, state[:roots]], 1)).squeeze(1)
        return self.calibration[0] * logit + self.calibration[1]

    def logits(self, trees: Neighbourhoods) -> Tensor:
        trees = trees.to(self.calibration.device)
        return self(**trees.inputs, hop=trees.hop)
