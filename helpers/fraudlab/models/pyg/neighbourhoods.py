"""The earlier payments that each of some payments reads, hop by hop."""

from typing import NamedTuple

import numpy as np
import torch
from numba import njit

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import Data

Array = np.ndarray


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


@njit(cache=True)
def walk(
    latest: Array, roots: Array, silent: Array, fanouts: Array, same_role: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """The nodes and their roots, the edges' targets and relations, and the nodes at each hop.

    `latest` is as `TemporalGraph` gives it. Root r never reads the node `silent[r]`.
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
                    near = latest[node, relation, place]
                    if near >= 0 and near != silent[root]:
                        found[0, end], found[1, end] = near, root
                        found[2, end], found[3, end] = target, relation
                        end += 1
        counts[hop + 1], start, stop = end - stop, stop, end
    edges = slice(len(roots), stop)
    return found[0][:stop], found[1][:stop], found[2][edges], found[3][edges], counts
