"""Kernels for `RGCN`, `link_loss`, their gradients and the tables' Adagrad, on listed nodes.

Each program takes `tile` nodes. Products are in TF32, and everything else in float32.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from fraudlab_support.fused.sampling import Draws, Nodes, reached


class Learnt(NamedTuple):
    """A parameter or a layer's vectors, and the loss's gradient for it, which kernels add to."""

    value: Tensor
    gradient: Tensor


class Incoming(NamedTuple):
    """What a layer needs to hear one relation."""

    draws: Draws
    sources: Nodes
    vectors: Learnt
    weight: Learnt


@triton.jit
def _cells(rows: tl.tensor, width: tl.constexpr) -> tl.tensor:
    """Offsets [rows, width] into a matrix, for a column of row numbers."""
    return rows.to(tl.int64) * width + tl.arange(0, width)[None, :]


@triton.jit
def _neighbour(
    relation: Incoming, at: tl.tensor, inside: tl.tensor, place: tl.constexpr, places: tl.constexpr
) -> "tuple[tl.tensor, tl.tensor]":
    """The position and the share of each target's neighbour in one place."""
    share = tl.load(relation.draws.share + at * places + place, inside, 0.0)
    node = tl.load(relation.draws.drawn + at * places + place, inside, 0)
    return tl.load(relation.sources.position + node, share > 0, 0), share


@triton.jit
def _neighbour_mean(
    relation: Incoming,
    at: tl.tensor,
    inside: tl.tensor,
    fanout: tl.constexpr,
    places: tl.constexpr,
    width: tl.constexpr,
) -> tl.tensor:
    mean = tl.zeros((at.shape[0], width), tl.float32)
    for place in tl.static_range(fanout):
        position, share = _neighbour(relation, at, inside, place, places)
        mean += share * tl.load(relation.vectors.value + _cells(position, width), share > 0, 0.0)
    return mean


