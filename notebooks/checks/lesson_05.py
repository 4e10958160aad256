"""Cases and known mistakes for lesson 05."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from statistics import mean, median
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor
from torch.overrides import TorchFunctionMode

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.nn import SAGEConv

from fraudlab.course.checking import Exercise, Function


@dataclass
class PretendGPU:
    """A step takes 0.125 s to queue and `jobs[i]` s to finish. `queued` s of work came before."""

    jobs: list[float]
    queued: float = 0.0
    now: float = 0.0

    def step(self) -> None:
        self.now += 0.125
        self.queued += self.jobs.pop(0) - 0.125

    def wait(self) -> None:
        self.now, self.queued = self.now + self.queued, 0.0

    def clock(self) -> float:
        return self.now


def _timing(gpu: PretendGPU) -> tuple[Any, ...]:
    return gpu.step, len(gpu.jobs), gpu.wait, gpu.clock


def _timer(before: bool, after: bool, summary: Callable[..., float] = median) -> Callable[..., Any]:
    def timer(step: Any, repeats: int, wait: Any, clock: Any) -> float:
        seconds = []
        for _ in range(repeats):
            if before:
                wait()
            began = clock()
            step()
            if after:
                wait()
            seconds.append(clock() - began)
        return summary(seconds)

    return timer


def _layer(conv: Any, sources: Tensor, targets: Tensor, edge_index: Tensor, slip: str) -> Tensor:
    source, target = edge_index
    if slip == "messages":
        return conv((sources, targets), edge_index)
    degree = torch.bincount(target, minlength=0 if slip == "minlength" else len(targets))
    starts = degree.cumsum(0) - (0 if slip == "ends" else degree)
    vectors = sources.detach() if slip == "detached" else sources
    heard = F.embedding_bag(source, vectors, starts, mode="sum" if slip == "sum" else "mean")
    if slip == "swapped":
        return conv.lin_r(heard) + conv.lin_l(targets)
    return conv.lin_l(heard) + (0 if slip == "no own" else conv.lin_r(targets))


def _learns(layer: Function, sources: Tensor, targets: Tensor, edge_index: Tensor) -> Any:
    conv = SAGEConv(2, 2)
    weights = {"lin_l.weight": torch.eye(2).flip(0), "lin_r.weight": 2 * torch.eye(2)}
    conv.load_state_dict(weights | {"lin_l.bias": tensor([0.0, 1.0])})
    with Operations() as seen:
        output = layer(conv, sources.requires_grad_(), targets, edge_index)
    output.square().sum().backward()
    return {
        "output": output.detach(),
        "gradient of sources": torch.zeros(sources.shape) if sources.grad is None else sources.grad,
        "uses embedding_bag": F.embedding_bag in seen.called or torch.embedding_bag in seen.called,
    }


class Operations(TorchFunctionMode):
    def __init__(self) -> None:
        self.called: list[Any] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.called.append(func)
        return func(*args, **kwargs or {})


def _bags(vectors: Tensor, index: Tensor, starts: Tensor) -> Tensor:
    return F.embedding_bag(index, vectors, starts, mode="mean")


def _whole_pieces(vectors: Tensor, index: Tensor, offsets: Tensor, size: int) -> list[Tensor]:
    return [
        piece for piece in _bags(vectors, index, offsets[:-1]).split(size) if len(piece) == size
    ]


def _from_the_start(vectors: Tensor, index: Tensor, offsets: Tensor, size: int) -> list[Tensor]:
    bounds = [offsets[first : first + size + 1] for first in range(0, len(offsets) - 1, size)]
    return [_bags(vectors, index[: own[-1] - own[0]], own[:-1] - own[0]) for own in bounds]


_VECTORS = tensor([[2.0, 0.0], [4.0, 2.0], [0.0, 8.0]])

EXERCISES = {
    "median_seconds": Exercise(
        cases=[
            _timing(PretendGPU([2.0])),
            _timing(PretendGPU([2.0], queued=5.0)),
            _timing(PretendGPU([30.0, 2.0, 1.0])),
        ],
        mistakes={
            "You timed how long the step takes to queue. Wait before the second reading.": (
                _timer(before=True, after=False)
            ),
            "Work queued earlier was charged to the step. Wait before the first reading too.": (
                _timer(before=False, after=True)
            ),
            "That is the mean, which one slow first step drags up. Take the median.": (
                _timer(before=True, after=True, summary=mean)
            ),
        },
    ),
    "bag_layer": Exercise(
        cases=[
            (_VECTORS, torch.eye(2), tensor([[0, 1, 2], [0, 0, 1]])),
            (_VECTORS, torch.ones(4, 2), tensor([[0, 1, 2, 1, 0], [0, 0, 2, 2, 2]])),
        ],
        mistakes={
            advice: partial(_layer, slip=slip)
            for slip, advice in {
                "messages": "The numbers are right, but it still stores a message for each edge.",
                "ends": "`cumsum` gives where each run ends. Subtract each target's own degree.",
                "minlength": "The last target has no edges, and gets no start. Pass `minlength`.",
                "sum": 'You have the sum of the neighbours. Pass `mode="mean"`.',
                "swapped": "`lin_l` is for the neighbours' mean, and `lin_r` for the target.",
                "no own": "The target's own term is missing. Add `conv.lin_r(targets)`.",
                "detached": "No gradient reaches the sources, so they would never learn.",
            }.items()
        },
        use=_learns,
    ),
    "seconds_to_reach": Exercise(
        cases=[
            ([(1.0, 0.7), (2.0, 0.8), (3.0, 0.9)], 0.75),
            ([(0.5, 0.6), (1.5, 0.8), (2.5, 0.7), (3.5, 0.9)], 0.8),
            ([(1.0, 0.7), (2.0, 0.8)], 0.9),
        ],
        mistakes={
            "An AUC equal to the goal has reached it. Compare with `>=`.": (
                lambda curve, goal: next((s for s, auc in curve if auc > goal), inf)
            ),
            "That is the last time that it is good enough. Return the first.": (
                lambda curve, goal: max((s for s, auc in curve if auc >= goal), default=inf)
            ),
            'If the goal is never reached, return `float("inf")`.': (
                lambda curve, goal: next((s for s, auc in curve if auc >= goal), None)
            ),
            "`argmax` gives 0 when nothing is true, so a run that fails would look the fastest.": (
                lambda curve, goal: max(curve, key=lambda point: point[1] >= goal)[0]
            ),
        },
    ),
    "means_in_pieces": Exercise(
        cases=[
            (_VECTORS, tensor([0, 1, 2]), tensor([0, 2, 3]), 1),
            (_VECTORS, tensor([0, 1, 2, 1, 2]), tensor([0, 2, 2, 3, 4, 5]), 2),
        ],
        mistakes={
            "The last piece is missing: it may have fewer than `size` targets.": _whole_pieces,
            "Every piece reads from the start of `index`. Begin at its first offset.": (
                _from_the_start
            ),
            "The means are right. Return them as a list of pieces, not one tensor.": (
                lambda vectors, index, offsets, size: _bags(vectors, index, offsets[:-1])
            ),
        },
    ),
}
