"""Cases and known mistakes for lesson 02."""

import numpy as np

from fraudlab.course.checking import Exercise


def _precisions(ranked: np.ndarray) -> np.ndarray:
    return ranked.cumsum() / np.arange(1, len(ranked) + 1)


def _at_frauds(ranked: np.ndarray) -> float:
    return _precisions(ranked)[ranked == 1].mean()


def _frauds_before(labels: np.ndarray, stop: np.ndarray) -> np.ndarray:
    return np.append(0, labels.cumsum())[stop]


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-values).argsort() < count


EXERCISES = {
    "average_precision_by_hand": Exercise(
        cases=[
            (np.array([1, 0, 1]), np.array([0.9, 0.5, 0.2])),
            (np.array([0, 1, 0, 0, 1]), np.array([0.1, 0.7, 0.8, 0.3, 0.6])),
            (np.array([0, 0, 0, 1]), np.array([0.2, 0.1, 0.3, 0.9])),
        ],
        mistakes={
            "You start from the lowest score: `np.argsort` sorts upwards, so negate the scores.": (
                lambda labels, scores: _at_frauds(labels[np.argsort(scores)])
            ),
            "You walk down the payments as given. Order them by score first.": (
                lambda labels, scores: _at_frauds(labels)
            ),
            "You average the precision at every payment. Keep only the places of the frauds.": (
                lambda labels, scores: _precisions(labels[np.argsort(-scores)]).mean()
            ),
        },
    ),
    "frauds_known_then": Exercise(
        cases=[
            (np.array([1, 2, 10]), np.array([1, 1, 0]), 7),
            (np.array([1, 3, 8, 10, 11]), np.array([1, 1, 0, 1, 0]), 7),
            (np.array([0, 0, 2, 5]), np.array([0, 1, 1, 1]), 2),
        ],
        mistakes={
            "Each payment counts its own label. Count only payments at least `delay` old.": (
                lambda times, labels, delay: labels.cumsum()
            ),
            "These are instant labels: a fraud counts only once `delay` has passed.": (
                lambda times, labels, delay: labels.cumsum() - labels
            ),
            'A label exactly `delay` old is known: search with "right".': (
                lambda times, labels, delay: _frauds_before(
                    labels, np.searchsorted(times, times - delay, "left")
                )
            ),
            "You read one payment too far. Put a 0 in front of the running total.": (
                lambda times, labels, delay: labels.cumsum()[
                    np.searchsorted(times, times - delay, "right")
                ]
            ),
        },
    ),
    "payments_in_window": Exercise(
        cases=[
            (np.array([1, 2, 9]), 3),
            (np.array([0, 3, 4, 8]), 3),
            (np.array([1, 2, 2, 2, 4]), 5),
        ],
        mistakes={
            "Each payment counts itself. Count only strictly earlier ones.": (
                lambda times, window: (
                    np.searchsorted(times, times, "right") - np.searchsorted(times, times - window)
                )
            ),
            "Payments at one instant see each other. Count by time, not by position.": (
                lambda times, window: np.arange(len(times)) - np.searchsorted(times, times - window)
            ),
            'A payment exactly `window` old is inside the window: search with "left".': (
                lambda times, window: (
                    np.searchsorted(times, times) - np.searchsorted(times, times - window, "right")
                )
            ),
        },
    ),
    "worth_reviewing": Exercise(
        cases=[
            (np.array([0.9, 0.2, 0.5]), np.array([10.0, 500.0, 40.0]), 2, 5),
            (np.array([0.01, 0.6, 0.1, 0.3]), np.array([100.0, 50.0, 20.0, -80.0]), 3, 5),
        ],
        mistakes={
            "You rank by probability. Rank by what each review is worth.": (
                lambda probability, amount, capacity, cost: (
                    _highest(probability, capacity) & (probability * amount > cost)
                )
            ),
            "You fill the queue with reviews that cost more than they are expected to save.": (
                lambda probability, amount, capacity, cost: _highest(probability * amount, capacity)
            ),
            "You mark more payments than the team can review: keep at most `capacity`.": (
                lambda probability, amount, capacity, cost: probability * amount > cost
            ),
        },
    ),
}
