"""Checks for lesson 12b, explaining a graph network."""

import torch
from torch import Tensor

from fraudlab.course.checking import Exercise

EARLY, LATE = torch.tensor([0.5, 0.5, 1.0, 0.2, 0.8]), torch.tensor([0.9, 0.1, 1.0, 0.6, 0.4])
ABOVE = torch.tensor([0, 1, 1, 0, 0])
ROOT, RANK = torch.tensor([0, 0, 0, 0, 1, 1, 1]), torch.tensor([1, 0, 3, 2, 0, 1, 2])
PLANTED = torch.tensor([1, 0, 1, 1, 0, 1, 0]).bool()


def _outer(above: Tensor) -> Tensor:
    return above != torch.arange(len(above))


def _hits(root: Tensor, rank: Tensor, planted: Tensor, top: int) -> Tensor:
    return torch.bincount(root, (planted & (rank < top)).float())


def _soft_gate(logits: Tensor, luck: Tensor) -> Tensor:
    return (3 * (logits + luck.logit())).sigmoid()


EXERCISES = {
    "attention_to_root": Exercise(
        cases=[(EARLY, LATE, ABOVE), (LATE[:3], EARLY[:3], ABOVE[:3])],
        mistakes={
            "An outer edge's weight is a share of its parent's only. Multiply along the path.": (
                lambda early, late, above: torch.where(_outer(above), early, late)
            ),
            "A first-hop edge is the whole of its path, so it keeps its `late` weight.": (
                lambda early, late, above: early * late[above]
            ),
            "An outer edge speaks in the first layer: use its `early` weight.": (
                lambda early, late, above: torch.where(_outer(above), late * late[above], late)
            ),
        },
    ),
    "mask_objective": Exercise(
        cases=[(torch.tensor([0.5]), EARLY, 0.1), (torch.tensor([2.0, -1.0]), LATE, 0.5)],
        mistakes={
            "This rewards a low score. The loss for the label fraud is `softplus(-logits)`.": (
                lambda logits, mask, price: logits.exp().log1p().sum() + price * mask.sum()
            ),
            "With a mean over alerts, each explanation would depend on the batch's size. Sum.": (
                lambda logits, mask, price: (-logits).exp().log1p().mean() + price * mask.sum()
            ),
            "With a mean, edges are cheaper in a large batch. Each one costs `price`.": (
                lambda logits, mask, price: (-logits).exp().log1p().sum() + price * mask.mean()
            ),
        },
    ),
    "hard_concrete_gate": Exercise(
        cases=[(torch.tensor([0.0, 0.2]), EARLY[:2]), (torch.tensor([-3.0, 3.0]), LATE[:2])],
        mistakes={
            "A sigmoid never reaches 0 or 1. Stretch it past both, then clamp.": _soft_gate,
            "Some gates are below 0 or above 1. Clamp them.": (
                lambda logits, luck: _soft_gate(logits, luck) * 1.4 - 0.2
            ),
        },
    ),
    "planted_hit_share": Exercise(
        cases=[
            (ROOT, RANK, PLANTED, 2),
            (ROOT, RANK, PLANTED, 1),
            (ROOT, RANK, PLANTED & (ROOT == 0), 2),
        ],
        mistakes={
            "With one planted edge, one hit is the most. Divide by what is possible.": (
                lambda root, rank, planted, top: _hits(root, rank, planted, top) / top
            ),
            "Only `top` edges are named, so no more hits than that are possible.": (
                lambda root, rank, planted, top: (
                    _hits(root, rank, planted, top) / torch.bincount(root, planted.float())
                )
            ),
        },
    ),
}
