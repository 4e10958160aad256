"""Accounts, merchants, devices and IP addresses, joined by edges that expire. See docs/accounts.md.

Every event makes *links* from its account: a payment to its merchant, anything online to its
device and address, a transfer to its receiver. A link is two edges, one in each direction.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fraudlab.datasets.values import parse_ids
from fraudlab.errors import FraudlabError
from fraudlab.graphs.timeline import Timeline, by_key

HOUR, DAY = 3_600, 86_400
EDGE_LIFE = 30 * DAY
KINDS = ("account", "merchant", "device", "ip")
LINKS = ("merchant", "device", "ip", "receiver")  # the events' column that names the far end
# (source, name, target): messages flow from source to target. Relation n runs from the account
# along link n, and relation n + 4 is its reverse.
RELATIONS = (
    ("account", "pays", "merchant"),
    ("account", "uses", "device"),
    ("account", "connects_from", "ip"),
    ("account", "sends_to", "account"),
    ("merchant", "paid_by", "account"),
    ("device", "used_by", "account"),
    ("ip", "connects", "account"),
    ("account", "receives_from", "account"),
)
REVERSE = len(LINKS)
SOURCE_KIND, TARGET_KIND = (
    np.array([KINDS.index(relation[end]) for relation in RELATIONS]) for end in (0, 2)
)


@dataclass(frozen=True)
class AccountGraph:
    """`nodes` has the `kind` and `name` of each node. The arrays have one entry per link."""

    nodes: pl.DataFrame
    link: np.ndarray  # its place in LINKS
    account: np.ndarray
    other: np.ndarray
    time: np.ndarray  # seconds since 1970
    event: np.ndarray

    @classmethod
    def of(cls, events: pl.DataFrame) -> "AccountGraph":
        """`events` has `time`, `account` and the columns in LINKS, and is in time order."""
        require_columns(events, ["time", "account", *LINKS])
        _check_times(events)
        kinds = pl.Enum(KINDS)
        # pandas makes floats of ids with gaps, and the receiver 12.0 is the account 12.
        floats = [events[name] for name in ("account", *LINKS) if events[name].dtype.is_float()]
        numbered = events.with_columns(map(parse_ids, floats)).with_row_index("event")
        links = pl.concat(
            numbered.drop_nulls(column).select(
                "event",
                pl.col("time").dt.epoch("s"),
                pl.col("account").cast(pl.String),
                link=pl.lit(number, pl.Int64),
                kind=pl.lit(RELATIONS[number][2], kinds),
                name=pl.col(column).cast(pl.String),
            )
            for number, column in enumerate(LINKS)
        ).sort("event", maintain_order=True)
        near = links.select(kind=pl.lit("account", kinds), name="account")
        ends = pl.concat([near, links.select("kind", "name")])
        nodes = ends.unique(maintain_order=True)
        found = ends.join(nodes.with_row_index(), on=["kind", "name"], maintain_order="left")
        account, other = found["index"].to_numpy().astype(np.int64).reshape(2, -1)
        link, time, event = links.select("link", "time", "event").cast(pl.Int64).to_numpy().T
        return cls(nodes, link, account, other, time, event)

    @cached_property
    def kind(self) -> np.ndarray:
        """Each node's place in KINDS."""
        return self.nodes["kind"].to_physical().to_numpy().astype(np.int64)

    @cached_property
    def pair(self) -> np.ndarray:
        """A number per link, shared by the links of one type between the same two nodes."""
        ends = (self.account * self.nodes.height + self.other) * len(LINKS) + self.link
        return np.unique(ends, return_inverse=True)[1]

    @cached_property
    def inbox(self) -> Timeline:
        """Every edge, keyed by `inbox_key`. Entry n is link n, and the reverse edges follow."""
        forward = inbox_key(self.other, self.link)
        reverse = inbox_key(self.account, self.link + REVERSE)
        return Timeline.of(np.append(forward, reverse), np.tile(self.time, 2))

    def recent(
        self, relation: int, nodes: np.ndarray, moments: np.ndarray, fanout: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's `fanout` latest live edges before its moment, oldest first.

        Where several of them come from one neighbour, only the latest is kept.
        Returns each edge's place in `nodes`, and its link.
        """
        start, stop = self.inbox.positions(inbox_key(nodes, relation), moments - EDGE_LIFE, moments)
        count = np.minimum(stop - start, fanout)
        asker = np.repeat(np.arange(len(nodes)), count)
        position = np.arange(len(asker)) + (stop - count.cumsum())[asker]
        latest = self._next_of_pair[position] >= stop[asker]
        return asker[latest], self.inbox.order[position[latest]] % len(self.link)

    @cached_property
    def _next_of_pair(self) -> np.ndarray:
        """For each position in `inbox`, where the same two nodes' next edge is."""
        pair = np.append(2 * self.pair, 2 * self.pair + 1)[self.inbox.order]
        order = by_key(pair)
        following = np.full(len(pair), len(pair))
        repeats = pair[order[1:]] == pair[order[:-1]]
        following[order[:-1][repeats]] = order[1:][repeats]
        return following


def inbox_key(target: np.ndarray, relation: np.ndarray | int) -> np.ndarray:
    return target * len(RELATIONS) + relation


def require_columns(events: pl.DataFrame, names: list[str]) -> None:
    if missing := [name for name in names if name not in events]:
        raise FraudlabError(
            f"The events have no column '{missing[0]}': add it, empty where it does not apply."
        )


def _check_times(events: pl.DataFrame) -> None:
    time = events["time"]
    if events.is_empty() or time.dtype != pl.Datetime:
        raise FraudlabError(
            f"The events' column 'time' must hold timestamps, not {len(time):,} values of type "
            f"{time.dtype}: parse it first."
        )
    problems = {
        "has no time or no account: drop it": time.is_null() | events["account"].is_null(),
        "is earlier than the one before: sort the events by time": time < time.shift(1),
        "is not in the years 1970 to 2200: correct it": ~time.dt.year().is_between(1970, 2200),
    }
    for problem, found in problems.items():
        if found.any():
            row = found.arg_true()[0]
            raise FraudlabError(f"Event {row} (time {time[row]}) {problem}.")
