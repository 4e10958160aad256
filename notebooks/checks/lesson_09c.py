"""Checks for lesson 09c, graph aggregates on public graphs."""

import numpy as np

from fraudlab.course.checking import Exercise

PATH = np.array([[0.0, 1, 0], [1, 0, 1], [0, 1, 0]])
KITE = np.array([[0.0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]])
LABELS = np.array([1, np.nan, 0, 1])

EXERCISES = {
    "mean_against_hubs": Exercise(
        cases=[(PATH, np.array([2.0, 4, 8])), (KITE, np.array([12.0, 6, 0, 3]))],
        mistakes={
            "That is the plain mean. A weight depends on the neighbour's degree: its column.": (
                lambda adjacency, values: adjacency @ values / adjacency.sum(1)
            ),
            "That is the weighted sum. Divide by each row's total weight.": (
                lambda adjacency, values: (adjacency / adjacency.sum(0)) @ values
            ),
            "Divide by the total weight, not by the number of neighbours.": (
                lambda adjacency, values: (adjacency / adjacency.sum(0)) @ values / adjacency.sum(1)
            ),
        },
    ),
    "share_among_labelled": Exercise(
        cases=[(KITE, np.array([1.0, 0, 0, 1])), (KITE, LABELS)],
        mistakes={
            "Hidden labels count as honest here. Divide by the labelled neighbours only.": (
                lambda adjacency, labels: adjacency @ (labels == 1) / adjacency.sum(1)
            ),
            "One NaN spoils a whole product. Multiply by `labels == 1`, not by `labels`.": (
                lambda adjacency, labels: (adjacency @ labels) / (adjacency @ ~np.isnan(labels))
            ),
        },
    ),
    "labels_visible_to_folds": Exercise(
        cases=[(np.ones(2), np.array([0, 1]), 2), (LABELS, np.array([0, 1, 2, 0]), 3)],
        mistakes={
            "Each fold sees only itself. It should see every fold but itself.": (
                lambda labels, fold, folds: (
                    ~np.isnan(labels)[:, None] & (fold[:, None] == np.arange(folds))
                )
            ),
            "A hidden label is visible to no fold: leave out the NaNs.": (
                lambda labels, fold, folds: fold[:, None] != np.arange(folds)
            ),
        },
    ),
    "two_step_echo": Exercise(
        cases=[(each / each.sum(1, keepdims=True),) for each in (PATH, KITE)],
        mistakes={
            "The way back has its own chance, `mean[j, i]`. Transpose one factor.": (
                lambda mean: (mean * mean).sum(1)
            ),
            "These are the chances through each neighbour. Sum each row.": (
                lambda mean: mean * mean.T
            ),
        },
    ),
}
