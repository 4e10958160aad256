"""Checks for lesson 06b, what embeddings learn."""

import numpy as np
import torch
import torch.nn.functional as F

from fraudlab.course.checking import Exercise

GAPPY = np.array([[1.0, 10.0], [3.0, np.nan], [5.0, 30.0], [11.0, 60.0]])


def _participation(variances: np.ndarray) -> float:
    return float(variances.sum() ** 2 / (variances**2).sum())


def _scaled(values: np.ndarray, by: np.ndarray, ddof: int = 0) -> np.ndarray:
    return (values - np.nanmean(by, 0)) / (np.nanstd(by, 0, ddof=ddof) + 1e-6)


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
    "scale_by_fitting_rows": Exercise(
        cases=[(GAPPY, np.array([0, 2])), (GAPPY, np.array([0, 1, 2]))],
        mistakes={
            "Later rows have shaped your mean and deviation. Use `values[fitting]` for both.": (
                lambda values, fitting: np.nan_to_num(_scaled(values, values))
            ),
            "A NaN is left, and would spread to every weight. Turn it into 0.": (
                lambda values, fitting: _scaled(values, values[fitting])
            ),
            "Your deviation divides by n - 1, as pandas does. Divide by n, as NumPy does.": (
                lambda values, fitting: np.nan_to_num(_scaled(values, values[fitting], ddof=1))
            ),
            "Fill the gaps last. Filled first, they count as real zeros.": (
                lambda values, fitting: _scaled(
                    np.nan_to_num(values), np.nan_to_num(values)[fitting]
                )
            ),
        },
    ),
}
