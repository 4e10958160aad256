"""A trained temporal network, which scores with NumPy alone: in batch, live and in Triton.

Scoring is in 64 bits, and messages lie on a grid on which their totals are exact. So a score
owes nothing to the rows that were scored with it, or to how long a total has been running.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fraudlab.models.network import Network, scaled_age
from fraudlab.models.temporal.layers import LATEST, LAYERS, MESSAGE, NUMPY, Layers

if TYPE_CHECKING:  # Triton's copy of this file has none of these
    from fraudlab.models.temporal.messages import Messages
    from fraudlab.models.training import Objective

GRID = 2**24  # a message then fits 32 bits, and a total of 500 million of them 64


@dataclass(frozen=True)
class TemporalNetwork(Network):
    """`weights` also holds those of its `layers`."""

    @cached_property
    def layers(self) -> Layers:
        return Layers({name: each.astype(float) for name, each in self.weights.items()}, NUMPY)

    @property
    def reach(self) -> float:
        return LAYERS * self.windows[0]

    @property
    def relation_width(self) -> int:
        """How many numbers `read_neighbours` gives for each relation."""
        return len(self.windows) * LAYERS * MESSAGE + LATEST * (MESSAGE + 1)

    @property
    def neighbours_width(self) -> int:
        relations = self.weights["read.0.weight"].shape[1] // (len(self.windows) * MESSAGE)
        return relations * self.relation_width

    def read(self, graph: Any, features: Any, first: int = 0) -> "Messages":
        from fraudlab.models.temporal.messages import Messages

        return Messages.of(self, graph, features, first)

    def objective(self, *training: Any) -> "Objective":
        from fraudlab.models.temporal.training import temporal_objective

        return temporal_objective(self, *training)

    def message(self, layer: int, state: np.ndarray) -> np.ndarray:
        return (self.layers.message(layer, state) * GRID).round() / GRID

    def run(self, features: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each payment's log-odds, and the messages [rows, LAYERS, MESSAGE] that it leaves."""
        rows, layers, features = len(features), self.layers, features.astype(float)
        totals, latest = self.parts(neighbours.astype(float))
        totals = np.log1p(totals).transpose(3, 0, 1, 2, 4).reshape(LAYERS, rows, -1)
        state, messages = layers.embed(self.message_inputs(features[:, self.message_columns])), []
        for layer in range(LAYERS):
            messages.append(self.message(layer, state))
            if layer < LAYERS - 1:
                state = layers.update(layer, state, totals[layer])
        exists = ~np.isnan(latest[..., -1])
        latest[..., -1] = scaled_age(latest[..., -1], self.shortest_window)
        latest[~exists] = 0
        hidden = layers.readout(state, self.inputs(features), totals[-1], latest, exists)
        return layers.outputs(hidden)[:, 0], np.stack(messages, 1)

    def parts(self, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of what `read_neighbours` joined, with [rows, relations] in front of each."""
        each = neighbours.reshape(len(neighbours), -1, self.relation_width)
        totals, latest = each[..., : -LATEST * (MESSAGE + 1)], each[..., -LATEST * (MESSAGE + 1) :]
        return (
            totals.reshape(*each.shape[:2], len(self.windows), LAYERS, MESSAGE),
            latest.reshape(*each.shape[:2], LATEST, MESSAGE + 1),
        )
