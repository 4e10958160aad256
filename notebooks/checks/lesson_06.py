"""Checks for lesson 06, embeddings and XGBoost."""

import numpy as np
import torch
from torch import Tensor

from fraudlab.course.checking import Exercise

CARDS = torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
MERCHANTS = torch.tensor([[0.8, 0.6], [1.0, 0.0], [0.0, -1.0]])
POINTS = torch.tensor([[2.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 1.0, -1.0], [0.0, 3.0, 1.0]])


def _rows(vectors: Tensor, nodes: Tensor) -> Tensor:
    return vectors[nodes.clamp(max=len(vectors) - 1)]


def _rotation(source: Tensor, target: Tensor, transpose_again: bool = False) -> Tensor:
    u, _, v_transposed = torch.linalg.svd(source.T @ target)
    return u @ (v_transposed.T if transpose_again else v_transposed)


EXERCISES = {
    "link_score_of_payments": Exercise(
        cases=[
            (CARDS, MERCHANTS, torch.tensor([0, 1]), torch.tensor([1, 0])),
            (CARDS, MERCHANTS, torch.tensor([0, 7, 1]), torch.tensor([0, 0, 4])),
        ],
        mistakes={
            "A stranger's number is past the end of its table: clamp it to the last row.": (
                lambda cards, merchants, card, merchant: (cards[card] * merchants[merchant]).sum(1)
            ),
            "You have every card against every merchant. Multiply row by row, then sum.": (
                lambda cards, merchants, card, merchant: (
                    _rows(cards, card) @ _rows(merchants, merchant).T
                )
            ),
            "These are the products of the coordinates. Sum each row to get its cosine.": (
                lambda cards, merchants, card, merchant: (
                    _rows(cards, card) * _rows(merchants, merchant)
                )
            ),
        },
    ),
    "best_rotation": Exercise(
        cases=[(POINTS, POINTS[:, [1, 2, 0]]), (POINTS, 2 * POINTS[:, [2, 0, 1]] + 0.5)],
        mistakes={
            "This turns `target` onto `source`. Decompose `source.T @ target`.": (
                lambda source, target: _rotation(target, source)
            ),
            "`torch.linalg.svd` has transposed V already, so do not transpose it again.": (
                lambda source, target: _rotation(source, target, transpose_again=True)
            ),
            "This matrix stretches as well as turns. Leave out the singular values.": (
                lambda source, target: source.T @ target
            ),
        },
    ),
    "latest_cut_of": Exercise(
        cases=[(np.array([10.0, 16.0, 17.0, 25.0]), 10.0, 7.0), (np.array([3.5, 9.0]), 3.0, 2.0)],
        mistakes={
            "The nearest cut can lie in the payment's future. Always round down.": (
                lambda clock, first, every: first + np.round((clock - first) / every) * every
            ),
            "That is the next cut, whose graph holds the payment itself. Round down.": (
                lambda clock, first, every: first + np.ceil((clock - first) / every) * every
            ),
            "Cuts are counted from `first_snapshot`, not from zero.": (
                lambda clock, first, every: clock // every * every
            ),
            "That is the cut's number. Turn it back into a time.": (
                lambda clock, first, every: (clock - first) // every
            ),
        },
    ),
    "deal_within_cuts": Exercise(
        cases=[
            (
                np.array([10, 11, 12, 13, 14]),
                np.array([0, 0, 0, 7, 7]),
                np.array([0.9, 0.2, 0.5, 0.4, 0.1]),
            ),
            (np.array([5, 5, 6, 8]), np.array([0, 7, 7, 14]), np.array([0.7, 0.6, 0.3, 0.1])),
        ],
        mistakes={
            "Merchants have crossed cuts. `cut` is the main key, so it goes last in `lexsort`.": (
                lambda merchant, cut, luck: merchant[np.argsort(luck)]
            ),
            "That is the new order. Use it to index `merchant`.": (
                lambda merchant, cut, luck: np.lexsort((luck, cut))
            ),
        },
    ),
}
