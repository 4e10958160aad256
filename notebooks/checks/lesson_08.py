"""Checks for lesson 08, classifying entity graphs."""

import numpy as np
import torch
from scipy.special import factorial
from torch import Tensor

from fraudlab.course.checking import Exercise

X = torch.tensor([[1.0, 0.0], [2.0, 3.0], [0.0, -1.0]])
MATRICES = torch.arange(12.0).view(3, 2, 2)


def _in_degrees(entity: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    width = b.max() + 1
    return np.bincount(entity * width + b, minlength=count * width).reshape(count, width)


def _accuracy(mistaken: float, flipped: float) -> float:
    return (1 - mistaken) * (1 - flipped) + mistaken * flipped


def _star_by_luck(most_records: int, shift: int = 0) -> float:
    return float(np.mean(1 / factorial(np.arange(most_records) + shift)))


def _totals(vectors: Tensor, group: Tensor, count: int) -> Tensor:
    return torch.zeros(count, vectors.shape[1]).index_add_(0, group, vectors)


EXERCISES = {
    "stray_edges": Exercise(
        cases=[
            (np.array([0, 0, 1, 1]), np.array([0, 0, 0, 1]), 2),
            (np.array([0, 0, 0, 0, 2]), np.array([0, 1, 1, 1, 0]), 4),
        ],
        mistakes={
            "That is the busiest record's in-degree. Subtract it from the entity's edges.": (
                lambda entity, b, count: _in_degrees(entity, b, count).max(1)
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
    "edge_conditioned_messages": Exercise(
        cases=[(X, torch.tensor([1, 2, 1]), MATRICES), (X, torch.tensor([2, 0, 1]), -MATRICES)],
        mistakes={
            "Edge `i` is not sent by node `i`: index `x` by `source`.": (
                lambda x, source, matrices: torch.einsum("ei,eiw->ew", x, matrices)
            ),
            "Each matrix is the wrong way round. Sum over its first axis, the inputs.": (
                lambda x, source, matrices: torch.einsum("ei,ewi->ew", x[source], matrices)
            ),
            "That is every sender times every matrix. Pair each edge with its own.": (
                lambda x, source, matrices: x[source] @ matrices
            ),
        },
    ),
    "mean_of_each_group": Exercise(
        cases=[
            (X, torch.tensor([0, 0, 1]), 2),
            (MATRICES.view(4, 3), torch.tensor([1, 0, 1, 1]), 2),
        ],
        mistakes={
            "You have the sums. Divide each by the size of its group.": _totals,
            "Divide each group by its own size, not by the number of rows.": (
                lambda vectors, group, count: _totals(vectors, group, count) / len(vectors)
            ),
        },
    ),
}
