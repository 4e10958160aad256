"""Neighbour sampling, on whichever device trains the model."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fraudlab import hardware
from fraudlab.graphs.adjacency import Adjacency, read
from fraudlab.graphs.blocks import Block, Neighbours
from fraudlab.graphs.graph import Graph, Relation


class Sampler:
    """Draws up to `fanout` neighbours per node and relation, once, for every layer to share.

    With `deduplicate`, a node reached twice is computed once: less arithmetic, which suits a
    CPU. Without it every step has the same shapes and never waits for the host, which suits a
    GPU. It defaults to whichever suits `device`.
    """

    def __init__(
        self,
        graph: Graph,
        fanouts: Sequence[int] = (5, 5),
        device: str = "cpu",
        deduplicate: bool | None = None,
        seed: int = 0,
        graph_memory: str = "device",
    ) -> None:
        self.fanouts, self.device, self.num_nodes = fanouts, device, graph.num_nodes
        self.deduplicate = device == "cpu" if deduplicate is None else deduplicate
        self.generator = torch.Generator(device).manual_seed(seed)
        self.adjacency = {
            (a, b): Adjacency(edges, graph.num_nodes[b], device, graph_memory)
            for (a, b), edges in graph.relations.items()
            if len(edges)
        }
        self._hidden: dict[Relation, Tensor] = {}
        self._scratch = {
            kind: torch.empty(count, dtype=torch.long, device=device)
            for kind, count in graph.num_nodes.items()
        }

    def sample(
        self, seeds: dict[str, Tensor], hide: dict[Relation, Tensor] | None = None
    ) -> tuple[dict[str, Tensor], list[Block]]:
        """The input nodes, which begin with `seeds`, and one block per layer from them to those.

        `hide` lists edge numbers that must carry no message in either direction.
        """
        nothing = torch.empty(0, dtype=torch.long, device=self.device)
        nodes = {kind: seeds.get(kind, nothing) for kind in self.num_nodes}
        blocks = [Block(dict.fromkeys(nodes, 0), {})]
        try:
            self._hide_only(hide or {})
            for fanout in reversed(self.fanouts):
                nodes, block = self._one_hop(nodes, blocks[-1], fanout)
                blocks.append(block)
        finally:
            self._hide_only({})
        return nodes, blocks[:0:-1]

    def distinct(
        self, kind: str, parts: list[Tensor], kept: int = 0
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """The nodes to compute, and where each of `parts` finds its nodes among them.

        The first `kept` nodes keep their places, even if they repeat.
        """
        nodes = torch.cat(parts)
        if not self.deduplicate:
            position = torch.arange(len(nodes), device=self.device)
        elif hardware.suits_numba(nodes):
            from fraudlab.graphs.sampler_kernels import distinct  # here, as a GPU needs no Numba

            found = distinct(nodes.numpy(), kept, self._scratch[kind].numpy())
            nodes, position = map(torch.from_numpy, found)
        else:
            nodes, position = distinct_with_tensors(nodes, kept, self._scratch[kind])
        return nodes, position.split([len(part) for part in parts])

    def _hide_only(self, hide: dict[Relation, Tensor]) -> None:
        """Edges are noted before they are hidden, so the next call mends an interrupted one."""
        self._set_hidden(False)
        self._hidden = dict(hide)
        self._set_hidden(True)

    def _set_hidden(self, hidden: bool) -> None:
        for (a, b), numbers in self._hidden.items():
            self.adjacency[a, b].set_hidden(numbers, hidden)
            self.adjacency[b, a].set_hidden(numbers, hidden)

    def _one_hop(
        self, targets: dict[str, Tensor], inner: Block, fanout: int
    ) -> tuple[dict[str, Tensor], Block]:
        """Widen the block `inner` by the neighbours of the targets that it does not cover."""
        drawn = {}
        for (a, b), adjacency in self.adjacency.items():
            fresh = targets[b][inner.num_targets[b] :]
            luck = torch.rand(len(fresh), device=self.device, generator=self.generator)
            drawn[a, b] = adjacency.draw(fresh, fanout, luck)
        inputs, neighbours = {}, {}
        for kind, own in targets.items():
            outgoing = [relation for relation in drawn if relation[0] == kind]
            parts = [own, *(drawn[relation][0] for relation in outgoing)]
            inputs[kind], (_, *positions) = self.distinct(kind, parts, kept=len(own))
            for relation, index in zip(outgoing, positions, strict=True):
                offsets = torch.arange(0, len(index) + 1, fanout, device=self.device)
                added = Neighbours(index, offsets, drawn[relation][1])
                earlier = inner.neighbours.get(relation)
                neighbours[relation] = _joined(earlier, added) if earlier else added
        return inputs, Block({kind: len(own) for kind, own in targets.items()}, neighbours)


def distinct_with_tensors(nodes: Tensor, kept: int, scratch: Tensor) -> tuple[Tensor, Tensor]:
    """A scratch entry per node finds first appearances without the sort that `unique` does.

    Only these nodes' entries are touched, so a larger graph makes a call no dearer.
    """
    position = torch.arange(len(nodes), device=nodes.device)
    scratch.scatter_reduce_(0, nodes, position, "amin", include_self=False)
    is_first = read(scratch, nodes) == position
    is_first[:kept] = True
    firsts = read(nodes, is_first.nonzero().squeeze(1))
    scratch.index_copy_(0, firsts[kept:], position[kept : len(firsts)])
    return firsts, read(scratch, nodes)


def _joined(first: Neighbours, second: Neighbours) -> Neighbours:
    return Neighbours(
        torch.cat([first.index, second.index]),
        torch.cat([first.offsets, second.offsets[1:] + len(first.index)]),
        torch.cat([first.weight, second.weight]),
    )
