"""A faster gradient for sums over neighbours on the CPU."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from fraudlab.graphs import Neighbours

Aggregate = Callable[[Tensor, Neighbours], Tensor]


def gradient_along_reversed_edges(aggregate: Aggregate) -> Aggregate:
    """A weighted sum's gradient is the same sum with every edge reversed.

    On the CPU that is several times faster than the backward pass of `embedding_bag`.
    """

    @wraps(aggregate)
    def aggregated(vectors: Tensor, neighbours: Neighbours) -> Tensor:
        if vectors.is_cpu and not torch.compiler.is_compiling():
            return _Reversible.apply(vectors, neighbours, aggregate)
        return aggregate(vectors, neighbours)

    return aggregated


class _Reversible(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, vectors: Tensor, edges: Neighbours, aggregate: Aggregate) -> Tensor:
        context.saved = edges, len(vectors), aggregate
        return aggregate(vectors.detach(), edges)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        from scipy.sparse import csr_array  # here, as training on a GPU needs no SciPy

        edges, sources, aggregate = context.saved
        parts = edges.weight.numpy(), edges.index.numpy(), edges.offsets.numpy()
        flipped = csr_array(parts, (edges.num_targets, sources)).tocsc()  # a counting sort
        reverse = map(torch.from_numpy, (flipped.indices, flipped.indptr, flipped.data))
        return aggregate(gradients[0].contiguous(), Neighbours(*reverse)), None, None
