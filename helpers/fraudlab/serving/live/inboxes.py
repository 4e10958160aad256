"""The temporal network, live: each entity's messages as running totals, one payment at a time."""

import numpy as np

from fraudlab.datasets.table import known_before
from fraudlab.features.past import Columns
from fraudlab.models.temporal.graph import relations
from fraudlab.models.temporal.layers import LAYERS, MESSAGE
from fraudlab.models.temporal.messages import Messages
from fraudlab.models.temporal.network import read_neighbours
from fraudlab.serving.live.events import Event, clock_of
from fraudlab.serving.live.time_index import LiveIndex


class Inbox:
    """One account's messages. Its first `skipped` payments are too old to be read."""

    def __init__(self, skipped: int, times: np.ndarray, messages: np.ndarray) -> None:
        self.skipped, self.size = skipped, len(times)
        room = 2 + self.size + self.size // 4  # so that a payment seldom waits for a copy
        self.times: np.ndarray = np.zeros(room)
        self.running: np.ndarray = np.zeros((room, LAYERS, MESSAGE))
        self.times[: self.size] = times
        np.cumsum(messages, 0, float, out=self.running[1 : self.size + 1])

    def read(self, horizons: np.ndarray) -> np.ndarray:
        bounds = self.times[: self.size].searchsorted(horizons)
        return read_neighbours(self.running, self.times, bounds, horizons[-1])

    def add(self, place: int, clock: float, message: np.ndarray) -> None:
        if self.size + 1 == len(self.times):
            self.times, self.running = (np.concatenate([a, a]) for a in (self.times, self.running))
        place, end = max(0, place - self.skipped), self.size
        self.times[place + 1 : end + 1] = self.times[place:end]
        self.times[place] = clock
        self.running[place + 1 : end + 2] = self.running[place : end + 1] + message
        self.size += 1

    @property
    def newest(self) -> float:
        return self.times[self.size - 1] if self.size else -np.inf


class Inboxes:
    """An inbox for each of `accounts`' entities, opened when it is first used.

    A message stays as it was first computed. After `stale_from`, some would now come out otherwise.
    """

    def __init__(self, messages: Messages, accounts: LiveIndex) -> None:
        self.network, self.first, self.messages = messages.network, messages.first, messages.each
        self.accounts, self.mapping = accounts, accounts.table.mapping
        self.clock, self.relations = accounts.table.clock.to_numpy(), relations(self.mapping)
        self.ago, self.stale_from = np.array([*self.network.windows, 0]), np.inf
        self.nobody = Inbox(0, self.clock[:0], self.messages[:0])
        self.open: dict[tuple[str, str], Inbox] = {}
        for columns, names in list(accounts.open):  # the hubs, for which no payment should wait
            if len(columns) == 1 and columns[0] in self.mapping.entities:
                self._of(*columns, *names)

    def run(self, payment: Event, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`TemporalNetwork.run` for one payment."""
        horizons = clock_of(payment["time"]) - self.ago
        read = [inbox.read(horizons) for inbox in self._around(payment)]
        return self.network.run(features, np.concatenate(read)[None])

    def add(self, payment: Event, message: np.ndarray, places: dict[Columns, int]) -> None:
        """After `run`. `places` say where the payment went in its accounts."""
        clock = clock_of(payment["time"])
        if self._newest_around(payment) > clock:
            self.stale_from = min(self.stale_from, clock)
        for kind in self.mapping.entities:
            if payment[kind] is not None:
                self.open[kind, payment[kind]].add(places[kind,], clock, message)

    def relabel(self, payment: Event) -> None:
        clock = clock_of(payment["time"])
        if known_before(self._newest_around(payment), self.mapping.delay) > clock:
            self.stale_from = min(self.stale_from, clock)

    def _newest_around(self, payment: Event) -> float:
        """The payments that it reads from are also the only ones that read it."""
        return max(inbox.newest for inbox in self._around(payment))

    def _around(self, payment: Event) -> list[Inbox]:
        return [self._of(role, payment[kind]) for kind, role in self.relations]

    def _of(self, role: str, name: str | None) -> Inbox:
        if name is None:
            return self.nobody
        if (role, name) not in self.open:
            rows = self.accounts.rows_in_table((role,), (name,))
            skipped = int(rows.searchsorted(self.first))
            recent = rows[skipped:]
            self.open[role, name] = Inbox(
                skipped, self.clock[recent], self.messages[recent - self.first]
            )
        return self.open[role, name]
