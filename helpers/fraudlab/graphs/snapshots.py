"""When snapshots of the graph are taken, and how far back features look."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError

HOUR, DAY = 3_600.0, 86_400.0
INITIAL_SHARE = 0.25
MOST_SNAPSHOTS = 130  # in the training period; each costs one pass over the graph


@dataclass(frozen=True)
class Schedule:
    """Times on a table's `clock`. They are settings of a model, fixed when it is trained.

    The initial window is everything before `first_snapshot`. `windows` names the trailing windows
    of the history features, shortest first.
    """

    first_snapshot: float
    snapshot_every: float
    windows: dict[str, float]

    @property
    def day(self) -> float:
        """The second window, which is a day where there are timestamps."""
        return list(self.windows.values())[:2][-1]

    def by_snapshot(self, clock: np.ndarray) -> Iterator[tuple[float, slice]]:
        """Split sorted times into runs that share their latest snapshot.

        Times in the initial window have no snapshot behind them, and get minus infinity.
        """
        number = np.floor((clock - self.first_snapshot) / self.snapshot_every)
        # Rounding must not look ahead.
        number -= self.first_snapshot + number * self.snapshot_every > clock
        snapshots = np.where(
            number < 0, -np.inf, self.first_snapshot + number * self.snapshot_every
        )
        if (snapshots[1:] < snapshots[:-1]).any():
            raise FraudlabError("The rows are not in time order: sort their positions first.")
        distinct, starts = np.unique(snapshots, return_index=True)
        for snapshot, start, stop in zip(distinct, starts, [*starts[1:], len(clock)], strict=False):
            yield float(snapshot), slice(start, stop)


def plan_schedule(table: Table, initial_share: float = INITIAL_SHARE) -> Schedule:
    """Choose from the table's times alone, never its labels."""
    if not 0 < initial_share < 1:
        raise FraudlabError(f"The initial share must be between 0 and 1, not {initial_share}.")
    first, last = table.clock[0], table.clock[-1]
    first_snapshot = table.clock[int(len(table) * initial_share)]
    if first_snapshot == first:
        raise FraudlabError(
            f"The first {initial_share:.0%} of the rows share one time, which leaves no past to "
            "build a graph from: use a finer time column or a larger --initial-share."
        )
    if not table.mapping.has_timestamps:
        span = last - first
        windows = {
            "short": span / 2000,
            "medium": span / 100,
            "long": span / 15,
            "longest": span / 4,
        }
        return Schedule(first_snapshot, span / MOST_SNAPSHOTS, windows)
    intervals = [HOUR, DAY, 7 * DAY, 28 * DAY, 91 * DAY, 364 * DAY]
    every = next(
        (i for i in intervals if (last - first_snapshot) / i <= MOST_SNAPSHOTS), intervals[-1]
    )
    midnight = first_snapshot // DAY * DAY
    on_the_day = every >= DAY and midnight > first
    windows = {"1h": HOUR, "1d": DAY, "7d": 7 * DAY, "30d": 30 * DAY}
    return Schedule(midnight if on_the_day else first_snapshot, every, windows)
