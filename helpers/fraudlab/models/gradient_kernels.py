"""The compiled loops behind `gradient.py`."""

import numpy as np
from numba import njit

Array = np.ndarray
compiled = njit(cache=True, fastmath=True)  # or a sum could not use vector instructions
TINY = np.float32(1e-12)


@compiled
def reversed_edges(
    index: Array, offsets: Array, weight: Array, sources: int
) -> tuple[Array, Array, Array]:
    """The same three, grouped by source: a counting sort."""
    places = np.zeros(sources + 2, np.int32)
    for source in index:
        places[source + 2] += 1
    places = np.cumsum(places).astype(np.int32)
    targets, shares = np.empty(len(index), np.int32), np.empty_like(weight)
    for target in range(len(offsets) - 1):
        for edge in range(offsets[target], offsets[target + 1]):
            place = places[index[edge] + 1]
            targets[place], shares[place], places[index[edge] + 1] = target, weight[edge], place + 1
    return targets, places[:-1], shares


@compiled
def cosines(anchors: Array, partners: Array, ends: Array) -> tuple[Array, Array]:
    """Shaped as `ends`: each end's cosine with its anchor, and one over its length."""
    cosine, scale = np.empty(ends.shape, np.float32), np.empty(ends.shape, np.float32)
    for triple, anchor in enumerate(ends[0]):
        for end in range(3):
            table, row = partners if end else anchors, ends[end, triple]
            product = square = np.float32(0)
            for column in range(anchors.shape[1]):
                product += table[row, column] * anchors[anchor, column]
                square += table[row, column] ** 2
            scale[end, triple] = 1 / np.sqrt(square + TINY)
            cosine[end, triple] = product * scale[end, triple] * scale[0, triple]
    return cosine, scale


@compiled
def margin_gradients(
    anchors: Array,
    partners: Array,
    ends: Array,
    cosine: Array,
    scale: Array,
    gradient: Array,
    of_anchors: Array,
    of_partners: Array,
) -> None:
    """A cosine moves each end towards the other, less the part that would only lengthen it."""
    for triple, anchor in enumerate(ends[0]):
        for end in range(1, 3):
            row, pull = ends[end, triple], gradient[triple] if end == 2 else -gradient[triple]
            across = pull * scale[0, triple] * scale[end, triple]
            along_anchor = pull * cosine[end, triple] * scale[0, triple] ** 2
            along_partner = pull * cosine[end, triple] * scale[end, triple] ** 2
            for column in range(anchors.shape[1]):
                a, b = anchors[anchor, column], partners[row, column]
                of_anchors[anchor, column] += across * b - along_anchor * a
                of_partners[row, column] += across * a - along_partner * b
