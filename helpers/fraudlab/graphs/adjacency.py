"""One relation's edges, laid out for drawing neighbours, on the device or in host memory."""

from types import SimpleNamespace

import torch
from torch import Tensor

from fraudlab import hardware
from fraudlab.errors import FraudlabError
from fraudlab.graphs.blocks import group_by_target
from fraudlab.graphs.graph import Edges

GRAPH_MEMORY = ("device", "pinned", "host")


def place(values: Tensor, device: str, graph_memory: str = "device") -> Tensor:
    """Store part of a graph for training on `device`. On a CPU the three choices are the same.

    "pinned" stays in host memory, which the GPU reads directly (unified virtual addressing, UVA).
    "host" stays there too, and `read` copies over what each batch needs.
    """
    if graph_memory not in GRAPH_MEMORY:
        raise FraudlabError(
            f"Graph memory is one of {', '.join(GRAPH_MEMORY)}, not '{graph_memory}'."
        )
    if device == "cpu" or graph_memory == "host":
        return values
    if graph_memory == "device":
        return values.to(device)
    pinned = values.contiguous().pin_memory()
    layout = {key: pinned.numpy().__array_interface__[key] for key in ("shape", "typestr", "data")}
    # The tensor keeps this object alive, and with it the pinned memory.
    view = SimpleNamespace(__cuda_array_interface__=layout | {"version": 2}, owner=pinned)
    return torch.as_tensor(view, device=device)


def read(values: Tensor, at: Tensor) -> Tensor:
    """`values[at]`, on the device of `at`."""
    return values.index_select(0, at.to(values.device)).to(at.device)


class Adjacency:
    """Edges grouped by target. An edge's place in that order is its slot."""

    def __init__(self, edges: Edges, num_targets: int, device: str, graph_memory: str) -> None:
        order, offsets = group_by_target(edges, num_targets)
        slot = torch.empty_like(order).index_copy_(0, order, torch.arange(len(order)))
        self.offsets = offsets.to(device)
        self.slot, self.source, self.weight = (
            place(column, device, graph_memory)
            for column in (slot, edges.source[order].int(), edges.weight[order])
        )

    def set_hidden(self, numbers: Tensor, hidden: bool) -> None:
        """Hide these edges by making their weights negative, or show them again."""
        slots = read(self.slot, numbers.to(self.slot.device))
        weight = read(self.weight, slots).abs_()
        self.weight.index_copy_(0, slots, weight.neg_() if hidden else weight)

    def draw(self, targets: Tensor, fanout: int, luck: Tensor) -> tuple[Tensor, Tensor]:
        """Neighbours and their weights [targets * fanout], given one uniform number per target.

        The draws are evenly spaced from a random start, so every edge is equally likely and none
        is drawn twice. A target with fewer edges gets them all, and the spare places weigh 0.
        """
        if not hardware.suits_numba(targets):
            return self.draw_with_tensors(targets, fanout, luck)
        from fraudlab.graphs.sampler_kernels import draw  # here, as a GPU needs no Numba

        edges = self.offsets.numpy(), self.source.numpy(), self.weight.numpy()
        drawn, share = draw(*edges, targets.numpy(), luck.numpy(), fanout)
        return torch.from_numpy(drawn), torch.from_numpy(share)

    def draw_with_tensors(
        self, targets: Tensor, fanout: int, luck: Tensor
    ) -> tuple[Tensor, Tensor]:
        start = read(self.offsets, targets)[:, None]
        degree = read(self.offsets, targets + 1)[:, None] - start
        span = degree.clamp(min=fanout)
        places = torch.arange(fanout, device=targets.device)
        step = ((luck[:, None].double() * span).long() + places * span) // fanout
        slot = (start + torch.minimum(step, degree - 1)).clamp(min=0).flatten()
        share = read(self.weight, slot).view(-1, fanout).clamp(min=0) * (step < degree)
        share = share / share.sum(1, keepdim=True).clamp(min=1e-9)
        return read(self.source, slot).long(), share.flatten()
