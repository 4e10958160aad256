"""The network's arithmetic, written once: for torch in training, and for NumPy in scoring.

Each payment leaves a short message with each of its entities, and reads the totals of earlier
messages over trailing windows. A layer is a hop. The last one also attends to the latest few.
"""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a torch tensor
LAYERS, MESSAGE, LATEST, HEADS = 3, 8, 6, 2  # a model folder's weights depend on these
WIDTH, READOUT_WIDTH = 32, 64


def _softmax(values: np.ndarray, axis: int) -> np.ndarray:
    weights = np.exp(values - values.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def _layer_norm(values: np.ndarray, shape: tuple[int]) -> np.ndarray:
    centred = values - values.sum(-1, keepdims=True) / shape[0]
    return centred / np.sqrt((centred**2).sum(-1, keepdims=True) / shape[0] + 1e-5)


# The few functions of torch.nn.functional that the layers use.
NUMPY = SimpleNamespace(
    linear=lambda values, weight, bias: values @ weight.T + bias,
    relu=lambda values: np.maximum(values, 0),
    sigmoid=lambda values: (1 + np.tanh(values / 2)) / 2,
    softmax=_softmax,
    layer_norm=_layer_norm,
)


@dataclass(frozen=True)
class Layers:
    """`totals` are always log(1 + total), [rows, relations * windows * MESSAGE]."""

    weights: Any  # by name
    functions: Any

    def embed(self, inputs: Array) -> Array:
        """A payment's first state, from the few inputs that its messages may depend on."""
        return self._linear("embed.1", self.functions.relu(self._linear("embed.0", inputs)))

    def message(self, layer: int, state: Array) -> Array:
        """[rows, MESSAGE], between 0 and 1, so that a total is a learned kind of count."""
        state = self.functions.layer_norm(state, state.shape[-1:])
        return self.functions.sigmoid(self._linear(f"message.{layer}", state))

    def update(self, layer: int, state: Array, totals: Array) -> Array:
        mixed = self.functions.relu(state + self._linear(f"read.{layer}", totals))
        return state + self._linear(f"update.{layer}", mixed)

    def readout(
        self, state: Array, inputs: Array, totals: Array, latest: Array, exists: Array
    ) -> Array:
        """The last layer, which alone sees all of the payment's own `inputs`.

        `latest` is [rows, relations, LATEST, MESSAGE + 1]: each message and its age, or zeros.
        """
        rows, relations, _, width = latest.shape
        state = self._linear("state", state) + self._linear("inputs", inputs)
        state = state + self._linear(f"read.{LAYERS - 1}", totals)
        query = self._linear("query", self.functions.relu(state))
        match = query.reshape(rows, relations, HEADS, width) @ latest.swapaxes(2, 3)
        attended = self.functions.softmax(match - 1e4 * ~exists[:, :, None], -1) @ latest
        state = state + self._linear("attended", attended.reshape(query.shape))
        return self.functions.relu(state)

    def outputs(self, hidden: Array) -> Array:
        """The log-odds of fraud, then those of the side task that training adds."""
        return self._linear("output.1", self.functions.relu(self._linear("output.0", hidden)))

    def _linear(self, name: str, values: Array) -> Array:
        weights = self.weights
        return self.functions.linear(values, weights[f"{name}.weight"], weights[f"{name}.bias"])


def random_weights(
    inputs: int, spoken: int, relations: int, windows: int, seed: int
) -> dict[str, np.ndarray]:
    """For a payment with so many `inputs` of its own, and `spoken` ones for its messages."""
    totals, attended = relations * windows * MESSAGE, relations * HEADS * (MESSAGE + 1)
    shapes = {
        "embed.0": (WIDTH, spoken),
        "embed.1": (WIDTH, WIDTH),
        **{f"message.{layer}": (MESSAGE, WIDTH) for layer in range(LAYERS)},
        **{f"read.{layer}": (WIDTH, totals) for layer in range(LAYERS - 1)},
        **{f"update.{layer}": (WIDTH, WIDTH) for layer in range(LAYERS - 1)},
        f"read.{LAYERS - 1}": (READOUT_WIDTH, totals),
        "state": (READOUT_WIDTH, WIDTH),
        "inputs": (READOUT_WIDTH, inputs),
        "query": (attended, READOUT_WIDTH),
        "attended": (READOUT_WIDTH, attended),
        "output.0": (READOUT_WIDTH, READOUT_WIDTH),
        "output.1": (1 + 2 * relations, READOUT_WIDTH),
    }
    weights, rng = {}, np.random.default_rng(seed)
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = rng.uniform(-1, 1, shape) / np.sqrt(shape[1])
        # Most payments should have little to say, and most neighbourhoods hold no fraud.
        quiet = name.startswith(("message", "output.1"))
        weights[f"{name}.bias"] = np.full(shape[0], -2.0 if quiet else 0.0)
    return weights
