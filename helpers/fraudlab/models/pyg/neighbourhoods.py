"""The earlier payments that each of some payments reads, hop by hop."""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from numba.extending import register_jitable

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import Data

from fraudlab.datasets.labels import known_before, label_at
from fraudlab.features.temporal_graph import UNKNOWN
from fraudlab.models.network import clipped, ramp, scaled_age, signed_log, standardised

Array = np.ndarray
compiled = njit(cache=True, error_model="numpy")
# For one payment, NumPy takes far longer to start each of their steps than to do it.
for function in known_before, label_at, clipped, ramp, scaled_age, signed_log, standardised:
    register_jitable(function)


class Neighbourhoods(NamedTuple):
    """The scored payments are the first nodes. Each other node has one edge, to its `target`."""

    features: Array  # [roots, inputs]
    x: Array  # [nodes, inputs]
    label: Array  # [nodes], as are the next two
    root: Array
    row: Array
    target: Array  # [edges], as is the next
    relation: Array
    counts: Array  # the nodes at each hop, from 0 on

    def as_data(self, relations: int) -> Data:
        roots, counts = len(self.features), self.counts.tolist()
        arrays = {
            "x": self.x,
            "label": self.label,
            "edge_index": np.stack([np.arange(roots, len(self.x)), self.target]),
            "edge_type": self.relation,
            "edge_attr": (self.relation[:, None] == np.arange(relations)).astype(np.float32),
            "features": self.features,
            "batch": self.root,
            "n_id": self.row,
        }
        return Data(
            **{name: torch.from_numpy(values) for name, values in arrays.items()},
            batch_size=roots,
            num_sampled_nodes=counts,
            num_sampled_edges=counts[1:],
        )


@compiled
def gather(
    rows: Array,
    features: Array,
    without: Array,
    first: int,
    nodes: tuple[Array, ...],
    delay: float,
    reading: tuple,
) -> tuple[Array, ...]:
    """The fields of `Neighbourhoods`, for `PaymentGraph`'s `nodes` and its network's `reading`."""
    told, latest, clock, label, label_clock, label_before = nodes
    fanouts, same_role, shortest, scaling = reading
    for row in rows:
        if not 0 <= row - first < len(clock):
            raise IndexError("The graph lacks that row.")
    node, root, target, relation, counts = _walk(latest, rows, without, first, fanouts, same_role)
    own = np.empty((len(rows), 2 * features.shape[1]), np.float32)
    for place in range(len(rows)):
        _with_flags(features[place], scaling, own[place])
    x, facts = np.empty((len(node), told.shape[1] + 1), np.float32), np.empty((5, len(node)))
    now, paid, labels, clocks, before = facts[0], facts[1], facts[2], facts[3], facts[4]
    for place, row in enumerate(node):
        at = row - first
        now[place], paid[place] = clock[node[root[place]] - first], clock[at]
        labels[place], clocks[place], before[place] = label[at], label_clock[at], label_before[at]
    for place, row in enumerate(node):
        for column, value in enumerate(told[row - first]):
            x[place, column] = value
        x[place, -1] = scaled_age(abs(now[place] - paid[place]), shortest)
    known = label_at(now, delay, paid, labels, clocks, before, UNKNOWN).astype(np.int64)
    return own, x, known, root, node, target, relation, counts


@compiled
def message_inputs_of_one(spoken: Array, scaling: Array, knots: Array, out: Array) -> None:
    """`Network.message_inputs`, for a live payment."""
    _with_flags(spoken, scaling, out)
    for place in range(len(knots) - 1):
        out[2 * len(spoken) + place] = ramp(spoken[0], knots[place], knots[place + 1])


@compiled
def _with_flags(values: Array, scaling: Array, out: Array) -> None:
    for column, value in enumerate(values):
        out[column] = standardised(value, scaling[0, column], scaling[1, column])
        out[len(values) + column] = 0 if np.isfinite(value) else scaling[2, column]


@compiled
def _walk(
    latest: Array, roots: Array, silent: Array, first: int, fanouts: Array, same_role: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The nodes' rows and roots, the edges' targets and relations, and the nodes at each hop.

    `latest` is `TemporalGraph`'s, for the rows from `first` on. Root r never reads `silent[r]`.
    """
    found = np.empty((4, len(roots)), np.int64)
    counts, start, stop = np.full(len(fanouts) + 1, len(roots)), 0, len(roots)
    for place in range(stop):
        found[0, place], found[1, place], found[3, place] = roots[place], place, -1
    for hop, fanout in enumerate(fanouts):
        earlier, end = found, stop
        found = np.empty((4, stop + (stop - start) * len(same_role) * fanout), np.int64)
        for part in range(4):
            for place in range(stop):
                found[part, place] = earlier[part, place]
        for target in range(start, stop):
            node, root, came_by = found[0, target], found[1, target], found[3, target]
            for relation in range(len(same_role)):
                # An entity's earlier payments would only lead on to more of the same entity's.
                if relation == came_by and same_role[relation]:
                    continue
                for place in range(fanout):
                    near = first + latest[node - first, relation, place]
                    if near >= first and near != silent[root]:
                        found[0, end], found[1, end] = near, root
                        found[2, end], found[3, end] = target, relation
                        end += 1
        counts[hop + 1], start, stop = end - stop, stop, end
    edges = slice(len(roots), stop)
    return found[0][:stop], found[1][:stop], found[2][edges], found[3][edges], counts
