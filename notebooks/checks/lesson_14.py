"""Checks for lesson 14, scoring in real time."""

from bisect import bisect_left, bisect_right

from fraudlab.course.checking import Exercise

TIMES, TOTALS = [1, 4, 4, 7, 9, 12], [0, 20, 25, 35, 75, 90, 120]
PAYMENTS = list("abcdef")
SEEN: dict[str, dict] = {
    "a": {"id": "a", "time": 1, "amount": 20},
    "f": {"id": "f", "time": 12, "amount": 30},
}
ARRIVALS: list[dict] = [{"id": "g", "time": time, "amount": 5} for time in (11, 7, 6, 18)]
ARRIVALS += [*SEEN.values(), SEEN["f"] | {"amount": 999}]


def _between(times: list, payments: list, since: float, until: float) -> list:
    return [each for each, at in zip(payments, times, strict=True) if since <= at < until]


def _verdict(payment: dict, seen: dict, timely: bool) -> str:
    if payment["id"] in seen:
        return "repeat" if payment in seen.values() else "refuse"
    return "score" if timely else "refuse"


def _only_inserted(times: list, totals: list, when: float, amount: float) -> tuple[list, list]:
    at = bisect_right(times, when)
    return sorted([*times, when]), [*totals[: at + 1], totals[at] + amount, *totals[at + 1 :]]


def _before_ties(times: list, totals: list, when: float, amount: float) -> tuple[list, list]:
    at = bisect_left(times, when)
    return sorted([*times, when]), totals[: at + 1] + [each + amount for each in totals[at:]]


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
    "latest_in_window": Exercise(
        cases=[(TIMES, PAYMENTS, *each) for each in ((12, 10, 3), (13, 4, 5), (1, 9, 2))],
        mistakes={
            "That is the whole window. Keep only the latest `fanout`, or a hub will be slow.": (
                lambda t, paid, now, window, _: _between(t, paid, now - window, now)[::-1]
            ),
            "Some of those are too old: start no earlier than `now - window`.": (
                lambda t, paid, now, _, fanout: _between(t, paid, 0, now)[::-1][:fanout]
            ),
            "Those are the right payments, but the newest should come first.": (
                lambda t, paid, now, window, fanout: _between(t, paid, now - window, now)[-fanout:]
            ),
        },
    ),
    "admit_payment": Exercise(
        cases=[(payment, SEEN, 12, 5) for payment in ARRIVALS],
        mistakes={
            "A payment from the far future gets in. The limit is the same both ways.": (
                lambda new, seen, newest, slack: _verdict(new, seen, newest - new["time"] <= slack)
            ),
            "A payment exactly `slack` away is still in time.": (
                lambda new, seen, now, slack: _verdict(new, seen, abs(now - new["time"]) < slack)
            ),
            "A repeat is a repeat however old it is. Look at the id before the time.": (
                lambda new, seen, now, slack: (
                    _verdict(new, seen, True) if abs(now - new["time"]) <= slack else "refuse"
                )
            ),
        },
    ),
    "insert_late_payment": Exercise(
        cases=[(TIMES, TOTALS, 8, 100), (TIMES, TOTALS, 4, 100), (TIMES, TOTALS, 0, 1)],
        mistakes={
            "The later running totals lack the new amount. Raise them all.": _only_inserted,
            "It goes after the others at its instant: use `bisect_right`.": _before_ties,
        },
    ),
}
