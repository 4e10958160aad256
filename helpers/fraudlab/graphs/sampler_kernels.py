"""`Adjacency.draw` and `Sampler.distinct` on a CPU, where each takes torch a dozen passes."""

import numpy as np
from numba import njit

Array = np.ndarray
compiled = njit(cache=True, error_model="numpy", boundscheck=True)  # seeds come from the caller


@compiled
def draw(
    offsets: Array, source: Array, weight: Array, targets: Array, luck: Array, fanout: int
) -> tuple[Array, Array]:
    # Each pass only reads at random or only computes, so that the reads can overlap.
    starts, stops = offsets[targets], offsets[targets + 1]
    slots = np.empty(len(targets) * fanout, np.int64)
    share = np.empty(len(slots), np.float32)
    for row, start in enumerate(starts):
        degree = stops[row] - start
        span = max(degree, fanout)
        for place in range(fanout):
            step = (int(np.float64(luck[row]) * span) + place * span) // fanout
            slots[row * fanout + place] = max(start + min(step, degree - 1), 0)
            share[row * fanout + place] = step < degree
    drawn = source[slots].astype(np.int64)
    share *= np.maximum(weight[slots], np.float32(0))
    for own in share.reshape(-1, fanout):
        own /= max(own.sum(), np.float32(1e-9))
    return drawn, share


@compiled
def distinct(nodes: Array, kept: int, scratch: Array) -> tuple[Array, Array]:
    firsts, position, count = np.empty_like(nodes), np.empty_like(nodes), 0
    for node in nodes:
        scratch[node] = -1
    for place, node in enumerate(nodes):
        if scratch[node] < 0 or place < kept:
            scratch[node] = count if scratch[node] < 0 else scratch[node]
            firsts[count], count = node, count + 1
        position[place] = scratch[node]
    return firsts[:count], position
