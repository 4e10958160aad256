"""Cases and known mistakes for lesson 03."""

import numpy as np
import torch
from torch import Tensor

from fraudlab.course.checking import Exercise


def _pairs_once(card: Tensor, merchant: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    card, merchant = torch.stack([card, merchant]).unique(dim=1)
    return card, merchant, torch.ones_like(card)


def _pairs_by_merchant(card: Tensor, merchant: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    pairs, payments = torch.stack([merchant, card]).unique(dim=1, return_counts=True)
    return pairs[1], pairs[0], payments


def _hit_cards(card: Tensor, merchant: Tensor, hit: Tensor) -> Tensor:
    return torch.bincount(merchant, weights=hit[card])[merchant]


def _walk(step: np.ndarray, restart: np.ndarray, follow: float = 0.85) -> np.ndarray:
    rank = restart
    for _ in range(100):
        rank = follow * rank @ step + (1 - follow) * restart
    return rank


def _by_row(adjacency: np.ndarray) -> np.ndarray:
    return adjacency / adjacency.sum(axis=1, keepdims=True)


EXERCISES = {
    "number_by_arrival": Exercise(
        cases=[(["B", "A", "B"],), (["x", "x", "z", "y", "z"],), (["1-11", "11-1"],)],
        mistakes={
            "You number the ids in sorted order, so a new id would renumber the old ones.": (
                lambda ids: [sorted(set(ids)).index(name) for name in ids]
            ),
            "You give each id's first row, which leaves gaps. Count distinct ids.": (
                lambda ids: [ids.index(name) for name in ids]
            ),
            "Node numbers start at 0.": (
                lambda ids: [list(dict.fromkeys(ids)).index(name) + 1 for name in ids]
            ),
        },
    ),
    "merge_parallel_edges": Exercise(
        cases=[
            (torch.tensor([0, 1, 0]), torch.tensor([0, 0, 0])),
            (torch.tensor([1, 0, 1, 0, 1, 2]), torch.tensor([0, 1, 0, 2, 0, 1])),
        ],
        mistakes={
            "Every pair has one payment: count the repeats with `return_counts=True`.": _pairs_once,
            "The pairs are sorted by merchant. Put the cards first.": _pairs_by_merchant,
            "Return three tensors: split the pairs into their cards and their merchants.": (
                lambda card, merchant: torch.stack([card, merchant]).unique(
                    dim=1, return_counts=True
                )
            ),
        },
    ),
    "exposure_of_edges": Exercise(
        cases=[
            (torch.tensor([0, 1]), torch.tensor([0, 0]), torch.tensor([1.0, 0.0])),
            (
                torch.tensor([0, 1, 1, 2, 2, 3]),
                torch.tensor([0, 0, 1, 1, 2, 1]),
                torch.tensor([0.0, 1.0, 1.0, 0.0]),
            ),
        ],
        mistakes={
            "A hit card is exposed to itself: subtract the edge's own `hit[card]`.": (
                lambda card, merchant, hit: (
                    _hit_cards(card, merchant, hit) / torch.bincount(merchant)[merchant]
                )
            ),
            "You have the count, which favours hubs. Divide by the merchant's degree.": (
                lambda card, merchant, hit: _hit_cards(card, merchant, hit) - hit[card]
            ),
            "You have left the edge's own card out of the degree too. Divide by all of it.": (
                lambda card, merchant, hit: (
                    (_hit_cards(card, merchant, hit) - hit[card])
                    / (torch.bincount(merchant)[merchant] - 1).clamp(min=1)
                )
            ),
            "You divide by the card's degree. Use the merchant's.": (
                lambda card, merchant, hit: (
                    (_hit_cards(card, merchant, hit) - hit[card]) / torch.bincount(card)[card]
                )
            ),
        },
    ),
    "personalised_pagerank": Exercise(
        cases=[
            (np.array([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]]), np.array([1.0, 0, 0])),
            (
                np.array([[0.0, 3, 1, 0], [3, 0, 1, 0], [1, 1, 0, 2], [0, 0, 2, 0]]),
                np.array([0, 0.5, 0, 0.5]),
            ),
        ],
        mistakes={
            "Each node averages its neighbours. It should share out its rank: `rank @ step`.": (
                lambda adjacency, restart: _walk(_by_row(adjacency).T, restart)
            ),
            "The ranks grow without limit. Divide each row of `adjacency` by its sum.": _walk,
            "The walker never restarts: mix in 0.15 of `restart` at every step.": (
                lambda adjacency, restart: _walk(_by_row(adjacency), restart, follow=1)
            ),
        },
    ),
}
