"""Pieces of the R-GCN's step that a CPU does far faster in one pass than torch does in many.

On a GPU each is plain torch, which then needs no Numba.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fraudlab import hardware
from fraudlab.graphs import Neighbours

Aggregate = Callable[[Tensor, Neighbours], Tensor]
Margins = Callable[[Tensor, Tensor, Tensor], Tensor]


def gradient_along_reversed_edges(aggregate: Aggregate) -> Aggregate:
    """A weighted sum's gradient is the same sum with every edge reversed."""

    @wraps(aggregate)
    def aggregated(vectors: Tensor, neighbours: Neighbours) -> Tensor:
        if hardware.suits_numba(vectors):
            return _Reversible.apply(vectors, neighbours, aggregate)
        return aggregate(vectors, neighbours)

    return aggregated


def margins_in_one_pass(margins: Margins) -> Margins:
    """For `links.margins`, whose copies of the vectors would take a sixth of the step."""

    @wraps(margins)
    def found(anchors: Tensor, partners: Tensor, ends: Tensor) -> Tensor:
        return (_Margins.apply if hardware.suits_numba(anchors) else margins)(
            anchors, partners, ends
        )

    return found


def first_and_all(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`rows[:count]` and `rows`, for a caller that only gathers from or multiplies the second.

    Torch would pad the first's gradient with zeros, and add the two in a third array.
    """
    if hardware.suits_numba(rows):
        return _FirstAndAll.apply(rows, count)
    return rows.split([count, len(rows) - count])[0], rows


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [each.detach().contiguous().numpy() for each in tensors]


class _Reversible(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, vectors: Tensor, edges: Neighbours, aggregate: Aggregate) -> Tensor:
        context.saved = edges, len(vectors), aggregate
        return aggregate(vectors.detach(), edges)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        from fraudlab.models.gradient_kernels import reversed_edges

        edges, sources, aggregate = context.saved
        index, offsets, weight = _arrays(edges.index, edges.offsets, edges.weight)
        parts = reversed_edges(index, offsets, weight, sources)
        reverse = Neighbours(*map(torch.from_numpy, parts))
        return aggregate(gradients[0].contiguous(), reverse), None, None


class _FirstAndAll(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
        return rows[:count], rows[:]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        first, whole = gradients
        whole[: len(first)] += first  # such a caller's gradient is a new array
        return whole, None


class _Margins(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, anchors: Tensor, partners: Tensor, ends: Tensor) -> Tensor:
        from fraudlab.models.gradient_kernels import cosines

        given = _arrays(anchors, partners, ends)
        context.saved = *given, *(found := cosines(*given))
        return torch.from_numpy(found[0][2] - found[0][1])

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        from fraudlab.models.gradient_kernels import margin_gradients

        anchors, partners = (torch.zeros(each.shape) for each in context.saved[:2])
        margin_gradients(*context.saved, *_arrays(gradients[0], anchors, partners))
        return anchors, partners, None
