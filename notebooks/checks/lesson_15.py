"""Checks for lesson 15: scale."""

import numpy as np
import polars as pl
import torch
from torch import Tensor

from fraudlab.course.checking import Exercise


def _within(month: pl.Series) -> np.ndarray:
    return (month.rank("ordinal") - month.rank("min")).to_numpy()


def _earlier(months: list[pl.Series], memory: int) -> list[np.ndarray]:
    """Counts that reach back `memory` months."""
    return [
        _within(pl.concat(months[max(0, at - memory) : at + 1]))[-len(month) :]
        for at, month in enumerate(months)
    ]


def _total(nodes: list[Tensor], gradients: list[Tensor], num_nodes: int) -> Tensor:
    total = torch.zeros(num_nodes, gradients[0].shape[1])
    return total.index_add_(0, torch.cat(nodes), torch.cat(gradients))


def _mean_of_touches(nodes: list[Tensor], gradients: list[Tensor], num_nodes: int) -> Tensor:
    touches = torch.bincount(torch.cat(nodes), minlength=num_nodes).clamp(min=1)
    return _total(nodes, gradients, num_nodes) / touches[:, None]


def _repeats_lost(nodes: list[Tensor], gradients: list[Tensor], num_nodes: int) -> Tensor:
    total = torch.zeros(num_nodes, gradients[0].shape[1])
    for touched, gradient in zip(nodes, gradients, strict=True):
        total[touched] += gradient
    return total / len(nodes)


def _best_split(gradients: np.ndarray, hessians: np.ndarray, right: bool = True) -> int:
    g, h = gradients.sum(0).cumsum(), hessians.sum(0).cumsum()
    score = g**2 / (h + 1) + right * (g[-1] - g) ** 2 / (h[-1] - h + 1)
    return int(score[:-1].argmax())


def _stands_for(labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return np.where(labels[kept] == 1, 1, (labels == 0).sum() / (labels[kept] == 0).sum())


EXERCISES = {
    "earlier_payments_by_month": Exercise(
        cases=[
            ([pl.Series([0, 1, 0]), pl.Series([1, 0])], 2),
            ([pl.Series([2, 0]), pl.Series([0, 0]), pl.Series([2, 1, 0, 2])], 4),
        ],
        mistakes={
            "Every month starts from zero: add each card's payments from earlier months.": (
                lambda months, num_cards: _earlier(months, 0)
            ),
            "Only the previous month is carried: add to the carried counts, do not replace them.": (
                lambda months, num_cards: _earlier(months, 1)
            ),
            "Each count is one too high: a payment is not earlier than itself.": (
                lambda months, num_cards: [count + 1 for count in _earlier(months, len(months))]
            ),
        },
    ),
    "mean_table_gradient": Exercise(
        cases=[
            (
                [torch.tensor([0, 1]), torch.tensor([1])],
                [torch.tensor([[2.0], [4.0]]), torch.tensor([[8.0]])],
                3,
            ),
            (
                [torch.tensor([2, 2]), torch.tensor([0]), torch.tensor([2])],
                [torch.full((2, 2), 3.0), torch.full((1, 2), 6.0), torch.full((1, 2), 9.0)],
                4,
            ),
        ],
        mistakes={
            "That is the sum. Divide by the number of ranks, as DDP does for the layers.": _total,
            "Divide by the number of ranks, including those that did not touch the row.": (
                _mean_of_touches
            ),
            "`total[nodes] += ...` counts a repeated row once: use `index_add_`.": _repeats_lost,
        },
    ),
    "best_split_of_workers": Exercise(
        cases=[
            (np.array([[3.0, -1, -1, 0], [-3, 1, 1, 5]]), np.ones((2, 4))),
            (np.array([[0.0, 2, 2, -1], [1, 2, -6, -3], [1, 0, 0, 0]]), np.ones((3, 4))),
            (np.array([[1.0, 0, 0, 0, -4], [1, 0, 0, -4, -1]]), np.ones((2, 5))),
        ],
        mistakes={
            "That is the first worker's best split: add up all the workers' histograms first.": (
                lambda gradients, hessians: _best_split(gradients[:1], hessians[:1])
            ),
            "Only the left side is scored: add the same term for the right.": (
                lambda gradients, hessians: _best_split(gradients, hessians, right=False)
            ),
            "That is the first bin on the right: return the last one on the left.": (
                lambda gradients, hessians: _best_split(gradients, hessians) + 1
            ),
        },
    ),
    "weights_after_cap": Exercise(
        cases=[
            (np.array([0, 1, 0, 0, 0]), np.ones(5), np.array([0, 1, 3])),
            (np.array([1, 0, 0, 1, 0]), np.array([1.0, 5, 5, 1, 5]), np.array([0, 2, 3])),
        ],
        mistakes={
            "The rows had weights already: multiply them, do not replace them.": (
                lambda labels, weights, kept: _stands_for(labels, kept)
            ),
            "No fraud was dropped, so a fraud keeps its weight. Count legitimate rows only.": (
                lambda labels, weights, kept: weights[kept] * len(labels) / len(kept)
            ),
            "The ratio is upside down: a kept row stands for more rows, not fewer.": (
                lambda labels, weights, kept: weights[kept] / _stands_for(labels, kept)
            ),
        },
    ),
}
