"""The messages that a table's payments leave, with the running totals that later ones read."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fraudlab.features.temporal_graph import TemporalGraph
from fraudlab.models.temporal.layers import LAYERS, MESSAGE
from fraudlab.models.temporal.network import TemporalNetwork, read_neighbours

ROWS_AT_ONCE = 1024  # which stay in the processor's cache


@dataclass(frozen=True)
class Messages:
    """`graph` holds a table's rows from `first` on. `each` is [rows, LAYERS, MESSAGE]."""

    network: TemporalNetwork
    graph: TemporalGraph
    first: int
    each: np.ndarray
    running: np.ndarray
    times: np.ndarray  # of the graph's entries

    @classmethod
    def of(
        cls, network: TemporalNetwork, graph: TemporalGraph, features: pl.DataFrame, first: int = 0
    ) -> "Messages":
        """A pass over the rows for each layer."""
        layers, names = network.layers, [network.columns[at] for at in network.message_columns]
        spoken = features.select(names).to_numpy(order="c")
        pieces = _pieces(len(features))
        states = [
            layers.embed(network.message_inputs(spoken[rows].astype(float))) for rows in pieces
        ]
        each = np.empty((len(features), LAYERS, MESSAGE), np.float32)
        running = np.zeros((len(graph.row) + 1, LAYERS, MESSAGE))
        for layer in range(LAYERS):
            for rows, state in zip(pieces, states, strict=True):
                if layer:
                    totals = np.diff(running[graph.bounds[rows], layer - 1], axis=2)
                    totals = np.log(1 + totals.reshape(len(state), -1))
                    state[:] = layers.update(layer - 1, state, totals)
                each[rows, layer] = network.message(layer, state)
            np.cumsum(each[graph.row, layer], 0, float, out=running[1:, layer])
        return cls(network, graph, first, each, running, graph.clock[graph.row])

    def neighbours(self, at: ArrayLike, dtype: type = float) -> np.ndarray:
        """What `TemporalNetwork.run` needs for the table's rows `at`, beside their features."""
        rows = np.asarray(at) - self.first
        neighbours: np.ndarray = np.empty((len(rows), self.network.neighbours_width), dtype)
        for piece in _pieces(len(rows)):
            bounds, now = self.graph.bounds[rows[piece]], self.graph.clock[rows[piece], None, None]
            read = read_neighbours(self.running, self.times, bounds, now)
            neighbours[piece] = read.reshape(len(read), -1)
        return neighbours

    def log_odds(self, at: pl.Series, features: pl.DataFrame) -> np.ndarray:
        features = features.select(self.network.columns)
        scored = [
            self.network.run(features[rows].to_numpy(order="c"), self.neighbours(at[rows]))[0]
            for rows in _pieces(len(at))
        ]
        return np.concatenate(scored)


def _pieces(rows: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, rows, ROWS_AT_ONCE)]
