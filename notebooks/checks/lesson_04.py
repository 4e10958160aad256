"""Cases and known mistakes for the R-GCN lesson."""

import torch
import torch.nn.functional as F
from torch import Tensor, tensor

from fraudlab.course.checking import Exercise


def _sums(vectors: Tensor, source: Tensor, target: Tensor, num_targets: int) -> Tensor:
    return torch.zeros(num_targets, vectors.shape[1]).index_add_(0, target, vectors[source])


def _last_message(vectors: Tensor, source: Tensor, target: Tensor, num_targets: int) -> Tensor:
    total = torch.zeros(num_targets, vectors.shape[1])
    total[target] += vectors[source]
    return total / target.bincount(minlength=num_targets).clamp(min=1)[:, None]


def _gap(card: Tensor, real: Tensor, rival: Tensor) -> Tensor:
    return F.cosine_similarity(card, rival) - F.cosine_similarity(card, real)


def _like(key: Tensor, chosen: Tensor) -> Tensor:
    return torch.isin(key, key[chosen])


def _listed(score: Tensor, card: Tensor, merchant: Tensor, k: int) -> Tensor:
    return (score.topk(k).indices[card] == merchant[:, None]).any(1).float()


_VECTORS = tensor([[2.0, 0.0], [4.0, 2.0]])
_SCORE = tensor([[0.9, 0.5, 0.3, 0.1], [0.8, -0.4, -0.2, 0.6]])
_PAID = tensor([[1.0, 0.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0]])

EXERCISES = {
    "mean_message": Exercise(
        cases=[
            (_VECTORS, tensor([0, 1, 1]), tensor([0, 0, 1]), 2),
            (_VECTORS, tensor([1, 0, 1]), tensor([0, 2, 2]), 4),
        ],
        mistakes={
            "You have the sum. Divide each row by the number of messages it received.": _sums,
            "A node with no messages came out as 0 / 0. Use `.clamp(min=1)` on the counts.": (
                lambda vectors, source, target, n: (
                    _sums(vectors, source, target, n) / target.bincount(minlength=n)[:, None]
                )
            ),
            "`total[target] += ...` keeps one message per node. `index_add_` adds them all.": (
                _last_message
            ),
        },
    ),
    "ranking_loss": Exercise(
        cases=[
            (tensor([[1.0, 0.0]]), tensor([[1.0, 0.0]]), tensor([[0.0, 1.0]]), 1.0),
            (_VECTORS, tensor([[3.0, 4.0], [0.0, 2.0]]), tensor([[0.0, 1.0], [5.0, 0.0]]), 10.0),
        ],
        mistakes={
            "This rewards the rival. Subtract the real pair's cosine from the rival's.": (
                lambda card, real, rival, s: F.softplus(-s * _gap(card, real, rival)).mean()
            ),
            "Those are dot products, which grow with length. Use `F.cosine_similarity`.": (
                lambda card, real, rival, s: F.softplus(s * (card * (rival - real)).sum(1)).mean()
            ),
            "Multiply the gap by `sharpness` before the softplus.": (
                lambda card, real, rival, s: F.softplus(_gap(card, real, rival)).mean()
            ),
            "You have the sum over the contests. Take the mean.": (
                lambda card, real, rival, s: F.softplus(s * _gap(card, real, rival)).sum()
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
            "`card + merchant` gives (0, 1) and (1, 0) the same number. Scale the card first.": (
                lambda card, merchant, chosen: _like(card + merchant, chosen).nonzero().squeeze(1)
            ),
            "That is a mask. Turn it into edge numbers with `.nonzero().squeeze(1)`.": (
                lambda card, merchant, chosen: _like(card * 2 + merchant, chosen)
            ),
        },
    ),
    "shortlist_recall": Exercise(
        cases=[
            (_SCORE, _PAID, tensor([0, 0]), tensor([1, 3]), 1),
            (_SCORE, _PAID, tensor([0, 0, 1, 1]), tensor([2, 3, 2, 3]), 2),
        ],
        mistakes={
            "Merchants that the card has paid are taking places on its shortlist. Mask them.": (
                lambda score, paid, card, merchant, k: _listed(score, card, merchant, k).mean()
            ),
            "A zero still outranks a negative cosine. Mask paid pairs with `-torch.inf`.": (
                lambda score, paid, card, merchant, k: _listed(
                    score * (1 - paid), card, merchant, k
                ).mean()
            ),
            "That is the number of pairs found. Return their share.": (
                lambda score, paid, card, merchant, k: _listed(
                    score.masked_fill(paid > 0, -torch.inf), card, merchant, k
                ).sum()
            ),
        },
    ),
}
