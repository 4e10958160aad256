"""Checks for lesson 13, serving."""

from collections.abc import Callable

import numpy as np

from fraudlab.course.checking import Exercise

VECTORS = np.array([[[1.0, 0], [0, 1], [0.6, 0.8]], [[0.8, 0.6], [-1, 0], [0.6, 0.8]]])
NUMBERS = {b"ann": 0, b"bo": 1}
SCORES = np.array([0.9, 0.001])


def _nodes(numbers: dict, ids: list, default: int) -> list[int]:
    return [numbers.get(name, default) for name in ids]


def _number(time: np.ndarray, oldest: float, snapshot_every: float) -> np.ndarray:
    return ((time - oldest) // snapshot_every).astype(int)


def _places(keep: Callable) -> Callable:
    def places(time: np.ndarray, oldest: float, snapshot_every: float, held: int) -> np.ndarray:
        number = _number(time, oldest, snapshot_every)
        return np.where(keep(number, held), number, -1)

    return places


def _rounded_towards_zero(
    time: np.ndarray, oldest: float, snapshot_every: float, held: int
) -> np.ndarray:
    number = ((time - oldest) / snapshot_every).astype(int)
    return np.where((number >= 0) & (number < held), number, -1)


def _waits(most: int | None = None, idle: bool = True, whole_wait: bool = True) -> Callable:
    def waits(arrivals: np.ndarray, per_call: float, per_row: float) -> np.ndarray:
        result, free, first = np.zeros(len(arrivals)), 0.0, 0
        while first < len(arrivals):
            start = max(free, arrivals[first]) if idle else free
            stop = first + (most or max(1, int((arrivals[first:] <= start).sum())))
            free = start + per_call + per_row * (stop - first)
            result[first:stop] = (free if whole_wait else start) - arrivals[first:stop]
            first = stop
        return result

    return waits


EXERCISES = {
    "vectors_of_ids": Exercise(
        cases=[
            (VECTORS, NUMBERS, np.array([0, 1]), [b"bo", b"bo"]),
            (VECTORS, NUMBERS, np.array([1, 0, 0]), [b"ann", b"cy", b"ann"]),
        ],
        mistakes={
            "An id that is not in `numbers` raised an error. Give it the last row, -1.": (
                lambda vectors, numbers, snapshot, ids: vectors[
                    snapshot, [numbers[name] for name in ids]
                ]
            ),
            "An unseen id got node 0, which is someone else's vector. Its row is the last, -1.": (
                lambda vectors, numbers, snapshot, ids: vectors[snapshot, _nodes(numbers, ids, 0)]
            ),
            "Every payment got the latest snapshot. Index the first axis with `snapshot`.": (
                lambda vectors, numbers, snapshot, ids: vectors[-1, _nodes(numbers, ids, -1)]
            ),
        },
    ),
    "place_among_snapshots": Exercise(
        cases=[
            (np.array([10.0, 16.9, 17.0]), 10.0, 7.0, 2),
            (np.array([24.0, 23.9, 40.0]), 10.0, 7.0, 2),
            (np.array([9.0, -5.0, 25.0]), 10.0, 7.0, 3),
        ],
        mistakes={
            "A time outside got the nearest held snapshot, and so a wrong score. Give -1.": (
                lambda time, oldest, every, held: _number(time, oldest, every).clip(0, held - 1)
            ),
            "Places run from 0 to `held - 1`: the next snapshot's time is outside.": _places(
                lambda number, held: (number >= 0) & (number <= held)
            ),
            "Times before the oldest snapshot are outside too.": _places(
                lambda number, held: number < held
            ),
            "A time before `oldest` got 0, as `astype(int)` rounds towards 0. Use `//`.": (
                _rounded_towards_zero
            ),
        },
    ),
    "scores_agree": Exercise(
        cases=[
            (SCORES + 1e-7, SCORES),
            (SCORES - 1e-3, SCORES),
            (SCORES + np.array([5e-6, 0]), SCORES),
            (np.array([0.9, np.nan]), SCORES),
            (np.array([]), SCORES[:1]),
        ],
        mistakes={
            "An empty answer passed, as none of its scores is wrong. Compare the shapes first.": (
                lambda served, offline: np.all(abs(served - offline) <= 1e-6)
            ),
            "NaN passed: it is never greater than anything. Ask that all be within the limit.": (
                lambda served, offline: (
                    served.shape == offline.shape and not np.any(abs(served - offline) > 1e-6)
                )
            ),
            "`np.allclose` adds a relative tolerance of its own. Pass `rtol=0`.": (
                lambda served, offline: (
                    served.shape == offline.shape and np.allclose(served, offline, atol=1e-6)
                )
            ),
            "A score that is too low passed. Take the absolute difference.": (
                lambda served, offline: (
                    served.shape == offline.shape and np.all(served - offline <= 1e-6)
                )
            ),
        },
    ),
    "waits_with_batching": Exercise(
        cases=[(np.array([0.0, 1, 2]), 4.0, 1.0), (np.array([1.0, 1, 2, 20, 21]), 3.0, 0.5)],
        mistakes={
            "Each request ran alone. Take all that have arrived when the server is free.": _waits(
                most=1
            ),
            "A batch started before its first request arrived. An idle server waits.": _waits(
                idle=False
            ),
            "That is the time in the queue. A caller waits until its batch ends.": _waits(
                whole_wait=False
            ),
        },
    ),
}
