"""The account network's features, each defined once as a function of plain counts and ages.

A batch finds those by searching its history, and a stream by keeping them up to date. Times are
seconds, and infinite for "never". A window of length w at moment t holds times in [t - w, t).
"""

import numpy as np

from fraudlab.features import past
from fraudlab.features.past import FIXED_POINT
from fraudlab.graphs.accounts import DAY, EDGE_LIFE, HOUR

MEMORY = 180 * DAY  # how long habits are remembered: longer than edges live
WINDOWS = (HOUR, DAY, 7 * DAY, EDGE_LIFE)
NODE = ("last_hour", "last_day", "last_week", "last_month", "known_frauds", "risk")
ATTRIBUTES = ("card", "category", "town")
FLAGS = ("online", "swiped", "error")
EVENT = (
    "amount", "refund", "over_habit", "gap", *FLAGS,
    *(f"{name}_{part}" for name in ATTRIBUTES for part in ("new", "settled", "today", "risk")),
)  # fmt: skip
PAIR = ("first_use", "settled", "today", "shared_at_once", "shared_in_turn", "weight")
MOMENT = ("age", "own", "known_fraud")
EDGE = EVENT + PAIR + MOMENT
USUAL_RISK, SMOOTHING = 0.005, 200  # an attribute's risk starts here, with this many labels' weight


def size_of(amount: np.ndarray) -> np.ndarray:
    """Log amounts in whole thousandths, so that totals are exact in any order. No amount is 0."""
    return past.size_of(np.nan_to_num(amount)).astype(np.int64)


def node_features(counts: np.ndarray) -> np.ndarray:
    """`counts` is [nodes, 6]: events in each of WINDOWS, then known frauds and known labels.

    An account's events are its payments. Labels are those of the node's live payments that are at
    least the label delay old.
    """
    frauds, labels = counts[:, -2], counts[:, -1]
    risk = frauds / (labels + 1)  # one more in the divisor, so that one fraud is not certainty
    return _columns(*np.log1p(counts[:, :-1]).T / 2, risk)


def event_features(
    amount: np.ndarray,
    habit_total: np.ndarray,
    habit_count: np.ndarray,
    gap: np.ndarray,
    flags: np.ndarray,
    attributes: np.ndarray,
) -> np.ndarray:
    """What an event says about its account, fixed when it happens.

    The habit is the total `size_of`, and the number, of the account's payments in EDGE_LIFE, and
    `gap` the time since its last payment. `flags` is [events, FLAGS]. `attributes` is
    [events, ATTRIBUTES, 4], and counts payments with this event's value: the account's in MEMORY
    and in the last day, then the whole bank's known frauds and known labels in MEMORY. It is -1
    throughout where the event has no value.
    """
    size = size_of(amount)
    compared = (habit_count > 0) & ~np.isnan(amount)
    over_habit = compared * (size - habit_total / np.maximum(habit_count, 1)) / FIXED_POINT
    columns = [
        size / (4 * FIXED_POINT),
        amount < 0,
        over_habit,
        _log_time(gap, EDGE_LIFE),
        *flags.T,
    ]
    for counts in attributes.transpose(1, 2, 0):
        uses, today, frauds, labels = np.maximum(counts, 0)
        risk = np.log((frauds / USUAL_RISK + SMOOTHING) / (labels + SMOOTHING)) / 2
        columns += [(counts[0] >= 0) * each for each in (*_familiarity(uses, today), risk)]
    return _columns(*columns)


def pair_features(
    uses: np.ndarray, today: np.ndarray, since_other: np.ndarray, popularity: np.ndarray
) -> np.ndarray:
    """What a link says about its two ends, fixed when it is made.

    `uses` and `today` count such links between these two in MEMORY and in the last day.
    `since_other` is the time since the far end had one from any other account, and `popularity`
    how many it had from all accounts in EDGE_LIFE.
    """
    at_once = since_other <= DAY
    in_turn = ~at_once & (since_other <= EDGE_LIFE)
    weight = 1 / np.log2(2 + popularity)  # sharing a supermarket says little
    return _columns(*_familiarity(uses, today), at_once, in_turn, weight)


def moment_features(age: np.ndarray, fraud: np.ndarray, label_delay: int) -> np.ndarray:
    """What changes as an edge ages. Only the edges of the payment being scored have age 0."""
    known = (age >= label_delay) & (age > 0)
    return _columns(_log_time(age, EDGE_LIFE), age == 0, fraud & known)


def _familiarity(uses: np.ndarray, today: np.ndarray) -> tuple[np.ndarray, ...]:
    """Today's uses are counted apart, or a thief's second payment would look like a habit."""
    return uses == 0, np.log1p(uses - today) / 2, np.log1p(today)


def _log_time(seconds: np.ndarray, longest: int) -> np.ndarray:
    """From 0 for now to 2 for `longest` or more."""
    return 2 * np.log1p(np.minimum(seconds, longest) / 60) / np.log1p(longest / 60)


def _columns(*values: np.ndarray) -> np.ndarray:
    return np.stack(values, axis=1, dtype=np.float32)
