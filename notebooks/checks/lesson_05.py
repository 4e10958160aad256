"""Cases and known mistakes for the GPU training lesson."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean, median
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from fraudlab.course.checking import Exercise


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


def _columns(card: Tensor, merchant: Tensor, unique: Callable[..., Any]) -> tuple[Tensor, ...]:
    pairs, payments = unique(torch.stack([card, merchant]), dim=1, return_counts=True)
    return pairs[0], pairs[1], payments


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
    "merge_pairs": Exercise(
        cases=[
            (tensor([0, 0, 0]), tensor([1, 1, 2])),
            (tensor([1, 0, 1, 0, 1]), tensor([0, 1, 0, 0, 1])),
        ],
        mistakes={
            "This merges only repeats that are next to each other. Use `unique`, which sorts.": (
                lambda card, merchant: _columns(card, merchant, torch.unique_consecutive)
            ),
            "These are the distinct cards and the distinct merchants. Find distinct pairs.": (
                lambda card, merchant: (card.unique(), *merchant.unique(return_counts=True))
            ),
            "The pairs are right. Return each one's number of payments as well.": (
                lambda card, merchant: _columns(card, merchant, torch.unique)[:2]
            ),
        },
    ),
    "fixed_rows": Exercise(
        cases=[(1, 2, 2), (10, 5, 1), (4, 10, 3)],
        mistakes={
            "That is the last hop alone. The seeds and the earlier hops need rows too.": (
                lambda batch_size, fanout, hops: 3 * batch_size * fanout**hops
            ),
            "A contest has three seeds: the card, the real merchant and the rival.": (
                lambda batch_size, fanout, hops: (
                    batch_size * sum(fanout**hop for hop in range(hops + 1))
                )
            ),
            "That is DGL's count. Here only the nodes added by the last hop draw again.": (
                lambda batch_size, fanout, hops: 3 * batch_size * (1 + fanout) ** hops
            ),
            "Every node of one hop draws at the next, so each hop multiplies the last.": (
                lambda batch_size, fanout, hops: 3 * batch_size * (1 + fanout * hops)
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
