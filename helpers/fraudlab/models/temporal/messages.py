"""The messages that a table's payments leave, with the running totals that later ones read."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import ArrayLike

from fraudlab.features.temporal_graph import TemporalGraph
from fraudlab.models.temporal.layers import LATEST, LAYERS, MESSAGE
from fraudlab.models.temporal.network import TemporalNetwork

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
        bounds, now = self.graph.bounds[rows], self.graph.clock[rows]
        _read_all(self.running, self.times, bounds, now, neighbours)
        return neighbours

    def log_odds(self, at: pl.Series, features: pl.DataFrame) -> np.ndarray:
        features = features.select(self.network.columns)
        scored = [
            self.network.run(features[rows].to_numpy(order="c"), self.neighbours(at[rows]))[0]
            for rows in _pieces(len(at))
        ]
        return np.concatenate(scored)


@njit(cache=True)
def read_neighbours(
    running: np.ndarray, times: np.ndarray, bounds: np.ndarray, now: float, out: np.ndarray
) -> None:
    """All that a payment reads in one relation, written to `out` [relation_width].

    `running` [entries + 1, LAYERS, MESSAGE] adds up the messages of entries made at `times`.
    Between two of `bounds` lies a window. First come the totals [windows, LAYERS, MESSAGE], then
    the latest messages with their ages [LATEST, MESSAGE + 1]. A spare place's age is NaN.
    """
    at = 0
    for window in range(len(bounds) - 1):
        start, stop = running[bounds[window]], running[bounds[window + 1]]
        for layer in range(LAYERS):
            for part in range(MESSAGE):
                out[at] = stop[layer, part] - start[layer, part]
                at += 1
    for entry in range(bounds[-1] - LATEST, bounds[-1]):
        exists = entry >= bounds[0]
        for part in range(MESSAGE):
            out[at + part] = (
                running[entry + 1, -1, part] - running[entry, -1, part] if exists else 0
            )
        out[at + MESSAGE] = abs(now - times[entry]) if exists else np.nan
        at += MESSAGE + 1


@njit(cache=True)
def _read_all(
    running: np.ndarray, times: np.ndarray, bounds: np.ndarray, now: np.ndarray, out: np.ndarray
) -> None:
    width = out.shape[1] // bounds.shape[1]
    for row, relation in np.ndindex(bounds.shape[:2]):
        own = out[row, relation * width :]
        read_neighbours(running, times, bounds[row, relation], now[row], own)


def _pieces(rows: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, rows, ROWS_AT_ONCE)]
