"""Checks for lesson 09, devices and attention."""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import logit as log_odds
from torch import Tensor, nn

from fraudlab.course.checking import Exercise

LINE = nn.Sequential(nn.Linear(1, 1), nn.Flatten(0))
LINE.load_state_dict({"0.weight": torch.ones(1, 1), "0.bias": torch.zeros(1)})
BATCHES = [(torch.tensor([[0.0], [2.0]]), torch.tensor([1.0, 0.0]))] * 3


def _train(*given: Any, clear: bool = True, step: bool = True, squash: Any = torch.sigmoid) -> Any:
    (model, optimiser, batches, loss_of_rows), losses = given, []
    for batch, label in batches:
        if clear:
            optimiser.zero_grad()
        (loss := loss_of_rows(squash(model(batch)), label).mean()).backward()
        if step:
            optimiser.step()
        losses.append(loss.item())
    return losses


def _of_true_label(fraud_probability: Tensor, label: Tensor) -> Tensor:
    return torch.where(label == 1, fraud_probability, 1 - fraud_probability)


EXERCISES = {
    "train_attention": Exercise(
        cases=[(LINE, torch.optim.SGD(LINE.parameters(), 0.5), BATCHES, lambda p, y: (p - y) ** 2)],
        mistakes={
            "Gradients pile up: call `optimiser.zero_grad()`.": partial(_train, clear=False),
            "The weights never change: call `optimiser.step()`.": partial(_train, step=False),
            "Turn the logits into probabilities first.": partial(_train, squash=nn.Identity()),
        },
    ),
    "softmax_per_target": Exercise(
        cases=[
            (torch.tensor([0.0, 1.0, 2.0]), torch.tensor([0, 0, 1]), 2),
            (torch.tensor([1.0, -1.0, 0.5, 3.0]), torch.tensor([2, 0, 2, 2]), 4),
        ],
        mistakes={
            "That is one softmax over all edges. Each node's own edges must sum to 1.": (
                lambda score, target, num_nodes: score.softmax(0)
            ),
            "Take the exponential first, so that every weight is positive.": (
                lambda score, target, num_nodes: (
                    score / torch.zeros(num_nodes).index_add(0, target, score)[target]
                )
            ),
        },
    ),
    "focal_loss_of_rows": Exercise(
        cases=[
            (torch.tensor([0.9, 0.9]), torch.tensor([1, 0]), 2),
            (torch.tensor([0.2, 0.3, 0.6]), torch.tensor([1, 0, 0]), 1),
        ],
        mistakes={
            "For a legitimate row, the true label's probability is `1 - fraud_probability`.": (
                lambda p, label, gamma: -((1 - p) ** gamma) * p.log()
            ),
            "That is plain cross-entropy. Multiply it by `(1 - p) ** gamma`.": (
                lambda p, label, gamma: -_of_true_label(p, label).log()
            ),
            "This turns the hard rows down. The factor is `(1 - p) ** gamma`, not `p ** gamma`.": (
                lambda p, label, gamma: (
                    -(_of_true_label(p, label) ** gamma) * _of_true_label(p, label).log()
                )
            ),
        },
    ),
    "undo_balanced_sampling": Exercise(
        cases=[(np.array([0.0, 2.0]), 0.5, 0.1), (np.array([-1.0]), 0.25, 0.005)],
        mistakes={
            "The shift goes the other way: sampling made fraud look commoner than it is.": (
                lambda logit, batch, true: logit + log_odds(batch) - log_odds(true)
            ),
            "That is the ratio of the shares. Use the ratio of their odds.": (
                lambda logit, batch, true: logit - np.log(batch / true)
            ),
        },
    ),
}
