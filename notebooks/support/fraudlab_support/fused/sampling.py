"""Kernels that draw a batch as `LinkTrainer.sample` does, with each node listed once.

The lists have room for the worst case and their lengths stay on the GPU, so nothing waits for the
host. A mark is the number of the step that made it, so none has to be undone.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from fraudlab_support.fused import MOST_LAYERS

HOPS = tl.constexpr(MOST_LAYERS + 1)  # the seeds are hop 0


class Nodes(NamedTuple):
    """The nodes of one type that the batch has reached."""

    listed: Tensor  # [room], hop by hop
    counts: Tensor  # [HOPS], how many each hop added
    position: Tensor  # [nodes], in `listed`
    listed_in: Tensor  # [nodes], the last step that listed each


class Draws(NamedTuple):
    """One relation's `Adjacency`, and the neighbours that its listed targets drew."""

    offsets: Tensor
    slot: Tensor
    source: Tensor
    weight: Tensor
    hidden_in: Tensor  # [slots], the last step that hid each
    drawn: Tensor  # [room, places]
    share: Tensor  # [room, places], 0 at a spare place


@triton.jit
def reached(nodes: Nodes, hop: tl.tensor) -> tl.tensor:
    """How many nodes the hops up to this one have listed."""
    hops = tl.arange(0, HOPS)
    return tl.sum(tl.load(nodes.counts + hops, hops <= hop, 0))


@triton.jit
def _enlist(
    nodes: Nodes, node: tl.tensor, wanted: tl.tensor, hop: tl.tensor, step: tl.tensor
) -> None:
    """Append the wanted nodes that are new. Of threads that race for a node, one wins."""
    won = wanted & (tl.atomic_xchg(nodes.listed_in + node, step, wanted, sem="relaxed") != step)
    first = tl.atomic_add(nodes.counts + hop, tl.sum(won.to(tl.int32)), sem="relaxed")
    position = reached(nodes, hop - 1) + first + tl.cumsum(won.to(tl.int32), 0) - 1
    tl.store(nodes.listed + position, node, won)
    tl.store(nodes.position + node, position, won)


@triton.jit
def _below(high: tl.tensor, key: tl.tensor, step: tl.tensor, at: tl.tensor) -> tl.tensor:
    """A uniform integer under `high`, decided by the other three."""
    bits = tl.randint(key.to(tl.int64) + step, at).to(tl.uint32, bitcast=True)
    return (bits.to(tl.int64) * high) >> 32


@triton.jit(do_not_specialize=["num_pairs", "num_targets", "size", "key"])
def choose_pairs(
    sources: tl.tensor,
    targets: tl.tensor,
    num_pairs: tl.tensor,
    num_targets: tl.tensor,
    forwards: Draws,
    backwards: Draws,
    anchors: Nodes,
    partners: Nodes,
    triples: tl.tensor,
    size: tl.tensor,
    key: tl.tensor,
    clock: tl.tensor,
    tile: tl.constexpr,
) -> None:
    """Fill `triples` [3, size] with real pairs and a negative sample each, and hide the pairs."""
    at, step = tl.program_id(0) * tile + tl.arange(0, tile), tl.load(clock)
    inside, chosen = at < size, _below(num_pairs, key, step, at)
    anchor, real = tl.load(sources + chosen), tl.load(targets + chosen)
    random = _below(num_targets, key, step, size + at)
    tl.store(forwards.hidden_in + tl.load(forwards.slot + chosen), step, inside)
    tl.store(backwards.hidden_in + tl.load(backwards.slot + chosen), step, inside)
    tl.store(triples + at, anchor, inside)
    tl.store(triples + size + at, real, inside)
    tl.store(triples + 2 * size + at, random, inside)
    _enlist(anchors, anchor, inside, 0, step)
    both = tl.ravel(tl.join(real, random))
    _enlist(partners, both, tl.ravel(tl.join(inside, inside)), 0, step)


@triton.jit(do_not_specialize=["hop", "key"])
def draw_neighbours(
    draws: Draws,
    sources: Nodes,
    targets: Nodes,
    hop: tl.tensor,
    key: tl.tensor,
    clock: tl.tensor,
    fanout: tl.constexpr,
    places: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """`Adjacency.draw` for the targets that `hop` added. Their neighbours are the next hop."""
    first, stop = reached(targets, hop - 1) + tl.program_id(0) * tile, reached(targets, hop)
    if first >= stop:
        return
    at, step = first + tl.arange(0, tile)[:, None], tl.load(clock)
    inside, place = at < stop, tl.arange(0, places)[None, :]
    target = tl.load(targets.listed + at, inside, 0)
    start = tl.load(draws.offsets + target)
    degree = tl.load(draws.offsets + target + 1) - start
    span = tl.maximum(degree, fanout)
    edge = (_below(span, key, step, target) + place * span) // fanout
    real, slot = inside & (place < fanout) & (edge < degree), start + edge
    source = tl.load(draws.source + slot, real, 0)
    weight = tl.abs(tl.load(draws.weight + slot, real, 0.0))  # the sign is `Sampler`'s own mark
    shown = real & (tl.load(draws.hidden_in + slot, real) != step)
    weight = tl.where(shown, weight, 0.0)
    share = weight / tl.maximum(tl.sum(weight, 1), 1e-9)[:, None]
    tl.store(draws.drawn + at * places + place, source, inside)
    tl.store(draws.share + at * places + place, share, inside)
    _enlist(sources, tl.ravel(source), tl.ravel(shown), hop + 1, step)
