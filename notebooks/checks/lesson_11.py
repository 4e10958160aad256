"""Checks for lesson 11, case expansion."""

import numpy as np

from fraudlab.course.checking import Exercise

STAR = np.array([[0.0, 1, 1], [1, 0, 0], [1, 0, 0]])
KITE = np.array([[0.0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]])
Sets = list[set[int]]


def _f1(chosen: set[int], wanted: set[int]) -> float:
    return 2 * len(chosen & wanted) / (len(chosen) + len(wanted))


def _right(chosen: Sets, wanted: Sets) -> int:
    return sum(len(a & b) for a, b in zip(chosen, wanted, strict=True))


def _walk(step: np.ndarray, start: np.ndarray, restart: float, steps: int) -> np.ndarray:
    share = start
    for _ in range(steps):
        share = (1 - restart) * share @ step + restart * start
    return share


def _assigned(
    values: np.ndarray, source: np.ndarray, target: np.ndarray, role: np.ndarray, num_roles: int
) -> np.ndarray:
    sums = np.zeros((len(values), num_roles))
    sums[target, role] += values[source]
    return sums


def _sent_backwards(
    values: np.ndarray, source: np.ndarray, target: np.ndarray, role: np.ndarray, num_roles: int
) -> np.ndarray:
    places = source * num_roles + role
    return np.bincount(places, values[target], len(values) * num_roles).reshape(-1, num_roles)


def _f1_curve(score: np.ndarray, right: np.ndarray, num_wanted: int) -> np.ndarray:
    return 2 * right[np.argsort(-score)].cumsum() / (np.arange(len(score)) + 1 + num_wanted)


EXERCISES = {
    "pooled_f1": Exercise(
        cases=[([{1, 2}], [{2, 3, 4}]), ([{1}, {2, 3, 4, 5}], [{1, 2}, {3, 6, 7, 8}])],
        mistakes={
            "That is the mean of each case's F1. Add up the counts first, and divide once.": (
                lambda chosen, wanted: np.mean(list(map(_f1, chosen, wanted, strict=True)))
            ),
            "A node chosen for the wrong case has counted as right. Compare case by case.": (
                lambda chosen, wanted: _f1(set().union(*chosen), set().union(*wanted))
            ),
            "That is precision. F1 also pays for the wanted nodes that were missed.": (
                lambda chosen, wanted: _right(chosen, wanted) / sum(map(len, chosen))
            ),
        },
    ),
    "walk_with_restart": Exercise(
        cases=[(STAR, np.array([1.0, 0, 0]), 0.5, 1), (KITE, np.array([0.5, 0, 0, 0.5]), 0.2, 4)],
        mistakes={
            "The shares grow: each node must divide its share by its degree.": _walk,
            "You divided by the degree of the node that receives. Divide before the step.": (
                lambda edges, start, restart, steps: _walk(
                    edges / edges.sum(0), start, restart, steps
                )
            ),
            "The walker never returns. Add `restart * start` at every step.": (
                lambda edges, start, restart, steps: _walk(
                    edges / edges.sum(1)[:, None], start, 0, steps
                )
            ),
        },
    ),
    "sum_by_role": Exercise(
        cases=[
            (np.array([1.0, 0]), np.array([0]), np.array([1]), np.array([1]), 2),
            (np.array([1.0, 2, 4]), *np.array([[0, 1, 2], [2, 2, 0], [0, 0, 1]]), 3),
        ],
        mistakes={
            "`+=` skips edges that repeat a target and role. Use `np.add.at`.": _assigned,
            "The values went backwards. They leave `source` and arrive at `target`.": (
                _sent_backwards
            ),
        },
    ),
    "threshold_with_best_f1": Exercise(
        cases=[
            (np.array([0.2, 0.9, 0.6]), np.array([False, True, True]), 2),
            (np.array([0.5, 0.9, 0.1, 0.7, 0.3]), np.array([False, True, True, False, False]), 9),
        ],
        mistakes={
            "Members that are not candidates count too: divide using `num_wanted`.": (
                lambda score, right, _: np.sort(score)[::-1][
                    _f1_curve(score, right, right.sum()).argmax()
                ]
            ),
            "That is the best F1 itself. Return the score at which it is reached.": (
                lambda score, right, num_wanted: _f1_curve(score, right, num_wanted).max()
            ),
        },
    ),
}
