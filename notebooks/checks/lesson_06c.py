"""Cases and known mistakes for lesson 06c."""

from functools import partial

import torch
from torch import Tensor, nn

from fraudlab.course.checking import Exercise, Function
from fraudlab_support.fixed_weights import with_fixed_weights

H = torch.tensor([[1.0, 0.0], [2.0, 1.0], [4.0, -3.0], [8.0, 2.0]])
WIDER = torch.cat([H, H[:, :1].flip(0) - 3], 1)
FAN = torch.tensor([[0, 1, 2], [2, 2, 3]])
REPEATED = torch.tensor([[0, 0, 3, 1], [1, 1, 1, 2]])
TRIANGLE = torch.tensor([[0, 1, 2, 3], [1, 2, 0, 0]])
ORDER = torch.tensor([2, 0, 3, 1])


def _sum(h: Tensor, source: Tensor, target: Tensor) -> Tensor:
    return torch.zeros_like(h).index_add(0, target, h[source])


def _both(add: Function, h: Tensor, edges: Tensor) -> tuple[Tensor, Tensor]:
    return add(h, *edges), add(h, *edges.flip(0))


def _assigned(h: Tensor, source: Tensor, target: Tensor) -> Tensor:
    total = torch.zeros_like(h)
    total[target] += h[source]
    return total


def _marks(edges: Tensor, count: int, node: int, hops: int, keep: bool = False) -> list[bool]:
    mark, seen = (torch.arange(count) == node).float(), []
    for _ in range(hops):
        mark = _sum(mark, *edges) + keep * mark
        seen.append(bool(mark[node]))
    return seen


def _running(messages: Tensor) -> Tensor:
    return nn.functional.pad(messages.cumsum(0), (0, 0, 1, 0))


def _between(running: Tensor, bounds: Tensor) -> Tensor:
    return running[bounds[..., 1]] - running[bounds[..., 0]]


def _from_earlier_rows(messages: Tensor) -> Tensor:
    return _running(messages)[:-1].repeat(1, 2)


def _passed_on(design: Function, h: Tensor) -> Tensor:
    return with_fixed_weights(design(3, 8))(h, _from_earlier_rows).detach()


class _Hop(nn.Module):
    def __init__(self, width: int, heard: int, slip: str) -> None:
        super().__init__()
        self.send, self.read, self.slip = nn.Linear(width, 4), nn.Linear(heard, width), slip

    def forward(self, h: Tensor, add_up: Function) -> Tensor:
        normal, slip = nn.functional.layer_norm(h, h.shape[1:]), self.slip
        sent = self.send(h if slip == "unscaled" else normal)
        h = normal if slip == "overwritten" else h
        messages = {"loud": sent.sigmoid(), "late": sent.sigmoid() - 1}
        totals = add_up(messages.get(slip, (sent - 1).sigmoid()))
        heard = self.read({"raw": totals, "log": totals.log()}.get(slip, totals.log1p()))
        mixed = heard if slip == "inner" else h + heard
        return (slip != "outer") * h + (mixed if slip == "straight" else mixed.relu())


EXERCISES = {
    "send_both_ways": Exercise(
        cases=[(H, FAN), (H, REPEATED)],
        mistakes={
            "The two sums are exchanged. The first is from those who paid the account.": (
                lambda h, edges: _both(_sum, h, edges.flip(0))
            ),
            "Adding the two sums loses the direction. Return both.": (
                lambda h, edges: sum(_both(_sum, h, edges))
            ),
            "Return two tensors, and do not join them.": (
                lambda h, edges: torch.cat(_both(_sum, h, edges), 1)
            ),
            "In the second sum, exchange the messages too: they are `h[target]`.": (
                lambda h, edges: (_sum(h, *edges), _sum(h, edges[0], edges[0]))
            ),
            "`total[target] += ...` keeps only one message for each account. Use `index_add`.": (
                partial(_both, _assigned)
            ),
        },
    ),
    "comes_back": Exercise(
        cases=[(TRIANGLE, 4, 0, 2), (TRIANGLE, 4, 0, 3), (TRIANGLE, 4, 1, 4), (TRIANGLE, 4, 3, 5)],
        mistakes={
            "The mark never leaves `node`. Replace the marks, and look only after a round.": (
                lambda edges, count, node, hops: any(_marks(edges, count, node, hops, keep=True))
            ),
            "You look only after the last round, by when the mark may have moved on.": (
                lambda edges, count, node, hops: _marks(edges, count, node, hops)[-1]
            ),
            "You stop one round short.": lambda edges, count, node, hops: any(
                _marks(edges, count, node, hops)[:-1]
            ),
        },
    ),
    "window_totals": Exercise(
        cases=[
            (H, ORDER, torch.tensor([[0, 2], [1, 3], [2, 2]])),
            (H, ORDER, torch.tensor([[[0, 1], [1, 3]], [[3, 3], [0, 3]]])),
        ],
        mistakes={
            "The bounds are places in `messages[order]`. Reorder before you add up.": (
                lambda messages, order, bounds: _between(_running(messages), bounds)
            ),
            "Each window is one place late, and so would read the future. Put zeros on top.": (
                lambda messages, order, bounds: _between(messages[order].cumsum(0), bounds)
            ),
            "You subtract messages, and not running totals: take `cumsum(0)` first.": (
                lambda messages, order, bounds: _between(
                    nn.functional.pad(messages[order], (0, 0, 1, 0)), bounds
                )
            ),
            "That is everything up to the stop. Subtract the total at the start.": (
                lambda messages, order, bounds: _running(messages[order])[bounds[..., 1]]
            ),
            "`bounds` may have more than two dimensions: write `bounds[..., 0]`.": (
                lambda messages, order, bounds: (
                    _running(messages[order])[bounds[:, 1]]
                    - _running(messages[order])[bounds[:, 0]]
                )
            ),
        },
    ),
    "Hop": Exercise(
        cases=[(WIDER[:3] / 4,), (WIDER,)],
        mistakes={
            advice: partial(_Hop, slip=slip)
            for slip, advice in {
                "unscaled": "Normalise `h` before `send` reads it.",
                "overwritten": "Only `send` reads the normalised vector. Keep `h` as it was.",
                "loud": "Subtract 1 before the sigmoid, so that the messages start quiet.",
                "late": "The 1 is subtracted inside the sigmoid. A message lies between 0 and 1.",
                "raw": "Take `log1p` of the totals before `read`.",
                "log": "An empty window's total is 0, which has no logarithm. Use `log1p`.",
                "inner": "Add `h` inside the `relu` too, so that it can change what is heard.",
                "outer": "Add the result to `h`, so that a transfer keeps its own vector.",
                "straight": "Without the `relu`, the hop cannot combine what it hears with `h`.",
            }.items()
        },
        use=_passed_on,
    ),
}
