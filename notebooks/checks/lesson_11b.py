"""Checks for lesson 11b, embeddings and networks for case expansion."""

from functools import reduce
from operator import add, matmul

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import softplus

from fraudlab.course.checking import Exercise

OFFSETS, NEIGHBOUR = np.array([0, 2, 2, 3, 6]), np.array([2, 3, 0, 0, 1, 2])
PAYS = sparse.csr_array(np.array([[0, 1, 1], [0, 0, 1], [0, 0, 0]]))
OWES = sparse.csr_array(np.array([[0, 0, 0], [0, 0, 0], [1, 1, 0]]))
PATHS = torch.tensor([[[1, 1j], [2j, 1], [-3, 2]], [[0, 1], [1, 1], [1j, -1]]])
ANGLES = torch.tensor([[0.5, 1.0], [1.5, -1.0]])


def _places(node: np.ndarray, offsets: np.ndarray, luck: np.ndarray) -> np.ndarray:
    return offsets[node] + (luck * np.diff(offsets)[node]).astype(int)


def _ends(paths: sparse.csr_array) -> np.ndarray:
    return np.argwhere(paths.toarray() * (1 - np.eye(paths.shape[0]))).T


def _each_node_rotated(vectors: Tensor, angles: Tensor) -> Tensor:
    rotated = (vectors[:, 1:] * torch.exp(1j * angles)).sum(1)
    return torch.view_as_real((vectors[:, 0] + rotated) / vectors.shape[1])


EXERCISES = {
    "step_at_random": Exercise(
        cases=[
            (np.array([0, 3]), OFFSETS, NEIGHBOUR, np.array([0.6, 0.4])),
            (np.array([1, 2, 3, 3]), OFFSETS, NEIGHBOUR, np.array([0.5, 0.9, 0.0, 0.99])),
            (np.array([0, 2]), np.array([0, 1, 2, 2]), np.array([1, 0]), np.array([0.5, 0.5])),
        ],
        mistakes={
            "A walker with no neighbour took the next node's. It should stay where it is.": (
                lambda node, offsets, neighbour, luck: neighbour[_places(node, offsets, luck)]
            ),
            "If the last node has no neighbour, its place is past the end. Look up only movers.": (
                lambda node, offsets, neighbour, luck: np.where(
                    np.diff(offsets)[node] > 0, neighbour[_places(node, offsets, luck)], node
                )
            ),
            "Those are places in `neighbour`. Look up the nodes that are there.": (
                lambda node, offsets, _, luck: _places(node, offsets, luck)
            ),
        },
    ),
    "skip_gram_loss": Exercise(
        cases=[
            (torch.tensor([2.0, 0.5]), torch.tensor([-1.0, 0.0])),
            (torch.tensor([[1.0, -1.0]]), torch.tensor([[0.5, 3.0], [-2.0, 0.0]])),
        ],
        mistakes={
            "The signs are swapped: this pushes apart the nodes that met.": (
                lambda together, apart: softplus(together).mean() + softplus(-apart).mean()
            ),
            "Take each term's mean, so that the loss does not grow with the batch.": (
                lambda together, apart: softplus(-together).sum() + softplus(apart).sum()
            ),
            "Without the random pairs, the best answer gives every node the same vector.": (
                lambda together, _: softplus(-together).mean()
            ),
        },
    ),
    "metapath_ends": Exercise(
        cases=[([PAYS, PAYS],), ([PAYS, OWES],), ([OWES, PAYS, PAYS],)],
        mistakes={
            "Some paths end where they began. Leave those out.": (
                lambda steps: np.argwhere(reduce(matmul, steps).toarray()).T
            ),
            "A sum joins nodes that any one step joins. Multiply with `@` to chain the steps.": (
                lambda steps: _ends(reduce(add, steps))
            ),
            "The steps are in reverse. The first is on the left of the product.": (
                lambda steps: _ends(reduce(matmul, steps[::-1]))
            ),
        },
    ),
    "encode_by_rotation": Exercise(
        cases=[(PATHS[:1, :2], ANGLES[:1]), (PATHS, ANGLES)],
        mistakes={
            "That is the plain mean, which forgets the order. Rotate at each step.": (
                lambda vectors, _: torch.view_as_real(vectors.mean(1))
            ),
            "You rotate the node that is added. Rotate the running sum, then add the node.": (
                _each_node_rotated
            ),
        },
    ),
}
