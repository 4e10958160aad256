"""Checks for lesson 06, embeddings and XGBoost."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fraudlab.course.checking import Exercise, Function

CARDS = torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]])
MERCHANTS = torch.tensor([[0.8, 0.6], [1.0, 0.0], [0.0, -1.0]])
POINTS = torch.tensor([[2.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 1.0, -1.0], [0.0, 3.0, 1.0]])


def _rows(vectors: Tensor, nodes: Tensor) -> Tensor:
    return vectors[nodes.clamp(max=len(vectors) - 1)]


def _rotation(source: Tensor, target: Tensor, transpose_again: bool = False) -> Tensor:
    u, _, v_transposed = torch.linalg.svd(source.T @ target)
    return u @ (v_transposed.T if transpose_again else v_transposed)


class _TwoInputs(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([0.5, -0.5, 0.2]))

    def forward(self, own: Tensor, heard: Tensor) -> Tensor:
        return (own + heard) @ self.weights


def _trained_on(train: Function, batches: list[list[int]]) -> dict[str, Any]:
    inputs, labels = (POINTS, POINTS.flip(0) / 2), torch.tensor([1.0, 0.0, 0.0, 1.0])
    model = train(_TwoInputs(), inputs, labels, list(map(torch.tensor, batches)))
    return {"weights": model.weights.detach(), "dropout is on": model.training}


def _train(
    model: nn.Module, inputs: Any, labels: Tensor, batches: list[Tensor], slip: str = ""
) -> nn.Module:
    optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
    for step, batch in enumerate(batches, slip == "fades first"):
        optimiser.param_groups[0]["lr"] = 0.03 * (1 - (slip != "no fading") * step / len(batches))
        rows = slice(None) if slip == "all rows" else batch
        logits = model(*(each[rows] for each in inputs))
        logits = logits.sigmoid() if slip == "sigmoid" else logits
        if slip != "no zero_grad":
            optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, labels[rows]).backward()
        optimiser.step()
    return model.eval()


EXERCISES = {
    "link_score_of_payments": Exercise(
        cases=[
            (CARDS, MERCHANTS, torch.tensor([0, 1]), torch.tensor([1, 0])),
            (CARDS, MERCHANTS, torch.tensor([0, 7, 1]), torch.tensor([0, 0, 4])),
        ],
        mistakes={
            "An unseen node's number is past the end of its table: clamp it to the last row.": (
                lambda cards, merchants, card, merchant: (cards[card] * merchants[merchant]).sum(1)
            ),
            "You have every card against every merchant. Multiply row by row, then sum.": (
                lambda cards, merchants, card, merchant: (
                    _rows(cards, card) @ _rows(merchants, merchant).T
                )
            ),
            "These are the products of the coordinates. Sum each row to get its cosine.": (
                lambda cards, merchants, card, merchant: (
                    _rows(cards, card) * _rows(merchants, merchant)
                )
            ),
        },
    ),
    "best_rotation": Exercise(
        cases=[(POINTS, POINTS[:, [1, 2, 0]]), (POINTS, 2 * POINTS[:, [2, 0, 1]] + 0.5)],
        mistakes={
            "This turns `target` onto `source`. Decompose `source.T @ target`.": (
                lambda source, target: _rotation(target, source)
            ),
            "`torch.linalg.svd` has transposed V already, so do not transpose it again.": (
                lambda source, target: _rotation(source, target, transpose_again=True)
            ),
            "This matrix stretches as well as turns. Leave out the singular values.": (
                lambda source, target: source.T @ target
            ),
        },
    ),
    "latest_snapshot_of": Exercise(
        cases=[(np.array([10.0, 16.0, 17.0, 25.0]), 10.0, 7.0), (np.array([3.5, 9.0]), 3.0, 2.0)],
        mistakes={
            "The nearest snapshot can lie in the payment's future. Always round down.": (
                lambda clock, first, every: first + np.round((clock - first) / every) * every
            ),
            "That is the next snapshot, whose graph holds the payment itself. Round down.": (
                lambda clock, first, every: first + np.ceil((clock - first) / every) * every
            ),
            "Snapshots are counted from `first`, not from zero.": (
                lambda clock, first, every: clock // every * every
            ),
            "That is the time from `first` to the snapshot. Add `first` back.": (
                lambda clock, first, every: (clock - first) // every * every
            ),
            "That is the snapshot's number. Turn it back into a time.": (
                lambda clock, first, every: (clock - first) // every
            ),
        },
    ),
    "train_in_batches": Exercise(
        cases=[([[0, 1], [2, 3], [1, 2]],), ([[3, 0, 1], [2], [0, 3], [1, 2]],)],
        mistakes={
            "Gradients pile up from step to step. Call `optimiser.zero_grad()` in each.": (
                partial(_train, slip="no zero_grad")
            ),
            "The weights have not moved. Each step needs `backward()`, then `optimiser.step()`.": (
                lambda model, *_: model.eval()
            ),
            "The learning rate never fades. Call the scheduler's `step()` after each batch.": (
                partial(_train, slip="no fading")
            ),
            "Step the scheduler after the optimiser, or the first rate is skipped.": (
                partial(_train, slip="fades first")
            ),
            "Every step reads all the rows. Index each input, and the labels, with the batch.": (
                partial(_train, slip="all rows")
            ),
            "Only the last batch makes a step. Indent the step into the loop.": (
                lambda model, inputs, labels, batches: _train(model, inputs, labels, batches[-1:])
            ),
            "The loss takes logits, and applies the sigmoid itself.": (
                partial(_train, slip="sigmoid")
            ),
            "Dropout is still on. Return `model.eval()`.": lambda *given: _train(*given).train(),
        },
        use=_trained_on,
    ),
}
