"""Cases and known mistakes for lesson 03b."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import k_hop_subgraph, scatter

from fraudlab.course.checking import Exercise, Function
from fraudlab_support.fixed_weights import with_fixed_weights

H = torch.tensor([[1.0, 0.0], [2.0, 0.0], [4.0, 2.0], [-3.0, 1.0]])
FAN, CHAIN = torch.tensor([[1, 2], [0, 0]]), torch.tensor([[1, 2, 3, 0], [0, 1, 2, 1]])
DOUBLE, SWAP = 2 * torch.eye(2), torch.eye(2).flip(0)
SHEAR = torch.tensor([[1.0, 2.0], [0.0, 1.0]])
GRAPH = Data(
    H,
    CHAIN,
    y=torch.tensor([1.0, 0.0, 1.0, 0.0]),
    train_mask=torch.tensor([True, True, False, False]),
    val_mask=torch.tensor([False, False, True, False]),
)


def _heard(h: Tensor, edge_index: Tensor, reduce: str = "mean") -> Tensor:
    return scatter(h[edge_index[0]], edge_index[1], 0, len(h), reduce)


class _Network(nn.Module):
    def __init__(
        self,
        inputs: int,
        width: int,
        bends: tuple[Callable[[Tensor], Tensor], ...] = (torch.relu, torch.relu),
        last: Callable[[Tensor], Tensor] = torch.flatten,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList([SAGEConv(inputs, width), SAGEConv(width, width)])
        self.head, self.bends, self.last = nn.Linear(width, 1), bends, last

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        for layer, bend in zip(self.layers, self.bends, strict=False):
            x = bend(layer(x, edge_index))
        return self.last(self.head(x))


class _OneHop(_Network):
    def __init__(self, inputs: int, width: int) -> None:
        linear = nn.Linear(width, width)
        super().__init__(inputs, width, (lambda h: linear(h.relu()).relu(),))
        self.linear = linear


class _NoEdges(_Network):
    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.layers[0](x)


def _logits(design: Function, inputs: int, width: int, x: Tensor, edge_index: Tensor) -> Tensor:
    return with_fixed_weights(design(inputs, width))(x, edge_index).detach()


def _curve(train: Function, graph: Data, epochs: int) -> object:
    return train(with_fixed_weights(_Network(2, 3)), graph, epochs)


def _loop(model: nn.Module, graph: Data, epochs: int, slip: str) -> list[tuple[float, float]]:
    optimiser, curve = torch.optim.Adam(model.parameters(), lr=0.01), []
    for _ in range(epochs):
        if slip == "new optimiser":
            optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
        logits = model(graph.x, graph.edge_index)
        logits = logits.sigmoid() if slip == "sigmoid" else logits
        masks = slice(None) if slip == "all nodes" else graph.train_mask, graph.val_mask
        losses = [binary_cross_entropy_with_logits(logits[mask], graph.y[mask]) for mask in masks]
        if slip != "no zero_grad":
            optimiser.zero_grad()
        losses[slip == "validation"].backward()
        if slip != "no step":
            optimiser.step()
        if slip == "scored again":
            logits = model(graph.x, graph.edge_index)[graph.val_mask]
            losses[1] = binary_cross_entropy_with_logits(logits, graph.y[graph.val_mask])
        curve.append((losses[0].item(), losses[1].item()))
    return curve


def _growing(edge_index: Tensor, num_nodes: int, node: int, layers: int) -> int:
    reached = {node}
    for source, target in edge_index.T.tolist() * layers:
        reached |= {source} if target in reached else set()
    return len(reached)


def _within(edge_index: Tensor, num_nodes: int, node: int, layers: int) -> int:
    return len(k_hop_subgraph(node, layers, edge_index, num_nodes=num_nodes)[0])


EXERCISES = {
    "sage_layer": Exercise(
        cases=[(H[:3], FAN, DOUBLE, SWAP), (H, CHAIN, SHEAR, DOUBLE @ SHEAR.T)],
        mistakes={
            "You have the sum of the messages. Divide by how many each node receives.": (
                lambda h, edges, own, near: h @ own + _heard(h, edges, "sum") @ near
            ),
            "Your messages run backwards. Take `h[source]`, and add it to row `target`.": (
                lambda h, edges, own, near: h @ own + _heard(h, edges.flip(0)) @ near
            ),
            "The node's own vector is missing. Add `h @ w_own`.": (
                lambda h, edges, own, near: _heard(h, edges) @ near
            ),
            "The matrices are swapped: `w_near` is for the neighbours' mean.": (
                lambda h, edges, own, near: h @ near + _heard(h, edges) @ own
            ),
            "The mean must be multiplied by `w_near`.": (
                lambda h, edges, own, near: h @ own + _heard(h, edges)
            ),
            "The shapes do not fit. To divide each row by its count, use `counts[:, None]`.": (
                lambda h, edges, own, near: _heard(h, edges, "sum") / torch.ones(len(h))
            ),
            "A node that receives nothing makes you divide 0 by 0. Count at least 1.": (
                lambda h, edges, own, near: (
                    h @ own + _heard(h, edges, "sum") / _heard(h**0, edges, "sum") @ near
                )
            ),
        },
    ),
    "GNN": Exercise(
        cases=[(2, 3, H, CHAIN), (2, 5, -H, FAN)],
        mistakes={
            "There is no `relu`, so your layers add up to one linear model.": partial(
                _Network, bends=(torch.clone, torch.clone)
            ),
            "The second layer needs its `relu` too.": partial(
                _Network, bends=(torch.relu, torch.clone)
            ),
            "Only one layer runs, so the network reaches one hop. Call both.": partial(
                _Network, bends=(torch.relu,)
            ),
            "The second layer ignores the edges. Make it a `SAGEConv` too.": _OneHop,
            "Call each `SAGEConv` with both the vectors and `edge_index`.": _NoEdges,
            "You return a column. `squeeze(1)` makes it one number per node.": partial(
                _Network, last=torch.clone
            ),
            "Those are probabilities. Return the logits: the loss applies the sigmoid.": partial(
                _Network, last=lambda logits: logits.flatten().sigmoid()
            ),
        },
        use=_logits,
    ),
    "train_gnn": Exercise(
        cases=[(GRAPH, 4), (GRAPH, 12)],
        mistakes={
            advice: partial(_loop, slip=slip)
            for slip, advice in {
                "no step": "The weights never move. The order is `zero_grad`, `backward`, `step`.",
                "no zero_grad": "Gradients pile up from epoch to epoch. Call `zero_grad` first.",
                "all nodes": "The loss reads every label, test ones too. Use `graph.train_mask`.",
                "validation": "You train on the validation loss, which is only for watching.",
                "sigmoid": "The loss takes logits, and applies the sigmoid itself.",
                "scored again": "You validate after the step. Take both losses from one `logits`.",
                "new optimiser": "Adam forgets its past steps. Make it once, before the loop.",
            }.items()
        },
        use=_curve,
    ),
    "receptive_field_size": Exercise(
        cases=[(CHAIN, 4, 0, 2), (FAN, 4, 0, 1), (CHAIN, 4, 2, 3)],
        mistakes={
            "Those are the nodes that it can affect. Follow the edges from target to source.": (
                lambda edges, nodes, node, layers: _within(edges.flip(0), nodes, node, layers)
            ),
            "Count the node itself too.": (
                lambda edges, nodes, node, layers: _within(edges, nodes, node, layers) - 1
            ),
            "A node added in a round is used in that round, which adds hops. Add them after.": (
                _growing
            ),
            "You stop after one hop. Go round once for each layer.": (
                lambda edges, nodes, node, layers: _within(edges, nodes, node, 1)
            ),
        },
    ),
}
