"""A whole history of events, from which any payment's neighbourhood can be read as it then was."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fraudlab.errors import FraudlabError
from fraudlab.features import signals
from fraudlab.features.neighbourhoods import FANOUTS, Found, Neighbourhoods, grow_neighbourhoods
from fraudlab.features.signals import ATTRIBUTES, FLAGS, MEMORY
from fraudlab.graphs.accounts import (
    DAY,
    EDGE_LIFE,
    REVERSE,
    AccountGraph,
    inbox_key,
    require_columns,
)
from fraudlab.graphs.timeline import Timeline

# By kind of node, the relation whose edges are its own events: an account's are its payments.
OWN_EVENTS = np.array([REVERSE, 0, 1, 2])


@dataclass(frozen=True)
class AccountHistory:
    """`fixed` is [links, EVENT + PAIR]. `label` has one entry per event, NaN where it has none."""

    graph: AccountGraph
    fixed: np.ndarray
    label: np.ndarray
    label_delay: int  # seconds

    @classmethod
    def of(cls, events: pl.DataFrame, label_delay: int = 7 * DAY) -> "AccountHistory":
        """`events` is laid out as docs/accounts.md describes."""
        if not 0 <= label_delay < EDGE_LIFE:
            raise FraudlabError(
                f"The label delay must be 0 or more and shorter than an edge's life of "
                f"{EDGE_LIFE:,} seconds, not {label_delay:,}."
            )
        require_columns(events, ["amount", *ATTRIBUTES, *FLAGS, "label"])
        _check_values(events)
        graph = AccountGraph.of(events)
        if not (graph.link == 0).any():
            raise FraudlabError("No event has a merchant, so there is no payment to score.")
        label = events["label"].cast(pl.Float32).to_numpy()
        of_events = _event_features(graph, events, label, label_delay)
        return cls(graph, np.hstack([of_events, _pair_features(graph)]), label, label_delay)

    @cached_property
    def payments(self) -> np.ndarray:
        """The numbers of the events that are payments."""
        return self.graph.event[self.graph.link == 0]

    def neighbourhoods(self, events: ArrayLike, fanouts: Sequence[int] = FANOUTS) -> Neighbourhoods:
        """A tree for each of these event numbers, which must be payments."""
        graph, events = self.graph, np.atleast_1d(np.asarray(events, np.int64))
        first, stop = (np.searchsorted(graph.event, events, side) for side in ("left", "right"))
        paid = (first < stop) & (graph.link.take(first, mode="clip") == 0)
        if not len(events) or not paid.all():
            wrong = f"Event {events[~paid][0]} is not a payment" if len(events) else "None is given"
            raise FraudlabError(f"{wrong}: choose events from the history's `payments`.")
        asker = np.repeat(np.arange(len(events)), stop - first)
        links = np.arange(len(asker)) + (stop - (stop - first).cumsum())[asker]
        order = np.argsort(graph.link[links], kind="stable")
        asker, links = asker[order], links[order]
        own = self._found(asker, links, graph.link[links] + REVERSE)
        payment = self.fixed[first, : len(signals.EVENT)]
        accounts, moments = graph.account[first], graph.time[first]
        return grow_neighbourhoods(self, accounts, moments, payment, own, fanouts)

    def recent(self, relation: int, nodes: np.ndarray, moments: np.ndarray, fanout: int) -> Found:
        asker, links = self.graph.recent(relation, nodes, moments, fanout)
        return self._found(asker, links, np.full(len(links), relation))

    def counts(self, nodes: np.ndarray, moments: np.ndarray) -> np.ndarray:
        inbox, key = self.graph.inbox, inbox_key(nodes, OWN_EVENTS[self.graph.kind[nodes]])
        now, known, *starts = inbox.positions(
            key,
            moments,
            _label_horizon(moments, self.label_delay),
            *(moments - window for window in signals.WINDOWS),
        )
        labels = [total[known] - total[starts[-1]] for total in self._label_totals]
        return np.stack([*(now - start for start in starts), *labels], axis=1)

    @cached_property
    def _label_totals(self) -> list[np.ndarray]:
        label = np.tile(self.label[self.graph.event], 2)
        return [self.graph.inbox.running_total(flag) for flag in (label == 1, ~np.isnan(label))]

    def _found(self, asker: np.ndarray, links: np.ndarray, relation: np.ndarray) -> Found:
        graph, event = self.graph, self.graph.event[links]
        source = np.where(relation < REVERSE, graph.account[links], graph.other[links])
        fraud, fixed = self.label[event] == 1, self.fixed.take(links, axis=0)
        return Found(asker, relation, source, event, graph.time[links], fraud, fixed)


def _check_values(events: pl.DataFrame) -> None:
    for name in ("amount", "label", *FLAGS):
        column = events[name]
        wrong = column.is_not_null()
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            number = column.cast(pl.Float64)
            wrong = number.is_infinite() if name == "amount" else ~number.is_in([0.0, 1.0])
        if wrong.any():
            row, wanted = wrong.arg_true()[0], "a number" if name == "amount" else "1 or 0"
            raise FraudlabError(
                f"Event {row} has {column[row]!r} in column '{name}': use {wanted}, or no value."
            )


def _label_horizon(moments: np.ndarray, label_delay: int) -> np.ndarray:
    """Labels strictly before this are known. Even with no delay, ties stay unseen."""
    return moments - max(label_delay - 1, 0)


def _event_features(
    graph: AccountGraph, events: pl.DataFrame, label: np.ndarray, label_delay: int
) -> np.ndarray:
    """One row per link, from the payments strictly before its event."""
    numbers, first, of_link = np.unique(graph.event, return_index=True, return_inverse=True)
    account, time, paid = graph.account[first], graph.time[first], graph.link[first] == 0
    events, label = events[numbers], label[numbers][paid]
    amount = events["amount"].cast(pl.Float64).to_numpy()
    payments = Timeline.of(account[paid], time[paid])
    now, start = payments.positions(account, time, time - EDGE_LIFE)
    total = payments.running_total(signals.size_of(amount[paid]))

    attributes = np.full((len(events), len(ATTRIBUTES), 4), -1, np.int32)
    for place, name in enumerate(ATTRIBUTES):
        code = events[name].cast(pl.String).cast(pl.Categorical).to_physical()
        value = (code + 1).fill_null(0).to_numpy()
        habit = pl.Series((account << 32) + value).rank("dense").to_numpy()
        own, everyone = Timeline.of(habit[paid], time[paid]), Timeline.of(value[paid], time[paid])
        has = value > 0
        value, moment = value[has], time[has]
        horizons = moment - MEMORY, _label_horizon(moment, label_delay)
        oldest, known = everyone.positions(value, *horizons)
        totals = map(everyone.running_total, (label == 1, ~np.isnan(label)))
        counts = *_uses(own, habit[has], moment), *(each[known] - each[oldest] for each in totals)
        attributes[has, place] = np.stack(counts, axis=1)

    flags = events.select(FLAGS).cast(pl.Boolean).fill_null(False).to_numpy()
    habit_and_gap = total[now] - total[start], now - start, payments.since(account, time, now - 1)
    return signals.event_features(amount, *habit_and_gap, flags, attributes)[of_link]


def _uses(timeline: Timeline, key: np.ndarray, moment: np.ndarray) -> list[np.ndarray]:
    now, *starts = timeline.positions(key, moment, moment - MEMORY, moment - DAY)
    return [now - start for start in starts]


def _pair_features(graph: AccountGraph) -> np.ndarray:
    inbox, key, time = graph.inbox, inbox_key(graph.other, graph.link), graph.time
    now, start = inbox.positions(key, time, time - EDGE_LIFE)
    # The far end's latest link is another account's, or else ends a run of this account's own.
    account = np.tile(graph.account, 2)[inbox.order]
    changes = np.append(True, account[1:] != account[:-1])
    run_start = np.maximum.accumulate(changes * np.arange(len(account)))
    latest = np.maximum(now - 1, 0)
    of_other = np.where(account[latest] == graph.account, run_start[latest], now) - 1
    uses, today = _uses(Timeline.of(graph.pair, time), graph.pair, time)
    return signals.pair_features(uses, today, inbox.since(key, time, of_other), now - start)
