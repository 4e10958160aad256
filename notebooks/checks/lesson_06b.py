"""Checks for lesson 06b, what embeddings learn."""

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression

from fraudlab.course.checking import Exercise

POINTS = np.array([[-3.0], [-2.0], [2.0], [3.0], [-2.5], [1.0], [1.5], [2.5]])


def _participation(variances: np.ndarray) -> float:
    return float(variances.sum() ** 2 / (variances**2).sum())


def _probe(vectors: np.ndarray, fact: np.ndarray, training: np.ndarray, test: np.ndarray) -> float:
    probe = LogisticRegression().fit(vectors[training], fact[training])
    return probe.score(vectors[test], fact[test])


EXERCISES = {
    "bgrl_loss": Exercise(
        cases=[
            (torch.tensor([[2.0, 0.0], [0.0, 1.0]]), torch.tensor([[3.0, 0.0], [1.0, 0.0]])),
            (torch.tensor([[3.0, 4.0], [1.0, 0.0]]), torch.tensor([[4.0, 3.0], [-2.0, 0.0]])),
        ],
        mistakes={
            "A dot product grows with the vectors' lengths. Use the cosine.": (
                lambda predicted, target: (2 - 2 * (predicted * target).sum(1)).mean()
            ),
            "You have the sum over nodes. Take the mean.": (
                lambda predicted, target: (2 - 2 * F.cosine_similarity(predicted, target)).sum()
            ),
            "You have one loss per node. Take their mean.": (
                lambda predicted, target: 2 - 2 * F.cosine_similarity(predicted, target)
            ),
        },
    ),
    "follow_slowly": Exercise(
        cases=[
            (torch.tensor([0.0, 10.0]), torch.tensor([10.0, 10.0]), 0.9),
            (torch.tensor([1.0, -2.0]), torch.tensor([5.0, 2.0]), 0.75),
        ],
        mistakes={
            "The shares are swapped: `momentum` is what the target keeps of itself.": (
                lambda target, online, momentum: (1 - momentum) * target + momentum * online
            ),
            "The two shares must add up to 1, or the weights grow at every step.": (
                lambda target, online, momentum: target + (1 - momentum) * online
            ),
        },
    ),
    "directions_in_use": Exercise(
        cases=[
            (np.array([[5.0, 1.0], [7.0, 2.0], [9.0, 3.0]]),),
            (np.array([[3.0, 1.0], [-1.0, 1.0], [1.0, 2.0], [1.0, 0.0]]),),
        ],
        mistakes={
            "These are the columns' variances. A direction can mix columns: use eigenvalues.": (
                lambda vectors: _participation(vectors.var(0))
            ),
            "What all the vectors share is not variation. Use the covariance, which centres.": (
                lambda vectors: _participation(np.linalg.eigvalsh(vectors.T @ vectors))
            ),
            "`np.cov` took each row for a variable. Give it `vectors.T`.": (
                lambda vectors: _participation(np.linalg.eigvalsh(np.cov(vectors)))
            ),
        },
    ),
    "linear_probe": Exercise(
        cases=[
            (POINTS, np.array([0, 0, 1, 1, 0, 0, 0, 1]), np.arange(8) < 4),
            (POINTS, np.array([0, 0, 1, 1, 1, 0, 1, 1]), np.arange(8) < 4),
        ],
        mistakes={
            "That is the accuracy on the labelled nodes. Score the others: `~labelled`.": (
                lambda vectors, fact, labelled: _probe(vectors, fact, labelled, labelled)
            ),
            "Your accuracy includes the nodes that the probe learnt from. Leave them out.": (
                lambda vectors, fact, labelled: _probe(vectors, fact, labelled, labelled | True)
            ),
            "The probe has seen the answers. Train it on the labelled nodes alone.": (
                lambda vectors, fact, labelled: _probe(vectors, fact, labelled | True, ~labelled)
            ),
        },
    ),
}
