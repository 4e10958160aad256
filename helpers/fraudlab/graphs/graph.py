"""Entities as nodes and payments as edges."""

from dataclasses import dataclass

from torch import Tensor

Relation = tuple[str, str]  # (source type, target type): messages flow from source to target


@dataclass(frozen=True)
class Edges:
    """Edge i joins node `source[i]` to node `target[i]`, and stands for `payments[i]` rows."""

    source: Tensor
    target: Tensor
    payments: Tensor

    def __len__(self) -> int:
        return len(self.source)

    @property
    def weight(self) -> Tensor:
        """A neighbour's share in a mean. The log keeps the daily coffee from drowning the rest."""
        return 1 + self.payments.float().log()

    def reversed(self) -> "Edges":
        return Edges(self.target, self.source, self.payments)


@dataclass(frozen=True)
class Graph:
    """Nodes are numbered from 0 within each type. `edges` holds each pair of types one way."""

    num_nodes: dict[str, int]
    edges: dict[Relation, Edges]

    @property
    def relations(self) -> dict[Relation, Edges]:
        """Every edge both ways, so that cards hear from merchants and merchants from cards."""
        return self.edges | {(b, a): edges.reversed() for (a, b), edges in self.edges.items()}
