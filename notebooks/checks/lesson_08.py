"""Checks for lesson 08, classifying entity graphs."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.special import factorial
from torch import Tensor, nn

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.nn import NNConv, SAGEConv, global_mean_pool

from fraudlab.course.checking import Exercise, Function
from fraudlab_support.fixed_weights import with_fixed_weights

STAR, PAIR = torch.tensor([[1, 2], [0, 0]]), torch.tensor([[1], [0]])
X = torch.tensor([[1.0, 0.0], [2.0, 3.0], [0.0, -1.0], [-2.0, 1.0], [1.0, 1.0]])
LINKS = torch.tensor([[1, 2, 0, 0, 4, 3], [0, 0, 1, 0, 3, 4]])
RULES = torch.tensor([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]).repeat(2, 1)
BATCH = torch.tensor([0, 0, 0, 1, 1])
WIDTH = 4


def _in_degrees(entity: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    width = b.max() + 1
    return np.bincount(entity * width + b, minlength=count * width).reshape(count, width)


def _accuracy(mistaken: float, flipped: float) -> float:
    return (1 - mistaken) * (1 - flipped) + mistaken * flipped


def _star_by_luck(most_records: int, shift: int = 0) -> float:
    return float(np.mean(1 / factorial(np.arange(most_records) + shift)))


def _joined(
    edges: list[Tensor],
    sizes: list[int],
    shifts: Function = lambda edges, sizes: np.cumsum([0, *sizes]),
) -> tuple[Tensor, Tensor]:
    shifted = [each + int(by) for each, by in zip(edges, shifts(edges, sizes), strict=False)]
    return torch.cat(shifted, dim=1), torch.repeat_interleave(torch.tensor(sizes))


class _Classifier(nn.Module):
    def __init__(
        self, inputs: int, width: int, edge_network: Callable, aggr: str, slip: str
    ) -> None:
        super().__init__()
        aggr, self.slip = "sum" if slip == "no aggr" else aggr, slip
        self.first = NNConv(inputs, width, edge_network, aggr, root_weight=slip == "root")
        gather = {"no max": "mean", "aggr twice": aggr}.get(slip, "max")
        self.second = SAGEConv(width, 1, gather, project=slip != "no project")

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor) -> Tensor:
        h = self.first(x, edge_index, edge_attr)
        h = self.second(h if self.slip == "no relu" else h.relu(), edge_index)
        h = h.relu() if self.slip == "last relu" else h
        if self.slip != "no readout":
            h = global_mean_pool(h, None if self.slip == "one mean" else batch)
        h = h.sigmoid() if self.slip == "sigmoid" else h
        return h if self.slip == "column" else h.squeeze(1)


def _logits(
    design: Function, x: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor, aggr: str
) -> Tensor:
    network = with_fixed_weights(design(2, WIDTH, nn.Linear(2, 2 * WIDTH), aggr))
    return network(x, edge_index, edge_attr, batch).detach()


EXERCISES = {
    "stray_edges": Exercise(
        cases=[
            (np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1]), 2),
            (np.array([0, 0, 0, 0, 2]), np.array([0, 1, 1, 1, 0]), 4),
            (np.array([0, 0, 0, 0, 0]), np.array([0, 0, 0, 1, 1]), 1),
        ],
        mistakes={
            "That is the busiest record's in-degree. Subtract it from the entity's edges.": (
                lambda entity, b, count: _in_degrees(entity, b, count).max(1)
            ),
            "The entities with no edges are missing. Return a number for each of `count`.": (
                lambda entity, b, count: (
                    (table := _in_degrees(entity, b, count)).sum(1) - table.max(1)
                )[np.unique(entity)]
            ),
            "You count the other records that receive an edge. Count their edges.": (
                lambda entity, b, count: ((_in_degrees(entity, b, count) > 0).sum(1) - 1).clip(0)
            ),
            "The busiest record need not be record 0.": (
                lambda entity, b, count: np.bincount(entity[b != 0], minlength=count)
            ),
        },
    ),
    "accuracy_ceiling": Exercise(
        cases=[(2, 0.0), (3, 0.1), (15, 0.05)],
        mistakes={
            "Only half of the entities are evasive, and only those can be mistaken.": (
                lambda most, flipped: _accuracy(_star_by_luck(most), flipped)
            ),
            "A flip also turns a wrong call into a right one.": (
                lambda most, flipped: (1 - _star_by_luck(most) / 2) * (1 - flipped)
            ),
            "An entity of n records makes n - 1 choices, so its chance is 1 / (n - 1)!.": (
                lambda most, flipped: _accuracy(_star_by_luck(most, shift=1) / 2, flipped)
            ),
        },
    ),
    "join_graphs": Exercise(
        cases=[([STAR, PAIR], [3, 2]), ([PAIR, STAR[:, :0], STAR, PAIR], [3, 1, 3, 2])],
        mistakes={
            "Every graph's edges still count from 0. Add the number of nodes before it.": partial(
                _joined, shifts=lambda edges, sizes: [0] * len(sizes)
            ),
            "A graph's shift includes its own nodes. Count only the graphs before it.": partial(
                _joined, shifts=lambda edges, sizes: np.cumsum(sizes)
            ),
            "You shift by the last graph's size. Add up the sizes of all earlier ones.": partial(
                _joined, shifts=lambda edges, sizes: [0, *sizes]
            ),
            "You shift by the number of earlier edges. Count the earlier nodes.": partial(
                _joined, shifts=lambda edges, sizes: np.cumsum([0, *(e.shape[1] for e in edges)])
            ),
            "`batch` needs an entry for each node, and yours has one for each graph.": (
                lambda edges, sizes: (_joined(edges, sizes)[0], torch.arange(len(sizes)))
            ),
            "The `edge_index` comes first, and then `batch`.": (
                lambda edges, sizes: _joined(edges, sizes)[::-1]
            ),
            "`torch.cat` joins rows unless you pass `dim=1`, and edges are columns.": (
                lambda edges, sizes: torch.cat(edges)
            ),
        },
    ),
    "EntityGNN": Exercise(
        cases=[(X, LINKS, RULES, BATCH, "sum"), (-X, LINKS.flip(0), RULES, BATCH, "mean")],
        mistakes={
            advice: partial(_Classifier, slip=slip)
            for slip, advice in {
                "no relu": "There is no `relu` between the two layers.",
                "last relu": "A logit must be free to be negative. Drop the second `relu`.",
                "no readout": "That is a number for each node. Finish with the readout.",
                "one mean": "That is one mean for the whole batch. Give the readout `batch`.",
                "column": "You return a column. `squeeze(1)` makes it one number per graph.",
                "sigmoid": "Those are probabilities. Return logits: the loss applies the sigmoid.",
                "no aggr": "`NNConv` sums its messages unless you pass it `aggr`.",
                "root": "`NNConv` adds a term of the node's own. Pass `root_weight=False`.",
                "no max": '`SAGEConv` takes the mean unless you pass it `"max"`.',
                "aggr twice": '`aggr` is for `NNConv` only. `SAGEConv` always gets `"max"`.',
                "no project": "`SAGEConv` needs `project=True`.",
            }.items()
        },
        use=_logits,
    ),
}
