"""Lesson 09's GAT for one tree, in NumPy.

A tree has about a hundred nodes, so the arithmetic is a small part of a PyG call. The rest is the
cost of making the call, and of the many small tensor operations inside it. This makes fewer.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from fraudlab.errors import FraudlabError
from fraudlab.models.attention import AccountNetwork
from fraudlab.serving.live.tree import Tree

LARGEST = 700  # exp of more would overflow


class Linear(NamedTuple):
    weight: np.ndarray  # [inputs, outputs]
    bias: np.ndarray

    @classmethod
    def of(cls, layer: Any, bias: Any = None) -> Linear:
        bias = layer.bias if bias is None else bias
        return cls(np.ascontiguousarray(_array(layer.weight).T), _array(bias))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return rows.dot(self.weight) + self.bias


class Attention:
    """`GATv2Conv` with a residual, and the ReLU after it."""

    def __init__(self, layer: Any) -> None:
        self.source, self.target = Linear.of(layer.lin_l), Linear.of(layer.lin_r)
        self.residual = Linear.of(layer.res, layer.bias)
        self.slope, self.head_width = np.float32(layer.negative_slope), layer.out_channels
        self.attend = block_diag(*_array(layer.att)[0]).T  # [width, heads]

    def __call__(self, state: np.ndarray, parent: np.ndarray, targets: int) -> np.ndarray:
        """New states for the first `targets` nodes. Edge e runs from node e + 1 to `parent[e]`."""
        messages = self.source(state[1:])
        mixed = messages + self.target(state[:targets]).take(parent, axis=0)
        liking = np.maximum(mixed, self.slope * mixed).dot(self.attend)
        # In double precision a softmax does not need each target's own largest term taken out.
        weight = np.exp(np.minimum(np.maximum(liking, -LARGEST), LARGEST), dtype=np.float64)
        into = (parent == np.arange(targets)[:, None]).astype(np.float64)  # [targets, edges]
        weight /= into.dot(weight).take(parent, axis=0)
        total = into.dot(messages * weight.repeat(self.head_width, axis=1))
        return np.maximum(total.astype(np.float32) + self.residual(state[:targets]), 0)


class TreeNetwork:
    """A copy of a trained `AccountNetwork`, which gives the same probability."""

    def __init__(self, network: AccountNetwork) -> None:
        if network.settings.layer != "gat":
            raise FraudlabError('Live scoring runs the GAT only: train with layer = "gat".')
        self.layers = list(map(Attention, network.layers))
        self.root, self.encoders = Linear.of(network.root), list(map(Linear.of, network.encoders))
        self.hidden, self.last = Linear.of(network.head[0]), Linear.of(network.head[2])
        self.slope, self.intercept = network.calibration.tolist()

    def __call__(self, tree: Tree) -> float:
        encoded = [self.encoders[relation](tree.senders[run]) for relation, run in tree.runs]
        state = np.maximum(np.concatenate([self.root(tree.root)[None], *encoded]), 0)
        start = state[0]
        for layer, targets in zip(self.layers, tree.reach[-2::-1], strict=True):
            state = layer(state, tree.parent[: len(state) - 1], targets)
        logit = self.last(np.maximum(self.hidden(np.concatenate([start, state[0]])), 0))
        return float(expit(self.slope * float(logit[0]) + self.intercept))


def _array(parameter: Any) -> np.ndarray:
    return parameter.detach().cpu().numpy().astype(np.float32)
