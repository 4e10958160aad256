"""Checks for lesson 09, accounts, devices and attention."""

import numpy as np
import torch
from torch import Tensor

from fraudlab.course.checking import Exercise

DAYS, FRAUD = np.array([1, 10, 20, 33, 38, 45]), np.array([1, 1, 0, 1, 1, 1])


def _risk(fraud: np.ndarray, counted: np.ndarray, extra: int = 1) -> float:
    return fraud[counted].sum() / (counted.sum() + extra)


def _of_true_label(fraud_probability: Tensor, label: Tensor) -> Tensor:
    return torch.where(label == 1, fraud_probability, 1 - fraud_probability)


def _log_odds(share: float) -> float:
    return np.log(share / (1 - share))


EXERCISES = {
    "device_risk_on": Exercise(
        cases=[(DAYS[:3], FRAUD[:3], 21, 7), (DAYS, FRAUD, 40, 7), (DAYS, FRAUD, 3, 7)],
        mistakes={
            "You used labels that had not arrived. A payment must be `delay` days old.": (
                lambda day, fraud, now, delay: _risk(fraud, (day < now) & (now - day <= 30))
            ),
            "Payments over 30 days old have expired: leave them out.": (
                lambda day, fraud, now, delay: _risk(fraud, now - day >= delay)
            ),
            "Add one to the divisor, so that a device with no labels has a risk of 0.": (
                lambda day, fraud, now, delay: _risk(
                    fraud, (now - day >= delay) & (now - day <= 30), extra=0
                )
            ),
            "Both ends count: a payment exactly `delay` or 30 days old is in.": (
                lambda day, fraud, now, delay: _risk(fraud, (now - day > delay) & (now - day < 30))
            ),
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
                lambda logit, batch, true: logit + _log_odds(batch) - _log_odds(true)
            ),
            "That is the ratio of the shares. Use the ratio of their odds.": (
                lambda logit, batch, true: logit - np.log(batch / true)
            ),
        },
    ),
}
