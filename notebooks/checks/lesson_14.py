"""Checks for lesson 14, scoring in real time."""

from bisect import bisect_left, bisect_right
from collections import deque

from fraudlab.course.checking import Exercise

TIMES, TOTALS = [1, 4, 4, 7, 9, 12], [0, 20, 25, 35, 75, 90, 120]
NODES = ["ann", "bo", "ann", "cy", "ann", "di"]


def _edges(times: list, sources: list, since: float, until: float) -> list[tuple]:
    return [(who, when) for who, when in zip(sources, times, strict=True) if since <= when < until]


def _shifted(counts: dict, times: list, nodes: list, *spans: tuple[float, float, int]) -> dict:
    for since, until, step in spans:
        for node, _ in _edges(times, nodes, since, until):
            counts[node] += step
    return counts


def _past_the_end(arrivals: deque, now: float, life: float, most: int) -> list:
    nodes: list = []
    while len(nodes) < most and arrivals[0][0] < now - life:
        nodes.append(arrivals.popleft()[1])
    return nodes


def _arrivals() -> deque:
    return deque(zip(TIMES, NODES, strict=True))


EXERCISES = {
    "total_in_window": Exercise(
        cases=[(TIMES, TOTALS, 8, 5), (TIMES, TOTALS, 12, 8), (TIMES, TOTALS, 0, 3)],
        mistakes={
            "A payment at `now` is counted. `bisect_left` stops before it.": (
                lambda times, totals, now, window: (
                    totals[bisect_right(times, now)] - totals[bisect_left(times, now - window)]
                )
            ),
            "A payment exactly `window` old belongs in the window: use `bisect_left` there too.": (
                lambda times, totals, now, window: (
                    totals[bisect_left(times, now)] - totals[bisect_right(times, now - window)]
                )
            ),
            "That is the number of payments. Look both positions up in `totals`.": (
                lambda times, totals, now, window: (
                    bisect_left(times, now) - bisect_left(times, now - window)
                )
            ),
        },
    ),
    "read_inbox": Exercise(
        cases=[(TIMES, NODES, 12, 10, 3), (TIMES, NODES, 13, 4, 5), (TIMES, NODES, 1, 9, 2)],
        mistakes={
            "Every live edge is there. Keep only the last `fanout`, or a hub will be slow.": (
                lambda times, who, now, life, fanout: dict(_edges(times, who, now - life, now))
            ),
            "Some of those edges have expired: start no earlier than `now - life`.": (
                lambda times, who, now, life, fanout: dict(_edges(times, who, 0, now)[-fanout:])
            ),
            "Those are the oldest live edges. Take the last `fanout`.": (
                lambda times, who, now, life, fanout: dict(
                    _edges(times, who, now - life, now)[:fanout]
                )
            ),
        },
    ),
    "expire_a_few": Exercise(
        cases=[(_arrivals(), 10, 6, 4), (_arrivals(), 30, 6, 2), (deque([(1, "ann")]), 9, 2, 3)],
        mistakes={
            "You removed all that were due. Stop after `most`.": (
                lambda arrivals, now, life, most: [n for t, n in arrivals if t < now - life]
            ),
            "An edge exactly `life` old is still live.": (
                lambda arrivals, now, life, most: [n for t, n in arrivals if t <= now - life][:most]
            ),
            "Every edge had expired, and you looked for another. Stop when the deque is empty.": (
                _past_the_end
            ),
        },
    ),
    "slide_counts": Exercise(
        cases=[
            ({"ann": 2, "bo": 1, "cy": 0, "di": 0}, TIMES, NODES, 5, 9, 5),
            ({"ann": 1, "bo": 1, "cy": 0, "di": 0}, TIMES, NODES, 6, 12, 4),
        ],
        mistakes={
            "Events enter but never leave. Subtract those that are now too old.": (
                lambda counts, times, nodes, before, now, window: _shifted(
                    counts, times, nodes, (before, now, 1)
                )
            ),
            "Some events left long ago. Subtract only those from `before - window` on.": (
                lambda counts, times, nodes, before, now, window: _shifted(
                    counts, times, nodes, (before, now, 1), (0, now - window, -1)
                )
            ),
        },
    ),
}
