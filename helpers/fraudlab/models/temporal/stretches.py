"""A batch for training, and window totals with a gradient, at a cost that no hub can raise.

A long table is trained a stretch at a time, in time order. A stretch reads earlier stretches'
messages as they were last computed, and sends them no gradient.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fraudlab.models.temporal.layers import MESSAGE

if TYPE_CHECKING:
    from fraudlab.features.temporal_graph import TemporalGraph


@dataclass(frozen=True)
class Stretch:
    """Some `rows` of a graph, and their entries. In it, an entity's entries form one *run*."""

    rows: np.ndarray
    bounds: Tensor
    opens: Tensor  # of the whole graph
    entries: Tensor  # their numbers in the graph
    sender: Tensor  # each entry's place in `rows`
    run: Tensor  # each entry's run
    starts: Tensor  # each run's first entry
    carried: Tensor  # where each run's total from earlier stretches stands


def cut_into_stretches(graph: "TemporalGraph", size: int, device: str) -> list[Stretch]:
    batches, tensor = graph.stretches(size), partial(torch.as_tensor, device=device)
    batch, place = np.empty((2, len(graph.clock)), int)
    for number, rows in enumerate(batches):
        batch[rows], place[rows] = number, np.arange(len(rows))
    ends = np.bincount(batch[graph.row], minlength=len(batches)).cumsum()[:-1]
    by_batch = np.split(np.argsort(batch[graph.row], kind="stable"), ends)
    stretches, opens = [], tensor(np.append(graph.opens, True))
    for rows, entries in zip(batches, by_batch, strict=True):
        begins = graph.opens[entries] | (np.diff(entries, prepend=-2) != 1)
        carried = np.where(graph.opens[entries], 0, entries)[begins]
        runs = entries, place[graph.row[entries]], begins.cumsum() - 1, np.flatnonzero(begins)
        bounds = tensor(graph.bounds[rows])
        stretches.append(Stretch(rows, bounds, opens, *map(tensor, (*runs, carried))))
    return stretches


class Windows:
    """Some of a stretch's windows as a sparse matrix: each is one running total less another."""

    def __init__(self, stretch: Stretch, bounds: Tensor) -> None:
        self.exists = bounds[..., 1:] > bounds[..., :-1]
        filled = self.exists.flatten().nonzero().squeeze(1)
        first = filled + filled // (bounds.shape[-1] - 1)
        ends = bounds.flatten().index_select(0, torch.stack([first, first + 1], 1).flatten())
        counts = 2 * self.exists.flatten().int()
        self.offsets = counts.cumsum(0, dtype=torch.int32) - counts
        self.signs = torch.tensor([-1.0, 1.0], device=bounds.device).repeat(len(filled))
        # Totals start afresh with each entity, and so stay small enough for 32 bits.
        self.ends = ends * ~(stretch.opens.index_select(0, ends) & (self.signs < 0))
        if torch.is_grad_enabled():
            ends, order = ends.sort(stable=True)
            distinct, counts = ends.unique_consecutive(return_counts=True)
            window, signs = filled.index_select(0, order // 2), -self.signs.index_select(0, order)
            self.transposed = window.int(), (counts.cumsum(0) - counts).int(), signs
            self.passed = torch.searchsorted(distinct.long(), stretch.entries, right=True)


class RunningTotals:
    """One layer's messages, added up by entity."""

    def __init__(self, entries: int, device: str) -> None:
        self.running = torch.zeros(entries + 1, MESSAGE, device=device)

    def post(self, stretch: Stretch, messages: Tensor) -> Tensor:
        """Add a stretch's messages to the totals. Returns them by entry, for `totals`."""
        sent = messages.index_select(0, stretch.sender)
        with torch.no_grad():
            total = _running_sum(sent.double())
            before = total.index_select(0, stretch.starts) - sent.index_select(0, stretch.starts)
            total += (self.running.index_select(0, stretch.carried) - before).index_select(
                0, stretch.run
            )
            self.running.index_copy_(0, stretch.entries + 1, total.float())
        return sent

    def totals(self, windows: Windows, sent: Tensor) -> Tensor:
        """[rows, relations, windows, MESSAGE]."""
        return _Totals.apply(sent, self.running, windows).view(*windows.exists.shape, MESSAGE)


class _Totals(torch.autograd.Function):
    """`embedding_bag` is torch's fastest sparse product, and adds in a fixed order on a GPU."""

    @staticmethod
    def forward(context: Any, sent: Tensor, running: Tensor, windows: Windows) -> Tensor:
        context.windows = windows
        return _bags(running, windows.ends, windows.offsets, windows.signs)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        # A window's gradient switches on at its first entry, and off after its last.
        switches = _bags(gradients[0].contiguous(), *context.windows.transposed)
        by_end = F.pad(_running_sum(switches), (0, 0, 1, 0))
        return by_end.index_select(0, context.windows.passed), None, None


def _bags(values: Tensor, at: Tensor, offsets: Tensor, signs: Tensor) -> Tensor:
    return F.embedding_bag(at, values, offsets, mode="sum", per_sample_weights=signs)


def _running_sum(values: Tensor) -> Tensor:
    """Down the rows. A GPU scans only the last dimension in parallel."""
    return values.T.contiguous().cumsum(1).T if values.is_cuda else values.cumsum(0)
