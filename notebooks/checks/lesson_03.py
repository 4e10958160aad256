"""Cases and known mistakes for lesson 03."""

import numpy as np
import torch
from torch import Tensor

from fraudlab.course.checking import Exercise


def _marked(node: Tensor, chosen: Tensor, num_nodes: int) -> Tensor:
    return torch.bincount(node[chosen], minlength=num_nodes).clamp(max=1).float()


def _in_window(age: Tensor, delay: float, window: float) -> Tensor:
    return (age > delay) & (age < delay + window)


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
    "known_hits": Exercise(
        cases=[
            (torch.tensor([0, 1, 2]), torch.tensor([20.0, 3, -5]), 3, 7, 30),
            (torch.tensor([3, 1, 0, 0, 2]), torch.tensor([50.0, 33, 12, 10, 2]), 5, 7, 30),
            (torch.tensor([0, 1, 2]), torch.tensor([4.0, 0, -1]), 3, 0, 30),
        ],
        mistakes={
            "The bug is still there. A fraud after the snapshot has a negative age, and counts.": (
                lambda node, age, n, delay, window: _marked(node, age < window, n)
            ),
            "The window has moved, but it has no near end: future frauds still count.": (
                lambda node, age, n, delay, window: _marked(node, age < delay + window, n)
            ),
            "The future is gone, but a label younger than `delay` has not arrived either.": (
                lambda node, age, n, delay, window: _marked(node, _in_window(age, 0, window), n)
            ),
            "The future is gone. Now wait `delay` for each label, even one of age 0.": (
                lambda node, age, n, delay, window: _marked(node, (age >= 0) & (age < window), n)
            ),
            "Nothing leaks, but your labels span too little. Go back to `delay + window`.": (
                lambda node, age, n, delay, window: _marked(node, (age > delay) & (age < window), n)
            ),
            "Go back to `delay + window`. And with no delay, a fraud of age 0 must not count.": (
                lambda node, age, n, delay, window: _marked(
                    node, (age >= delay) & (age < window), n
                )
            ),
            "With no delay, a fraud of age 0 would read its own label. Require `age > 0` too.": (
                lambda node, age, n, delay, window: _marked(
                    node, (age >= delay) & (age < delay + window), n
                )
            ),
            "Nothing leaks, but a node stays hit for ever. Leave out the oldest frauds.": (
                lambda node, age, n, delay, window: _marked(node, age > delay, n)
            ),
            "You count each node's frauds. A hit node gets 1, however many it has.": (
                lambda node, age, n, delay, window: torch.bincount(
                    node[_in_window(age, delay, window)], minlength=n
                ).float()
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
            "You subtract 1 even for a card that is not hit. Subtract `hit[card]`.": (
                lambda card, merchant, hit: (
                    (_hit_cards(card, merchant, hit) - 1) / torch.bincount(merchant)[merchant]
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
            "That is one value per merchant. Index it with `merchant` to get one per edge.": (
                lambda card, merchant, hit: (
                    torch.bincount(merchant, weights=hit[card]) / torch.bincount(merchant)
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
