"""The temporal network, live: each entity's messages as running totals, one payment at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fraudlab.features.time_index import Columns
from fraudlab.models.temporal.layers import LAYERS, MESSAGE
from fraudlab.models.temporal.messages import Messages, read_neighbours
from fraudlab.serving.live.events import Event, clock_of
from fraudlab.serving.live.time_index import LiveIndex


class Inbox:
    """One entity's messages. Its first `skipped` payments are too old to be read."""

    def __init__(self, skipped: int, times: np.ndarray, messages: np.ndarray) -> None:
        self.skipped, self.size = skipped, len(times)
        room = 2 + self.size + self.size // 4  # so that a payment seldom waits for a copy
        self.times: np.ndarray = np.zeros(room)
        self.running: np.ndarray = np.zeros((room, LAYERS, MESSAGE))
        self.times[: self.size] = times
        np.cumsum(messages, 0, float, out=self.running[1 : self.size + 1])

    def read(self, horizons: np.ndarray, out: np.ndarray) -> None:
        bounds = self.times[: self.size].searchsorted(horizons)
        read_neighbours(self.running, self.times, bounds, horizons[-1], out)

    def add(self, place: int, clock: float, message: np.ndarray) -> None:
        if self.size + 1 == len(self.times):
            self.times, self.running = (np.concatenate([a, a]) for a in (self.times, self.running))
        place, end = max(0, place - self.skipped), self.size
        self.times[place + 1 : end + 1] = self.times[place:end]
        self.times[place] = clock
        self.running[place + 1 : end + 2] = self.running[place : end + 1] + message
        self.size += 1


@dataclass
class Reading:
    """What the network takes for one payment and, once it has run, what it gave."""

    features: np.ndarray
    neighbours: np.ndarray
    log_odds: float = field(init=False)
    message: np.ndarray = field(init=False)


class Inboxes:
    """An inbox for each entity, opened when it is first used."""

    def __init__(self, messages: Messages, index: LiveIndex) -> None:
        self.network, self.first, self.messages = messages.network, messages.first, messages.each
        self.index, self.mapping = index, index.table.mapping
        self.clock, self.ago = index.table.clock.to_numpy(), np.array([*self.network.windows, 0])
        self.nobody = Inbox(0, self.clock[:0], self.messages[:0])
        self.nobody.read(self.ago.astype(float), np.empty(self.network.relation_width))  # loads it
        self.open: dict[tuple[str, str], Inbox] = {}
        self.unrun: list[Reading] = []
        self.unposted: list[tuple[Inbox, int, float, Reading]] = []
        for columns, *names in list(index.open):  # the hubs, for which no payment should wait
            if len(columns) == 1 and columns[0] in self.mapping.entities:
                self._of(*columns, *names)

    def read(self, payment: Event, features: np.ndarray) -> Reading:
        """Payments that share no entity wait for one run of the network."""
        inboxes = [self._of(role, payment[kind]) for kind, role in self.index.relations]
        if any(inbox in inboxes for inbox, *_ in self.unposted):
            self._run()
        horizons = clock_of(payment["time"]) - self.ago
        neighbours = np.empty((len(inboxes), self.network.relation_width))
        for inbox, out in zip(inboxes, neighbours, strict=True):
            inbox.read(horizons, out)
        self.latest = Reading(features, neighbours.ravel())
        self.unrun.append(self.latest)
        return self.latest

    def log_odds(self, readings: Sequence[Reading]) -> np.ndarray:
        self._run()
        return np.array([each.log_odds for each in readings])

    def add(self, payment: Event, places: dict[Columns, int]) -> None:
        """The payment last read. `places` say where it went in the index."""
        clock = clock_of(payment["time"])
        for kind in self.mapping.entities:
            if payment[kind] is not None:
                self.unposted.append(
                    (self.open[kind, payment[kind]], places[kind,], clock, self.latest)
                )

    def relabel(self, payment: Event) -> None:
        """Messages read labels only through the history features."""

    def _run(self) -> None:
        if self.unrun:
            features = np.concatenate([each.features for each in self.unrun])
            results = self.network.run(features, np.stack([each.neighbours for each in self.unrun]))
            for reading, *result in zip(self.unrun, *results, strict=True):
                reading.log_odds, reading.message = result
        for inbox, place, clock, reading in self.unposted:
            inbox.add(place, clock, reading.message)
        self.unrun, self.unposted = [], []

    def _of(self, role: str, name: str | None) -> Inbox:
        if name is None:
            return self.nobody
        if (role, name) not in self.open:
            rows = self.index.rows_in_table((role,), (name,))
            skipped = int(rows.searchsorted(self.first))
            recent = rows[skipped:]
            self.open[role, name] = Inbox(
                skipped, self.clock[recent], self.messages[recent - self.first]
            )
        return self.open[role, name]
