"""Cases and known mistakes for lesson 04."""

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from fraudlab.course.checking import Exercise


def _heard(h: Tensor, edge_index: Tensor, reduce: str = "mean") -> Tensor:
    source, target = edge_index
    rows = target[:, None].expand(-1, h.shape[1])
    return torch.zeros_like(h).scatter_reduce(0, rows, h[source], reduce, include_self=False)


def _terms(h: Tensor, relations: list[Tensor], weights: Tensor, reduce: str = "mean") -> Tensor:
    return torch.stack([_heard(h, edges, reduce) for edges in relations]) @ weights


def _gap(card: Tensor, real: Tensor, other: Tensor) -> Tensor:
    return F.cosine_similarity(card, other) - F.cosine_similarity(card, real)


def _like(key: Tensor, chosen: Tensor) -> Tensor:
    return torch.isin(key, key[chosen])


_VECTORS = tensor([[2.0, 0.0], [4.0, 2.0]])
_H = tensor([[1.0, 0.0], [2.0, 0.0], [4.0, 2.0], [1.0, 1.0]])
_SHEAR = tensor([[1.0, 2.0], [0.0, 1.0]])
_WEIGHTS = torch.stack([torch.eye(2).flip(0), -torch.eye(2), _SHEAR])
_INTO_0 = [tensor([[1, 2], [0, 0]]), tensor([[3], [0]])]

EXERCISES = {
    "rgcn_layer": Exercise(
        cases=[
            (_H, _INTO_0, 2 * torch.eye(2), _WEIGHTS[:2]),
            (_H, [*_INTO_0, tensor([[0, 2, 1], [1, 1, 3]])], _SHEAR.T, _WEIGHTS),
        ],
        mistakes={
            "The node's own vector is missing. Start from `h @ w_own`.": (
                lambda h, relations, own, near: _terms(h, relations, near).sum(0)
            ),
            'You have the sum of the messages. Pass `reduce="mean"`.': (
                lambda h, relations, own, near: h @ own + _terms(h, relations, near, "sum").sum(0)
            ),
            "Only the last relation counts. Add each term to those before it.": (
                lambda h, relations, own, near: h @ own + _terms(h, relations, near)[-1]
            ),
            "Only the first relation counts. Return after the loop, not inside it.": (
                lambda h, relations, own, near: h @ own + _terms(h, relations, near)[0]
            ),
            "You average over the relations. Add their terms up.": (
                lambda h, relations, own, near: h @ own + _terms(h, relations, near).mean(0)
            ),
            "You add the node's own term for every relation. Add it once, before the loop.": (
                lambda h, relations, own, near: (h @ own + _terms(h, relations, near)).sum(0)
            ),
            "Every relation meets the first matrix. Give each its own.": (
                lambda h, relations, own, near: h @ own + _terms(h, relations, near[0]).sum(0)
            ),
            "Your messages run backwards. Take `h[source]`, and scatter it to `target`.": (
                lambda h, relations, own, near: (
                    h @ own + _terms(h, [edges.flip(0) for edges in relations], near).sum(0)
                )
            ),
        },
    ),
    "ranking_loss": Exercise(
        cases=[
            (tensor([[1.0, 0.0]]), tensor([[1.0, 0.0]]), tensor([[0.0, 1.0]]), 1.0),
            (_VECTORS, tensor([[3.0, 4.0], [0.0, 2.0]]), tensor([[0.0, 1.0], [5.0, 0.0]]), 10.0),
        ],
        mistakes={
            "This rewards the negative sample. Subtract the real pair's cosine from its cosine.": (
                lambda card, real, other, s: F.softplus(-s * _gap(card, real, other)).mean()
            ),
            "Those are dot products, which grow with length. Use `F.cosine_similarity`.": (
                lambda card, real, other, s: F.softplus(s * (card * (other - real)).sum(1)).mean()
            ),
            "Multiply the gap by `sharpness` before the softplus.": (
                lambda card, real, other, s: F.softplus(_gap(card, real, other)).mean()
            ),
            "`sharpness` multiplies only one cosine. Put brackets round their difference.": (
                lambda card, real, other, s: F.softplus(
                    s * F.cosine_similarity(card, other) - F.cosine_similarity(card, real)
                ).mean()
            ),
            "You average before the softplus. Take the softplus of each row, and then the mean.": (
                lambda card, real, other, s: F.softplus(s * _gap(card, real, other).mean())
            ),
            "You have the sum over the rows. Take the mean.": (
                lambda card, real, other, s: F.softplus(s * _gap(card, real, other)).sum()
            ),
        },
    ),
    "edges_of_same_pairs": Exercise(
        cases=[
            (tensor([0, 0, 0, 1]), tensor([0, 1, 0, 0]), tensor([2])),
            (tensor([0, 1, 0, 1, 1, 0]), tensor([1, 0, 0, 1, 0, 1]), tensor([0])),
            (tensor([0, 1, 0, 1, 1, 0]), tensor([1, 0, 0, 1, 0, 1]), tensor([0, 1])),
        ],
        mistakes={
            "Those are only the chosen edges. Add the other payments of their pairs.": (
                lambda card, merchant, chosen: chosen
            ),
            "This mixes one chosen edge's card with another's merchant. Match whole pairs.": (
                lambda card, merchant, chosen: (
                    (_like(card, chosen) & _like(merchant, chosen)).nonzero().squeeze(1)
                )
            ),
            "Pairs (0, 1) and (1, 0) get one number. Scale the card by `merchant.max() + 1`.": (
                lambda card, merchant, chosen: _like(card + merchant, chosen).nonzero().squeeze(1)
            ),
            "That is a mask. Turn it into edge numbers with `.nonzero().squeeze(1)`.": (
                lambda card, merchant, chosen: _like(card * 2 + merchant, chosen)
            ),
        },
    ),
    "weights_from_bases": Exercise(
        cases=[
            (_WEIGHTS[1:], tensor([[1.0, 0.0], [2.0, 3.0]])),
            (_WEIGHTS, tensor([[1.0, 0.0, 2.0], [0.0, -1.0, 0.5], [3.0, 1.0, 0.0]])),
            (_WEIGHTS[1:], tensor([[1.0, 0.0], [0.0, 1.0], [0.5, 2.0]])),
        ],
        mistakes={
            "You take the mean over the bases. Add them up.": (
                lambda bases, mix: torch.einsum("rb,bij->rij", mix, bases) / len(bases)
            ),
            "`mix @ bases` mixes the rows inside each matrix. Scale and add whole matrices.": (
                lambda bases, mix: mix @ bases
            ),
            "You have added the relations together. Keep a matrix for each.": (
                lambda bases, mix: torch.einsum("rb,bij->ij", mix, bases)
            ),
        },
    ),
}
