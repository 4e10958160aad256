"""A trained `GAT`'s forward pass as one compiled function, for batch and live scoring alike.

For one payment, PyG takes far longer to start its hundred small operations than to do them.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from torch import nn
from torch_geometric.nn import GATv2Conv

from fraudlab.errors import FraudlabError
from fraudlab.models.gat import GAT
from fraudlab.models.pyg.neighbourhoods import Neighbourhoods

Array = np.ndarray
compiled = njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy")
SLOPE = np.float32(0.2)  # of GATv2Conv's leaky ReLU
RELU, PLAIN = np.float32(0), np.float32(-np.inf)  # the floor of a layer's outputs


@dataclass(frozen=True)
class GatKernel:
    """A linear layer is [inputs + 1, outputs] here, with its bias last."""

    ends: tuple[Array, ...]  # own, query, encoder, and the head's two
    layers: Array  # [layers, 3, width + 1, width]: for sources, for targets, and the residual
    attention: Array  # [layers, heads, width // heads]

    @classmethod
    def of(cls, module: nn.Module) -> "GatKernel | None":
        """None for any other module, a subclass included."""
        if type(module) is not GAT or any(type(each) is not GATv2Conv for each in module.layers):
            return None
        weights = {name: each.numpy() for name, each in module.state_dict().items()}

        def linear(name: str, bias: str = "") -> Array:
            return np.vstack([weights[f"{name}.weight"].T, weights[f"{bias or name}.bias"]]).copy()

        layers = [f"layers.{number}" for number in range(len(module.layers))]
        return cls(
            tuple(map(linear, ["own.1", "query", "encoder", "head.lins.0", "head.lins.1"])),
            np.array(
                [
                    [linear(f"{n}.lin_l"), linear(f"{n}.lin_r"), linear(f"{n}.res", n)]
                    for n in layers
                ]
            ),
            np.concatenate([weights[f"{name}.att"] for name in layers]),
        )

    def __call__(self, around: Neighbourhoods) -> Array:
        if len(around.counts) != len(self.layers) + 1:  # the kernel checks no index
            raise FraudlabError("A GAT reads as many hops as it has layers: build it again.")
        nodes = around.x, around.label, around.target, around.relation, around.counts
        return _forward(around.features, *nodes, self.ends, self.layers, self.attention)


@compiled
def _linear(values: Array, layer: Array, floor: np.float32) -> Array:
    out = np.empty((len(values), layer.shape[1]), np.float32)
    for row in range(len(values)):
        for column in range(out.shape[1]):
            out[row, column] = layer[-1, column]
        # Four inputs at a time, as storing the sums takes longer than adding to them.
        whole = values.shape[1] // 4 * 4
        for at in range(0, whole, 4):
            a, b, c, d = (
                values[row, at],
                values[row, at + 1],
                values[row, at + 2],
                values[row, at + 3],
            )
            if a != 0 or b != 0 or c != 0 or d != 0:
                for column in range(out.shape[1]):
                    out[row, column] += (a * layer[at, column] + b * layer[at + 1, column]) + (
                        c * layer[at + 2, column] + d * layer[at + 3, column]
                    )
        for at in range(whole, values.shape[1]):
            for column in range(out.shape[1]):
                out[row, column] += values[row, at] * layer[at, column]
        for column in range(out.shape[1]):
            out[row, column] = max(out[row, column], floor)
    return out


@compiled
def _attend(state: Array, target: Array, targets: int, layer: Array, attention: Array) -> Array:
    """The new states of the first `targets` nodes. The last nodes have an edge each, by target."""
    said = _linear(state[len(state) - len(target) :], layer[0], PLAIN)
    asked, out = (
        _linear(state[:targets], layer[1], PLAIN),
        _linear(state[:targets], layer[2], PLAIN),
    )
    (heads, size), share, stop = attention.shape, np.empty(len(target), np.float32), 0
    for node in range(targets):
        start = stop
        while stop < len(target) and target[stop] == node:
            stop += 1
        for head in range(heads):
            top, total = np.float32(-np.inf), np.float32(0)
            for edge in range(start, stop):
                match = np.float32(0)
                for place in range(size):
                    both = said[edge, head * size + place] + asked[node, head * size + place]
                    match += attention[head, place] * max(both, SLOPE * both)
                share[edge], top = match, max(top, match)
            for edge in range(start, stop):
                share[edge] = np.exp(share[edge] - top)
                total += share[edge]
            for edge in range(start, stop):
                for column in range(head * size, (head + 1) * size):
                    out[node, column] += share[edge] / total * said[edge, column]
        for column in range(out.shape[1]):
            out[node, column] = max(out[node, column], RELU)
    return out


@compiled
def _forward(
    features: Array,
    x: Array,
    label: Array,
    target: Array,
    relation: Array,
    counts: Array,
    ends: tuple[Array, ...],
    layers: Array,
    attention: Array,
) -> Array:
    roots, told = len(features), x.shape[1]
    inputs = np.zeros((len(x), len(ends[2]) - 1), np.float32)
    for node in range(len(x)):
        for place in range(told):
            inputs[node, place] = x[node, place]
        inputs[node, told + label[node]] = 1
        if node >= roots:
            inputs[node, told + 3 + relation[node - roots]] = 1
    own, state = _linear(features, ends[0], RELU), _linear(inputs, ends[2], RELU)
    query = _linear(own, ends[1], PLAIN)
    for root in range(roots):
        for column in range(state.shape[1]):
            state[root, column] += query[root, column]
    for number in range(len(layers)):
        edges = target[: len(state) - roots]
        targets = len(state) - counts[len(layers) - number]
        state = _attend(state, edges, targets, layers[number], attention[number])
    both = np.empty((roots, own.shape[1] + state.shape[1]), np.float32)
    for root in range(roots):
        for column in range(own.shape[1]):
            both[root, column] = own[root, column]
        for column in range(state.shape[1]):
            both[root, own.shape[1] + column] = state[root, column]
    return _linear(_linear(both, ends[3], RELU), ends[4], PLAIN).ravel()
