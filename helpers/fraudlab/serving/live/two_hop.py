"""Lesson 09's attention network, live. It takes logins and transfers too, and scores payments."""

import hashlib
import time
from collections.abc import Hashable
from typing import Any

import polars as pl
from safetensors.torch import save

from fraudlab.errors import FraudlabError
from fraudlab.features.accounts import AccountHistory
from fraudlab.features.signals import ATTRIBUTES, FLAGS, MEMORY
from fraudlab.graphs.accounts import DAY, EDGE_LIFE, LINKS, require_columns
from fraudlab.models.attention import AccountNetwork
from fraudlab.serving.live.events import Cells, Event
from fraudlab.serving.live.graph import Link, LiveGraph, links_of, records_of, time_of
from fraudlab.serving.live.network import TreeNetwork
from fraudlab.serving.live.tree import grow_tree
from fraudlab.serving.live.windows import Windows

NAMES = ("account", *LINKS, *ATTRIBUTES)
EVENTS_A_TURN = 8  # how many a rebuild loads before it lets the thread that scores have a turn
FREED_A_TURN = 500


class TwoHop:
    """The `Engine` of a trained `AccountNetwork`. `label_delay` is the network's own by default."""

    look_back = MEMORY + EDGE_LIFE + 1.0  # the oldest live edge was described by its own past

    def __init__(
        self, network: AccountNetwork, label_delay: int | None = None, slack: float = 7 * DAY
    ) -> None:
        self.network, self.fanouts = TreeNetwork(network), network.settings.fanouts
        self.label_delay, self.slack = _delay_of(network, label_delay), slack
        described = f"{list(self.fanouts)} {float(self.label_delay)}".encode()
        self.fingerprint = hashlib.sha256(described + save(network.state_dict())).hexdigest()
        self.schema: dict[str, Any] = {
            "time": pl.Datetime("us"),
            **dict.fromkeys(NAMES, pl.String()),
            "amount": pl.Float64(),
            **dict.fromkeys(FLAGS, pl.Boolean()),
            "id": pl.String(),
            "label": pl.Int8(),
        }

    def read(self, raw: Any) -> Event:
        """A column that does not apply to the event is None. Names are taken as they are."""
        cells = Cells(raw)
        event: Event = {"time": cells.timestamp("time")}
        event |= {name: cells.text(name) for name in NAMES}
        event["amount"] = cells.number("amount")
        event |= {name: cells.flag(name) for name in FLAGS}
        event |= {"id": cells.id("id"), "label": cells.label("label")}
        if event["time"] is None or not 1970 <= event["time"].year <= 2200:
            raise FraudlabError(f"Event {event['id']!r} needs a time in the years 1970 to 2200.")
        if event["account"] is None or not links_of(event):
            raise FraudlabError(f"Event {event['id']!r} needs an account, and one of {LINKS}.")
        return event

    def history(self) -> pl.DataFrame:
        return pl.DataFrame(schema=self.schema)

    def check(self, missed: pl.DataFrame) -> None:
        require_columns(missed, list(self.schema))
        AccountHistory.of(missed, self.label_delay)

    def period(self, clock: float) -> Hashable:
        return clock // DAY

    def build(self, events: pl.DataFrame, now: float) -> TwoHopState:
        """The batch code describes the edges, so a rebuild also mends what late news outdated."""
        state = TwoHopState(self)
        events = events.filter(pl.any_horizontal(pl.col(LINKS).is_not_null()))
        if events.is_empty():
            return state
        fixed, row = AccountHistory.of(events, self.label_delay).fixed, 0
        for number, event in enumerate(events.iter_rows(named=True)):
            links, state.newest = links_of(event), time_of(event)
            is_live, described = (
                state.newest >= now - state.graph.life,
                fixed[row : row + len(links)],
            )
            state.graph.add(event, links, records_of(event, described) if is_live else None)
            row += len(links)
            if number % EVENTS_A_TURN == 0:
                state.graph.tally.move(int(state.newest))  # or the first payment would have to
                time.sleep(0)
        return state


def _delay_of(network: AccountNetwork, given: int | None) -> int:
    delay = network.label_delay if given is None else given
    if delay is None:
        raise FraudlabError(
            "The network does not know its label delay, which a `state_dict` leaves out: "
            "give the one that it trained with, in seconds, as `label_delay`."
        )
    if network.label_delay not in (None, delay):
        raise FraudlabError(
            f"The network trained with a label delay of {network.label_delay:,} seconds, not "
            f"{delay:,}: leave `label_delay` out, or train again with that delay."
        )
    return delay


class TwoHopState:
    """Edges and counts take every change at once. An edge's own features wait for a rebuild."""

    def __init__(self, engine: TwoHop) -> None:
        self.engine, self.graph = engine, LiveGraph(engine.label_delay, engine.slack)
        self.newest, self.outdated = 0.0, False
        self._scored: tuple[Event, list[Link], list[bytearray]] | None = None

    def score(self, event: Event) -> float | None:
        if event["merchant"] is None:
            return None
        _, links, records = self._scored = self._described(event)  # `add` is about to need it
        tree = grow_tree(self.graph, int(time_of(event)), links, records, self.engine.fanouts)
        return self.engine.network(tree)

    def is_stale(self, event: Event) -> bool:
        return self.outdated

    def add(self, event: Event) -> None:
        scored, self._scored = self._scored, None
        self.graph.add(*(scored if scored and scored[0] is event else self._described(event)))
        self.outdated |= time_of(event) < int(self.newest)
        self.newest = max(self.newest, time_of(event))

    def relabel(self, event: Event, label: int) -> None:
        self.graph.relabel(event, label)
        self.outdated |= time_of(event) < self.graph.known_before(int(self.newest))

    def release(self) -> None:
        stores = [part for part in vars(self.graph).values() if isinstance(part, Windows)]
        for held in (
            each for store in stores for each in (store.arrivals, store.items, store.times)
        ):
            drop = held.popitem if isinstance(held, dict) else held.pop
            while held:
                for _ in range(min(len(held), FREED_A_TURN)):
                    drop()
                time.sleep(0)

    def _described(self, event: Event) -> tuple[Event, list[Link], list[bytearray]]:
        links = links_of(event)
        return event, links, records_of(event, self.graph.describe(event, links))