@triton.jit(do_not_specialize=["hop"])
def read_rows(
    nodes: Nodes,
    hop: tl.tensor,
    table: tl.tensor,
    shared: Learnt,
    inputs: Learnt,
    forget_every: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    first, stop = tl.program_id(0) * tile, reached(nodes, hop)
    if first >= stop:
        return
    at = first + tl.arange(0, tile)[:, None]
    inside = at < stop
    kept = inside & ((at + 1) % forget_every != 0)
    rows = tl.load(table + _cells(tl.load(nodes.listed + at, kept, 0), width), kept, 0.0)
    vectors = rows + tl.load(shared.value + tl.arange(0, width))[None, :]
    tl.store(inputs.value + _cells(at, width), vectors, inside)
    tl.store(inputs.gradient + _cells(at, width), 0.0, inside)


@triton.jit(do_not_specialize=["hop"])
def layer_forward(
    nodes: Nodes,
    hop: tl.tensor,
    inputs: Learnt,
    outputs: Learnt,
    own: Learnt,
    bias: Learnt,
    incoming: "tuple[Incoming, ...]",
    floor: tl.tensor,
    fanout: tl.constexpr,
    places: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """`RGCNLayer` for one type of target. A `floor` of 0 is the ReLU that follows it."""
    first, stop = tl.program_id(0) * tile, reached(nodes, hop)
    if first >= stop:
        return
    at, matrix = first + tl.arange(0, tile)[:, None], _cells(tl.arange(0, width)[:, None], width)
    inside, cells = at < stop, _cells(at, width)
    out = tl.dot(tl.load(inputs.value + cells, inside, 0.0), tl.load(own.value + matrix).T)
    for number in tl.static_range(len(incoming)):
        mean = _neighbour_mean(incoming[number], at, inside, fanout, places, width)
        out += tl.dot(mean, tl.load(incoming[number].weight.value + matrix))
    out += tl.load(bias.value + tl.arange(0, width))[None, :]
    tl.store(outputs.value + cells, tl.maximum(out, floor), inside)
    tl.store(outputs.gradient + cells, 0.0, inside)


@triton.jit(do_not_specialize=["hop"])
def layer_backward(
    nodes: Nodes,
    hop: tl.tensor,
    inputs: Learnt,
    outputs: Learnt,
    own: Learnt,
    bias: Learnt,
    incoming: "tuple[Incoming, ...]",
    floor: tl.tensor,
    fanout: tl.constexpr,
    places: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    first, stop = tl.program_id(0) * tile, reached(nodes, hop)
    if first >= stop:
        return
    at, matrix = first + tl.arange(0, tile)[:, None], _cells(tl.arange(0, width)[:, None], width)
    inside, cells = at < stop, _cells(at, width)
    passed = tl.load(outputs.value + cells, inside, 0.0) > floor
    pull = tl.where(passed, tl.load(outputs.gradient + cells, inside, 0.0), 0.0)
    vectors, to_own = tl.load(inputs.value + cells, inside, 0.0), tl.load(own.value + matrix)
    tl.atomic_add(bias.gradient + tl.arange(0, width), tl.sum(pull, 0), sem="relaxed")
    tl.atomic_add(own.gradient + matrix, tl.dot(pull.T, vectors), sem="relaxed")
    tl.atomic_add(inputs.gradient + cells, tl.dot(pull, to_own), inside, sem="relaxed")
    for number in tl.static_range(len(incoming)):
        relation = incoming[number]
        mean = _neighbour_mean(relation, at, inside, fanout, places, width)
        to_mean = tl.dot(pull, tl.load(relation.weight.value + matrix).T)
        tl.atomic_add(relation.weight.gradient + matrix, tl.dot(mean.T, pull), sem="relaxed")
        for place in tl.static_range(fanout):
            position, share = _neighbour(relation, at, inside, place, places)
            theirs = relation.vectors.gradient + _cells(position, width)
            tl.atomic_add(theirs, share * to_mean, share > 0, sem="relaxed")


@triton.jit
def _unit(
    nodes: Nodes, outputs: Learnt, ends: tl.tensor, inside: tl.tensor, width: tl.constexpr
) -> "tuple[tl.tensor, tl.tensor, tl.tensor]":
    """Some seeds' unit vectors, the factors that made them so, and where their gradients go."""
    cells = _cells(tl.load(nodes.position + tl.load(ends, inside, 0), inside, 0), width)
    vectors = tl.load(outputs.value + cells, inside, 0.0)
    scale = tl.rsqrt(tl.sum(vectors * vectors, 1) + 1e-12)[:, None]
    return vectors * scale, scale, outputs.gradient + cells


@triton.jit
def _pull_unit(
    unit: tl.tensor, scale: tl.tensor, gradient: tl.tensor, pull: tl.tensor, inside: tl.tensor
) -> None:
    """A pull along a vector only lengthens it, which normalising undoes."""
    across = pull - unit * tl.sum(pull * unit, 1)[:, None]
    tl.atomic_add(gradient, across * scale, inside, sem="relaxed")


@triton.jit(do_not_specialize=["size"])
def link_loss_and_gradient(
    triples: tl.tensor,
    size: tl.tensor,
    anchors: Nodes,
    partners: Nodes,
    anchor_outputs: Learnt,
    partner_outputs: Learnt,
    loss: tl.tensor,
    share: tl.tensor,
    sharpness: tl.tensor,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Add `share` times each triple's loss to `loss`."""
    at = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    inside, ends = at < size, triples + at
    anchor, anchor_scale, to_anchor = _unit(anchors, anchor_outputs, ends, inside, width)
    real, real_scale, to_real = _unit(partners, partner_outputs, ends + size, inside, width)
    fake, fake_scale, to_fake = _unit(partners, partner_outputs, ends + 2 * size, inside, width)
    logit = sharpness * tl.sum(anchor * (fake - real), 1)[:, None]
    softplus = tl.maximum(logit, 0.0) + tl.log(1 + tl.exp(-tl.abs(logit)))
    tl.atomic_add(loss, share * tl.sum(tl.where(inside, softplus, 0.0)), sem="relaxed")
    slope = share * sharpness * tl.sigmoid(logit)
    _pull_unit(anchor, anchor_scale, to_anchor, slope * (fake - real), inside)
    _pull_unit(real, real_scale, to_real, -slope * anchor, inside)
    _pull_unit(fake, fake_scale, to_fake, slope * anchor, inside)


@triton.jit(do_not_specialize=["hop"])
def update_rows(
    nodes: Nodes,
    hop: tl.tensor,
    table: tl.tensor,
    shared: Learnt,
    inputs: Learnt,
    squares: tl.tensor,
    rate: tl.tensor,
    forget_every: tl.constexpr,
    width: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """The way back through `read_rows`, and row-wise Adagrad as in `LinkTrainer.update`."""
    first, stop = tl.program_id(0) * tile, reached(nodes, hop)
    if first >= stop:
        return
    at = first + tl.arange(0, tile)[:, None]
    gradient = tl.load(inputs.gradient + _cells(at, width), at < stop, 0.0)
    kept = (at < stop) & ((at + 1) % forget_every != 0)
    node = tl.load(nodes.listed + at, kept, 0)
    rows = tl.load(table + _cells(node, width), kept, 0.0)
    square = tl.load(squares + node, kept, 0.0) + tl.sum(gradient * gradient, 1)[:, None] / width
    tl.debug_barrier()  # several warps may read a row's square, and one of them writes it
    tl.store(squares + node, square, kept)
    tl.store(table + _cells(node, width), rows - rate * gradient / (tl.sqrt(square) + 1e-10), kept)
    tl.atomic_add(shared.gradient + tl.arange(0, width), tl.sum(gradient, 0), sem="relaxed")
