"""Graphs of the same sizes as those of `link_graphs`, drawn with NumPy and no table."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fraudlab.errors import FraudlabError
from fraudlab.graphs import Edges, Graph

RELATION = ("card", "merchant")
# Cards, merchants, distinct pairs and districts.
SHAPES = {"tabformer": (5_669, 95_395, 1_683_264, 20), "wide": (1_900_000, 200_000, 7_000_000, 500)}
HELD_OUT = 100_000


@dataclass(frozen=True)
class LaterPairs:
    """As `HeldOutPairs`, which needs scikit-learn."""

    card: Tensor
    real: Tensor
    random: Tensor
    repeated: Tensor

    def embedding_auc(self, embeddings: dict[str, Tensor]) -> dict[str, float]:
        cards, merchants = (embeddings[kind].detach().cpu() for kind in RELATION)
        real, random = (
            torch.cosine_similarity(cards[self.card], merchants[end])
            for end in (self.real, self.random)
        )
        groups = {"new": ~self.repeated, "repeated": self.repeated}
        return {name: _auc(real[own], random[own]) for name, own in groups.items()}


def _auc(real: Tensor, random: Tensor) -> float:
    ordered = random.sort().values
    beaten = sum(torch.searchsorted(ordered, real, side=side) for side in ("left", "right")) / 2
    return float(beaten.double().mean() / len(random))


def drawn_task(shape: str) -> tuple[Graph, LaterPairs]:
    if shape not in SHAPES:
        raise FraudlabError(f"There is no shape '{shape}': use {' or '.join(SHAPES)}.")
    return draw_graph(*SHAPES[shape])


def draw_graph(cards: int, merchants: int, pairs: int, districts: int) -> tuple[Graph, LaterPairs]:
    """Four pairs in five lie within a district. The tails follow the simulated bank's."""
    rng = np.random.default_rng(0)
    activity, popularity = rng.lognormal(0, 0.85, cards), rng.lognormal(0, 1.5, merchants)
    below = np.append(0, popularity.cumsum())
    borders = below[np.linspace(0, merchants, districts + 1).astype(int)]

    def draw(count: int) -> np.ndarray:
        card = rng.choice(cards, count, p=activity / activity.sum())
        away = rng.integers(districts, size=count)
        district = np.where(rng.random(count) < 0.8, card % districts, away)
        spot = rng.uniform(borders[district], borders[district + 1])
        return card * merchants + below.searchsorted(spot, "right") - 1

    known = np.empty(0, int)
    while missing := pairs - len(known):
        known = torch.from_numpy(np.append(known, draw(missing))).unique().numpy()
    payments = rng.lognormal(0.6, 1.9, pairs).round().clip(1).astype(int)
    edges = Edges(*map(torch.from_numpy, (*np.divmod(known, merchants), payments)))
    later = draw(HELD_OUT)
    repeated = known[known.searchsorted(later).clip(max=pairs - 1)] == later
    held_out = *np.divmod(later, merchants), rng.integers(merchants, size=HELD_OUT), repeated
    graph = Graph({"card": cards, "merchant": merchants}, {RELATION: edges})
    return graph, LaterPairs(*map(torch.from_numpy, held_out))


def edge_per_payment(graph: Graph) -> Graph:
    edges = graph.edges[RELATION]
    card, merchant = (end.repeat_interleave(edges.payments) for end in (edges.source, edges.target))
    return Graph(graph.num_nodes, {RELATION: Edges(card, merchant, torch.ones_like(card))})
