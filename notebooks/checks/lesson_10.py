"""Checks for lesson 10, GTAN."""

import polars as pl
import torch
from torch import Tensor

from fraudlab.course.checking import Exercise

PAYMENTS = pl.DataFrame({"card": list("ABAABA"), "merchant": list("XXYXYY")})
SKIP, MESSAGE = torch.tensor([[1.0, 0.0], [0.5, 2.0]]), torch.tensor([[0.0, 2.0], [1.0, -1.0]])
W = torch.tensor([0.5, -1.0, 0.2, 0.3, 1.0, 0.4])
QUERY = torch.tensor([1.0, 2.0, -1.0, 0.5])
KEYS = torch.tensor([[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 2.0, 0.0], [1.0, 1.0, -1.0, 2.0]])
LABELS = torch.tensor([1, 0, 1, 0, 1])
PLACE = pl.int_range(pl.len())


def _gate(skip: Tensor, message: Tensor, w: Tensor, sign: int = 1) -> Tensor:
    return (torch.cat([skip, message, sign * (skip - message)], 1) @ w)[:, None]


def _weights(query: Tensor, keys: Tensor, present: Tensor, heads: int, scale: float) -> Tensor:
    scores = (query * keys).view(len(keys), heads, -1).sum(2) / scale
    return scores.masked_fill(~present[:, None], -torch.inf).softmax(0)


EXERCISES = {
    "earlier_on_link": Exercise(
        cases=[(PAYMENTS, "card", 1), (PAYMENTS, "merchant", 2)],
        mistakes={
            "That is the row before, whatever it shares. Shift `over` the link.": (
                lambda rows, link, back: rows.select(PLACE.shift(back).fill_null(-1)).to_series()
            ),
            "These payments come later, so their edges would look ahead. Shift the other way.": (
                lambda rows, link, back: (
                    rows.with_columns(at=PLACE)
                    .select(pl.col("at").shift(-back).over(link).fill_null(-1))
                    .to_series()
                )
            ),
            "These are places within each group. Number the rows before you use `over`.": (
                lambda rows, link, back: rows.select(
                    PLACE.shift(back).over(link).fill_null(-1)
                ).to_series()
            ),
        },
    ),
    "gated_mix": Exercise(
        cases=[(SKIP[:1], MESSAGE[:1], W), (SKIP, MESSAGE, W)],
        mistakes={
            "The gate is the share of `skip`, and the rest goes to `message`.": (
                lambda skip, message, w: skip.lerp(message, _gate(skip, message, w).sigmoid())
            ),
            "Without the sigmoid the gate is not between 0 and 1.": (
                lambda skip, message, w: message.lerp(skip, _gate(skip, message, w))
            ),
            "The difference is `skip - message`, not the other way round.": (
                lambda skip, message, w: message.lerp(skip, _gate(skip, message, w, -1).sigmoid())
            ),
        },
    ),
    "weights_of_heads": Exercise(
        cases=[
            (QUERY, KEYS, torch.tensor([True, True, True]), 2),
            (QUERY, KEYS, torch.tensor([True, False, True]), 1),
        ],
        mistakes={
            "Divide each score by the square root of a head's width.": (
                lambda query, keys, present, heads: _weights(query, keys, present, heads, 1)
            ),
            "Scale by the width of one head, not of the whole vector.": (
                lambda query, keys, present, heads: _weights(query, keys, present, heads, 2)
            ),
            "A node that is not present has weight. Set its score to minus infinity first.": (
                lambda query, keys, present, heads: _weights(
                    query, keys, present | True, heads, (4 / heads) ** 0.5
                )
            ),
        },
    ),
    "masked_labels": Exercise(
        cases=[
            (LABELS, torch.tensor([[2, 1, -1]]), torch.tensor([2])),
            (LABELS, torch.tensor([[2, 1, 2], [3, 2, 0]]), torch.tensor([2, 3])),
        ],
        mistakes={
            "The payment's own label came back by another path. Mask every place that holds it.": (
                lambda labels, nodes, batch: labels[nodes].masked_fill(
                    (nodes == -1) | (torch.arange(3) == 0), 2
                )
            ),
            "The padding has read the last payment's label, since -1 counts from the end.": (
                lambda labels, nodes, batch: labels[nodes].masked_fill(nodes == batch[:, None], 2)
            ),
            "That masks the whole batch, as the paper does. Hide only each row's own payment.": (
                lambda labels, nodes, batch: labels[nodes].masked_fill(
                    (nodes == -1) | torch.isin(nodes, batch), 2
                )
            ),
        },
    ),
}
