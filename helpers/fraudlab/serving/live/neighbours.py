"""A PyG network, live: the payment graph of the batch code, growing by a node at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fraudlab.features.temporal_graph import UNKNOWN
from fraudlab.features.time_index import Columns
from fraudlab.models.pyg.neighbourhoods import message_inputs_of_one
from fraudlab.models.pyg.network import PaymentGraph
from fraudlab.serving.live.events import Event, clock_of, label_timing
from fraudlab.serving.live.time_index import LiveIndex


class Neighbours:
    """Nodes are numbered as `index` numbers its rows. The one after the last is being scored."""

    def __init__(self, graph: PaymentGraph, index: LiveIndex) -> None:
        self.graph, self.index, self.network = graph, index, graph.network
        self.spoken = np.array(self.network.message_columns)
        self._make_room()
        self.scaling = self.network.message_scaling, np.array(self.network.weights["knots"])
        blank = np.zeros((1, len(self.network.columns)), np.float32)  # to load the compiled code
        message_inputs_of_one(blank.take(self.spoken), *self.scaling, self.graph.x[-1])
        self.graph.scored([graph.first], blank)

    def read(self, payment: Event, features: np.ndarray) -> np.ndarray:
        row, now = self.index.size, clock_of(payment["time"])
        if (node := row - self.graph.first) == len(self.graph.clock):
            self._make_room()
        graph, network = self.graph, self.network
        message_inputs_of_one(features.take(self.spoken), *self.scaling, graph.x[node])
        graph.clock[node] = graph.label_clock[node] = now
        most, latest = graph.latest.shape[2], []
        for entries in self.index.around(payment):
            rows = entries.latest(most, now - network.windows[0], now) if entries else ()
            latest.append([row - graph.first for row in rows] + [-1] * (most - len(rows)))
        graph.latest[node] = latest
        return graph.scored([row], features).astype(float)

    def log_odds(self, readings: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(readings)

    def add(self, payment: Event, places: dict[Columns, int]) -> None:
        """The payment last read, which is now in the index."""
        self._set_label(self.index.size - 1, payment)

    def relabel(self, payment: Event) -> None:
        self._set_label(self.index.row_of(payment), payment)

    def _set_label(self, row: int, payment: Event) -> None:
        graph, label = self.graph, payment["label"]
        if (node := row - graph.first) >= 0:
            graph.label[node] = UNKNOWN if label is None else label
            (graph.label_clock[node],), (graph.label_before[node],) = label_timing(
                payment, graph.delay
            )

    def _make_room(self) -> None:
        """Enough that the next rebuild usually comes before another copy."""
        size = len(self.graph.clock) * 5 // 4 + 100
        arrays = {name: each for name, each in vars(self.graph).items() if type(each) is np.ndarray}
        grown: dict[str, Any] = {
            name: np.resize(each, (size, *each.shape[1:])) for name, each in arrays.items()
        }
        self.graph = replace(self.graph, **grown)
