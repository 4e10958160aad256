"""Checks for lesson 09b, which relations matter."""

import numpy as np
import torch

from fraudlab.course.checking import Exercise

QUERY, KEY = torch.tensor([[1.0, 0.0], [1.0, 2.0]]), torch.tensor([[0.0, 2.0], [3.0, 1.0]])
TURN = torch.tensor([[[1.0, 0.0], [0.0, 1.0]], [[0.0, -1.0], [1.0, 0.0]]])
PRODUCT = "ei,eij,ej->e"

EXERCISES = {
    "typed_attention_score": Exercise(
        cases=[(QUERY, KEY, TURN, torch.tensor([1, 0])), (KEY, QUERY, TURN, torch.tensor([1, 1]))],
        mistakes={
            "Divide by the square root of the width, `query.shape[1]`.": (
                lambda query, key, turn, relation: torch.einsum(PRODUCT, key, turn[relation], query)
            ),
            "The key goes on the left of the matrix, and the query on its right.": (
                lambda query, key, turn, relation: (
                    torch.einsum(PRODUCT, query, turn[relation], key) / query.shape[1] ** 0.5
                )
            ),
            "That is a plain dot product. Turn the key by its relation's matrix first.": (
                lambda query, key, turn, relation: (query * key).sum(1) / query.shape[1] ** 0.5
            ),
        },
    ),
    "most_edges_per_hop": Exercise(
        cases=[(np.array([[0, 1], [1, 0]]), (3, 2)), (np.array([[2, 1], [1, 0]]), (3, 2, 2))],
        mistakes={
            "A fanout applies to each relation, and a node can have several.": (
                lambda relations, fanouts: np.cumprod(fanouts).tolist()
            ),
            "Not every node is of the root's kind. Count the nodes of each kind at each hop.": (
                lambda relations, fanouts: np.cumprod(np.array(fanouts) * relations[0].sum())
            ),
        },
    ),
    "within_alert_budget": Exercise(
        cases=[
            (np.array([0.2, 0.9, 0.5]), np.ones(3), 2),
            (np.array([0.7, 0.1, 0.9, 0.6]), np.array([3.0, 1, 1, 2]), 4),
        ],
        mistakes={
            "These are in order of score. Put them back in the rows' own order.": (
                lambda score, weight, alerts: weight[np.argsort(-score)].cumsum() <= alerts
            ),
            "Each row costs one alert here. It should cost its weight.": (
                lambda score, weight, alerts: np.argsort(-score).argsort() < alerts
            ),
            "You started from the lowest score. Sort by `-score`.": (
                lambda score, weight, alerts: (weight[score.argsort()].cumsum() <= alerts)[
                    score.argsort().argsort()
                ]
            ),
        },
    ),
    "edges_left_after": Exercise(
        cases=[
            (torch.tensor([True, False, False]), torch.tensor([-1, -1, 0])),
            (torch.tensor([False, False, False, True]), torch.tensor([-1, -1, 0, 1])),
        ],
        mistakes={
            "An edge that hangs from a removed edge must go too.": lambda removed, above: ~removed,
            "Index -1 reads the last edge. An edge into the root has no parent to lose.": (
                lambda removed, above: ~removed & ~removed[above]
            ),
        },
    ),
}
