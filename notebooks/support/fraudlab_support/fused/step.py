"""The memory that the kernels work in, and the order in which they run."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from triton import cdiv, next_power_of_2

from fraudlab.graphs import Relation
from fraudlab.graphs.adjacency import place
from fraudlab.models.links import FORGET_EVERY, LinkTrainer
from fraudlab_support.fused import network, sampling
from fraudlab_support.fused.network import Incoming, Learnt
from fraudlab_support.fused.sampling import HOPS, Draws, Nodes

# Nodes or pairs per program, and its warps.
TILES = {
    sampling.choose_pairs: (64, 2),
    sampling.draw_neighbours: (32, 4),
    network.read_rows: (32, 4),
    network.layer_forward: (64, 4),
    network.link_loss_and_gradient: (16, 4),
    network.layer_backward: (64, 8),
    network.update_rows: (64, 4),
}


def launch(kernel: Any, count: int, *arguments: Any) -> None:
    """Start enough programs for `count` nodes or pairs. Those past a list's end return at once."""
    tile, warps = TILES[kernel]
    kernel[(cdiv(count, tile),)](*arguments, tile, num_warps=warps, enable_fp_fusion=True)


class FusedStep:
    """Call it for a step of `trainer`, whose model, graph and optimizers it works on in place."""

    def __init__(self, trainer: LinkTrainer) -> None:
        self.trainer = trainer
        self.model, self.settings, sampler = trainer.model, trainer.settings, trainer.sampler
        self.device, self.depth = sampler.device, len(self.settings.fanouts)
        self.places = next_power_of_2(max(self.settings.fanouts))
        self.room = self._room()
        self.kinds = [kind for kind in self.model.kinds if self.room[0][kind]]
        self.clock = self._integers(1)
        self.keys = {
            (relation, purpose): int(
                torch.randint(2**61, 2**62, (), device=self.device, generator=sampler.generator)
            )
            for relation in sampler.adjacency
            for purpose in ("pairs", "neighbours")
        }

        # All that a step adds to lies in one tensor, so that one kernel clears it.
        self.parameters = [own for own in self.model.parameters() if own.requires_grad]
        sizes = [own.numel() for own in self.parameters] + [HOPS.value] * len(self.kinds) + [1]
        self.sums = torch.zeros(sum(sizes), device=self.device)
        parts = iter(self.sums.split(sizes))
        self.gradients = {own: next(parts).view_as(own) for own in self.parameters}
        self.nodes = {
            kind: Nodes(
                self._integers(self.room[-1][kind]),
                next(parts).view(torch.int32),
                *(self._integers(sampler.num_nodes[kind]) for _ in range(2)),
            )
            for kind in self.kinds
        }
        self.loss = next(parts).squeeze()

        self.triples = {pair: self._integers(3, size) for pair, size in trainer.sizes.items()}
        self.draws = {relation: self._draws(relation) for relation in sampler.adjacency}
        self.vectors = [
            {
                kind: Learnt(*torch.zeros(2, room[kind], self.model.width, device=self.device))
                for kind in self.kinds
            }
            for room in reversed(self.room)
        ]
        lanes = 0 if self.device == "cpu" else len(self.draws)  # a CPU only interprets the kernels
        self.streams = [torch.cuda.Stream(self.device) for _ in range(lanes)]

    def __call__(self) -> Tensor:
        """One update on a fresh batch. Returns its loss, which the next step overwrites."""
        self.sums.zero_()
        self.clock += 1
        self.sample()
        self.descend()
        for parameter, gradient in self.gradients.items():
            parameter.grad = gradient
        self.trainer.optimizer.step()
        return self.loss

    def sample(self) -> None:
        for a, b in self._side_by_side(self.triples):
            (sources, targets), size = self.trainer.pairs[a, b], self.trainer.sizes[a, b]
            graph = sources, targets, len(sources), self.trainer.sampler.num_nodes[b]
            marked = self.draws[a, b], self.draws[b, a], self.nodes[a], self.nodes[b]
            batch = self.triples[a, b], size, self.keys[(a, b), "pairs"], self.clock
            launch(sampling.choose_pairs, size, *graph, *marked, *batch)
        for hop, fanout in enumerate(reversed(self.settings.fanouts)):
            for a, b in self._side_by_side(self.draws):
                lists = self.draws[a, b], self.nodes[a], self.nodes[b], hop
                luck = self.keys[(a, b), "neighbours"], self.clock
                shape = fanout, self.places
                launch(sampling.draw_neighbours, self.room[hop][b], *lists, *luck, *shape)

    def descend(self) -> None:
        """Forwards and backwards. The tables are updated, and the layers get their gradients."""
        settings, shape = self.settings, (FORGET_EVERY, self.model.width)
        for kind in self._side_by_side(self.kinds):
            launch(network.read_rows, *self._rows(kind), *shape)
        for depth in range(self.depth):
            for kind in self._side_by_side(self.kinds):
                launch(network.layer_forward, *self._layer(depth, kind))
        for a, b in self._side_by_side(self.triples):
            size, outputs = self.trainer.sizes[a, b], self.vectors[-1]
            ends = self.triples[a, b], size, self.nodes[a], self.nodes[b], outputs[a], outputs[b]
            loss = self.loss, 1 / (size * len(self.triples)), float(settings.sharpness)
            launch(network.link_loss_and_gradient, size, *ends, *loss, self.model.width)
        for depth in reversed(range(self.depth)):
            for kind in self._side_by_side(self.kinds):
                launch(network.layer_backward, *self._layer(depth, kind))
        for kind in self._side_by_side(self.kinds):
            adagrad = self.trainer.squares[kind], float(settings.table_rate)
            launch(network.update_rows, *self._rows(kind), *adagrad, *shape)

    def _side_by_side[Item](self, items: Iterable[Item]) -> Iterator[Item]:
        """Give each turn of a loop its own stream, as one kernel leaves most of a GPU idle."""
        if not self.streams:
            yield from items
            return
        main, lanes = torch.cuda.current_stream(), list(zip(items, self.streams, strict=False))
        try:
            for item, stream in lanes:
                stream.wait_stream(main)
                torch.cuda.set_stream(stream)
                yield item
        finally:
            torch.cuda.set_stream(main)
        for _, stream in lanes:
            main.wait_stream(stream)

    def _rows(self, kind: str) -> tuple[Any, ...]:
        """What the two kernels on a table begin with."""
        shared = self._learnt(self.model.shared, self.model.kinds.index(kind))
        rows = self.model.table(kind), shared, self.vectors[0][kind]
        return self.room[-1][kind], self.nodes[kind], self.depth, *rows

    def _layer(self, depth: int, kind: str) -> tuple[Any, ...]:
        """What a layer's kernels take, forwards and backwards."""
        layer: Any = self.model.layers[depth]
        hop, inputs, outputs = self.depth - 1 - depth, *self.vectors[depth : depth + 2]
        incoming = tuple(
            Incoming(self.draws[a, b], self.nodes[a], inputs[a], self._learnt(layer.weight, number))
            for number, (a, b) in enumerate(layer.relations)
            if b == kind and (a, b) in self.draws
        )
        targets = self.room[hop][kind], self.nodes[kind], hop, inputs[kind], outputs[kind]
        own = self._learnt(layer.own.weight), self._learnt(layer.own.bias)
        floor = 0.0 if hop else -torch.inf
        return (
            *targets,
            *own,
            incoming,
            floor,
            max(self.settings.fanouts),
            self.places,
            self.model.width,
        )

    def _learnt(self, parameter: nn.Parameter, part: int | slice = slice(None)) -> Learnt:
        return Learnt(parameter.detach()[part], self.gradients[parameter][part])

    def _room(self) -> list[dict[str, int]]:
        """The most nodes of each type that can be listed after each hop."""
        sampler = self.trainer.sampler
        added = dict.fromkeys(sampler.num_nodes, 0)
        for (a, b), size in self.trainer.sizes.items():
            added[a] += size
            added[b] += 2 * size
        hops = [added]
        for fanout in reversed(self.settings.fanouts):
            hops.append(dict.fromkeys(added, 0))
            for a, b in sampler.adjacency:
                hops[-1][a] += fanout * min(hops[-2][b], sampler.num_nodes[b])
        return [
            {k: min(n, sum(hop[k] for hop in hops[:stop])) for k, n in sampler.num_nodes.items()}
            for stop in range(1, len(hops) + 1)
        ]

    def _draws(self, relation: Relation) -> Draws:
        own = self.trainer.sampler.adjacency[relation]
        never = torch.zeros(len(own.slot), dtype=torch.int32)
        hidden_in = place(never, self.device, self.settings.graph_memory)
        drawn = self._integers(self.room[-2][relation[1]], self.places)
        return Draws(own.offsets, own.slot, own.source, own.weight, hidden_in, drawn, drawn.float())

    def _integers(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.int32, device=self.device)
