"""Entries grouped by key and sorted by time, to be searched at any moment."""

from dataclasses import dataclass

import numpy as np

TIME_BITS = 33  # seconds since 1970 fit until the year 2242


@dataclass(frozen=True)
class Timeline:
    """`order[p]` is the entry at position p. Entries of one key and time keep their given order.

    Unlike a feature index, which answers for its own rows, this answers for any key and moment.
    """

    order: np.ndarray
    stamp: np.ndarray  # key and time packed into one sorted number

    @classmethod
    def of(cls, key: np.ndarray, time: np.ndarray) -> "Timeline":
        """`key` is a whole number below 2**30. `time` is whole seconds, in order within a key."""
        order = by_key(key)
        return cls(order, _stamp(key, time)[order])

    def positions(self, key: np.ndarray, *moments: np.ndarray) -> np.ndarray:
        """[moments, keys]: where each key's entries strictly before its moment end."""
        order = by_key(key)  # searches in order stay in the cache
        key, found = key[order], np.empty((len(moments), len(key)), np.int64)
        for own, moment in zip(found, moments, strict=True):
            own[order] = np.searchsorted(self.stamp, _stamp(key, moment[order]))
        return found

    def since(self, key: np.ndarray, moment: np.ndarray, position: np.ndarray) -> np.ndarray:
        """Seconds from the entry at `position` to the moment; infinite if it is another key's."""
        stamp = self.stamp[position]
        exists = (position >= 0) & (stamp >> TIME_BITS == key)
        return np.where(exists, _stamp(key, moment) - stamp, np.inf)

    def running_total(self, values: np.ndarray) -> np.ndarray:
        """Totals of whole numbers, one more than there are entries: subtract two for a window."""
        return np.append(0, np.cumsum(values[self.order], dtype=np.int64))


def by_key(key: np.ndarray) -> np.ndarray:
    """A stable argsort of whole numbers below 2**31, by a plain sort, which is much faster."""
    return np.sort((key.astype(np.int64) << 32) + np.arange(len(key))) & (2**32 - 1)


def _stamp(key: np.ndarray, time: np.ndarray) -> np.ndarray:
    return (key.astype(np.int64) << TIME_BITS) + np.maximum(time, 0)
