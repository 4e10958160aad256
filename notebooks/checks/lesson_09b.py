"""Checks for lesson 09b, which relations matter."""

import numpy as np
import polars as pl
import torch

from fraudlab.course.checking import Exercise
from fraudlab.datasets import Mapping, from_frame
from fraudlab.models.training import TrainingSettings
from fraudlab.pipeline import Settings
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.split import split_by_time

QUERY, KEY = torch.tensor([[1.0, 0.0], [1.0, 2.0]]), torch.tensor([[0.0, 2.0], [3.0, 1.0]])
TURN = torch.tensor([[[1.0, 0.0], [0.0, 1.0]], [[0.0, -1.0], [1.0, 0.0]]])
PRODUCT, SCORE = "ei,eij,ej->e", np.array([0.7, 0.1, 0.9, 0.6])
N, SETTINGS = np.arange(183), Settings(model="history", device="cpu", training=TrainingSettings(2))
ROWS = pl.DataFrame({"t": N, "card": N % 7, "shop": N % 5, "ip": N % 3, "fraud": N % 3 // 2})
TABLE = from_frame(ROWS, Mapping("t", "fraud", 1, {name: name for name in ROWS.columns[1:4]}))

EXERCISES = {
    "typed_attention_score": Exercise(
        cases=[(QUERY, KEY, TURN, torch.tensor([1, 0])), (KEY, QUERY, TURN, torch.tensor([1, 1]))],
        mistakes={
            "Divide by the square root of the width, `query.shape[1]`.": (
                lambda query, key, turn, relation: torch.einsum(PRODUCT, key, turn[relation], query)
            ),
            "The key goes on the left of the matrix, and the query on its right.": (
                lambda q, k, turn, r: torch.einsum(PRODUCT, q, turn[r], k) / q.shape[1] ** 0.5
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
        cases=[(np.array([0.2, 0.9, 0.5]), np.ones(3), 2), (SCORE, np.array([3.0, 1, 1, 2]), 4)],
        mistakes={
            "These are in order of score. Put them back in the rows' own order.": (
                lambda score, weight, alerts: weight[np.argsort(-score)].cumsum() <= alerts
            ),
            "Each row costs one alert here. It should cost its weight.": (
                lambda score, weight, alerts: np.argsort(-score).argsort() < alerts
            ),
            "You started from the lowest score. Sort by `-score`.": (
                lambda s, w, alerts: (w[s.argsort()].cumsum() <= alerts)[s.argsort().argsort()]
            ),
        },
    ),
    "train_without_feeds": Exercise(
        cases=[(["ip"], TABLE, split_by_time(TABLE, 0, 120, 180), SETTINGS)],
        mistakes={
            "The feed is still there. Give `Ladder.of` the smaller table.": lambda _, *given: {
                "XGBoost": (ladder := Ladder.of(*given)).fit("history").test,
                "GAT": ladder.fit("gat").network_alone,
            },
        },
    ),
}
