"""What the account network reads: one small tree of neighbours per payment, as of its moment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from fraudlab.features.signals import moment_features, node_features
from fraudlab.graphs.accounts import SOURCE_KIND, TARGET_KIND

FANOUTS = (15, 10)


class Found(NamedTuple):
    """Edges into some nodes. `asker` is the target's place among those nodes."""

    asker: np.ndarray
    relation: np.ndarray
    source: np.ndarray
    event: np.ndarray
    time: np.ndarray
    fraud: np.ndarray  # the label, which is hidden here until its delay has passed
    fixed: np.ndarray  # [edges, EVENT + PAIR]


class Past(Protocol):
    """The two questions that a stored history or a live graph must answer."""

    @property
    def label_delay(self) -> int: ...

    def recent(self, relation: int, nodes: np.ndarray, moments: np.ndarray, fanout: int) -> Found:
        """The edges that `AccountGraph.recent` chooses, node by node and oldest first."""

    def counts(self, nodes: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """What `node_features` takes."""


@dataclass(frozen=True)
class Neighbourhoods:
    """A tree per payment. Its root is the paying account, and the roots are the first nodes.

    Every other node is a copy of a node of the graph, made for the one edge by which it was
    reached: edge e runs from node `len(self) + e` to its parent. Edges are in order of `hop`.
    """

    label_delay: int  # the seconds after which these features read a label
    x: Tensor  # [nodes, NODE]
    node: Tensor  # the node of the graph that each is a copy of
    payment: Tensor  # [roots, EVENT]
    parent: Tensor  # this and the rest have one entry per edge
    edge_attr: Tensor  # [edges, EDGE]
    edge_type: Tensor  # its place in RELATIONS
    hop: Tensor  # 1 for an edge into a root
    root: Tensor
    event: Tensor

    def __len__(self) -> int:
        return len(self.payment)

    @property
    def edge_index(self) -> Tensor:
        source = torch.arange(len(self), len(self.x), device=self.x.device)
        return torch.stack([source, self.parent])

    @property
    def inputs(self) -> dict[str, Tensor]:
        """The arguments of the network's `forward`."""
        names = "x", "edge_index", "edge_attr", "edge_type", "payment"
        return {name: getattr(self, name) for name in names}

    def to(self, device: Any) -> "Neighbourhoods":
        moved: dict[str, Any] = {
            name: x.to(device) for name, x in vars(self).items() if torch.is_tensor(x)
        }
        return replace(self, **moved)

    def keep(self, edges: Tensor) -> "Neighbourhoods":
        """Only the edges marked True, less those that no longer lead to a root."""
        alive = torch.cat([edges.new_ones(len(self)), edges])
        for _ in self.hop.unique()[1:]:
            alive[len(self) :] &= alive[self.parent]
        nodes = alive.nonzero().squeeze(1)
        kept = nodes[len(self) :] - len(self)
        per_edge = "edge_attr", "edge_type", "hop", "root", "event"
        return replace(
            self,
            x=self.x.index_select(0, nodes),
            node=self.node[nodes],
            parent=(alive.cumsum(0) - 1)[self.parent[kept]],
            **{name: getattr(self, name).index_select(0, kept) for name in per_edge},
        )

    def without(self, relations: Collection[int]) -> "Neighbourhoods":
        """The same trees in a graph that lacks these relations."""
        if not relations:
            return self
        return self.keep(~torch.isin(self.edge_type, self.edge_type.new_tensor(list(relations))))


def grow_neighbourhoods(
    past: Past,
    accounts: np.ndarray,
    moments: np.ndarray,
    payment: np.ndarray,
    own: Found,
    fanouts: Sequence[int] = FANOUTS,
) -> Neighbourhoods:
    """Follow up to `fanouts[h]` edges of each relation into every node h hops from a root.

    `own` holds the edges that the payments themselves make, from their merchant, device and
    address. All other edges are strictly earlier. No path leads back to the paying account.
    """
    roots = len(accounts)
    nodes, kinds, root = accounts, np.zeros(roots, np.int64), np.arange(roots)
    hops, roots_of, first = [], [], 0
    for hop, fanout in enumerate(fanouts):
        parts = [Found(*(column[:0] for column in own)) if hop else own]  # a hop may find nothing
        for relation, kind in enumerate(TARGET_KIND):
            if len(asking := np.flatnonzero(kinds == kind)):
                found = past.recent(relation, nodes[asking], moments[root[asking]], fanout)
                parts.append(found._replace(asker=asking[found.asker]))
        edges = _joined(parts)
        onward = edges.source != accounts[root[edges.asker]]
        edges = Found(*(column[onward] for column in edges))
        hops.append(edges._replace(asker=first + edges.asker))
        first += len(nodes)
        nodes, kinds, root = edges.source, SOURCE_KIND[edges.relation], root[edges.asker]
        roots_of.append(root)
    edges, root = _joined(hops), np.concatenate(roots_of)
    nodes = np.append(accounts, edges.source)
    x = node_features(past.counts(nodes, np.append(moments, moments[root])))
    ageing = moment_features(moments[root] - edges.time, edges.fraud, past.label_delay)
    hop_of = np.repeat(np.arange(len(hops)) + 1, [len(each) for each in roots_of])
    per_edge = np.hstack([edges.fixed, ageing]), edges.relation, hop_of, root, edges.event
    tensors = map(torch.from_numpy, (x, nodes, payment, edges.asker, *per_edge))
    return Neighbourhoods(past.label_delay, *tensors)


def _joined(parts: list[Found]) -> Found:
    return Found(*map(np.concatenate, zip(*parts, strict=True)))
