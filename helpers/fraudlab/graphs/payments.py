"""A graph with a node per payment, stored as one short row of neighbours per node."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.graphs.timeline import by_key

NO_NEIGHBOUR = -1
UNKNOWN = 2  # beside 0 for legitimate and 1 for fraud


@dataclass(frozen=True)
class PaymentGraph:
    """Every tensor but `link` has a row per node.

    `neighbours` lists the nodes that send to a node, itself first, and `link` says of each of
    its columns what the two share (0: the node itself). `numbers` are scaled and `categories`
    are codes, 0 for a rare or unseen value. Node i may read `labels[:known[i]]`, except its own.
    """

    neighbours: Tensor
    link: Tensor
    numbers: Tensor
    categories: Tensor
    labels: Tensor
    known: Tensor

    def two_hops(self, batch: Tensor) -> Tensor:
        """Each node's neighbours' neighbours [batch, places, places]. [:, :, 0] is one hop."""
        near = self.neighbours[batch]
        return self.neighbours[near].masked_fill(near[..., None] == NO_NEIGHBOUR, NO_NEIGHBOUR)

    def labels_seen(self, batch: Tensor, nodes: Tensor) -> Tensor:
        """The labels of `nodes`, from `two_hops`, as each node of `batch` may see them."""
        scored = batch[:, None, None]
        visible = (nodes != NO_NEIGHBOUR) & (nodes != scored) & (nodes < self.known[scored])
        return self.labels[nodes].where(visible, UNKNOWN)

    def without_label_input(self) -> "PaymentGraph":
        """Labels are still there to train on, but no node may read any."""
        return replace(self, known=torch.zeros_like(self.known))

    def to(self, device: torch.device | str) -> "PaymentGraph":
        return replace(self, **{f.name: getattr(self, f.name).to(device) for f in fields(self)})


def earlier_neighbours(table: Table, links: list[str], reach: int = 2) -> Tensor:
    """Each payment, then the `reach` latest before it with the same value, for each link."""
    columns = table.entities + table.categorical
    if reach < 1 or not links:
        raise FraudlabError("A payment graph needs at least one link and a reach of 1 or more.")
    if unknown := [name for name in links if name not in columns]:
        raise FraudlabError(f"Payments cannot be linked by '{unknown[0]}': use {columns}.")
    place, clock = np.arange(len(table)), table.clock.to_numpy()
    neighbours = np.full((len(table), 1 + len(links) * reach), NO_NEIGHBOUR)
    neighbours[:, 0] = place
    for number, name in enumerate(links):
        key = table.rows[name].to_physical().cast(int).fill_null(-1).to_numpy()
        order = by_key(key)
        key, time = key[order], clock[order]
        # Payments at one instant never see each other, so all count back from the first of them.
        opens = np.append(True, (key[1:] != key[:-1]) | (time[1:] != time[:-1]))
        first = np.maximum.accumulate(place * opens)
        for back in range(1, reach + 1):
            at = (first - back).clip(0)
            shares = (first >= back) & (key[at] == key) & (key >= 0)
            neighbours[order[shares], number * reach + back] = order[at[shares]]
    return torch.from_numpy(neighbours)


def sampled_neighbours(relations: Iterable[sparse.csr_array], reach: int, seed: int = 0) -> Tensor:
    """The same layout for a graph with no times: up to `reach` random neighbours per relation."""
    rng, drawn = np.random.default_rng(seed), []
    for matrix in relations:
        degree = np.diff(matrix.indptr)[:, None]
        span = degree.clip(reach)
        # Evenly spaced from a random start, so that none is drawn twice.
        step = (rng.integers(0, span) + np.arange(reach) * span) // reach
        entry = np.where(step < degree, matrix.indptr[:-1, None] + step, -1)
        drawn.append(np.append(matrix.indices, np.int64(NO_NEIGHBOUR))[entry])
    return torch.from_numpy(np.hstack([np.arange(len(drawn[0]))[:, None], *drawn]))


def link_of_places(links: int, reach: int) -> Tensor:
    """For each column of a neighbour table, its link's number from 1; 0 for the node itself."""
    return (torch.arange(1 + links * reach) + reach - 1) // reach
