"""Which earlier payments moved a temporal model's score, found by silencing each in turn."""

from dataclasses import dataclass

import numpy as np

from fraudlab.explain.index import CaseIndex
from fraudlab.explain.records import Event
from fraudlab.models.temporal.layers import LATEST
from fraudlab.models.temporal.messages import Messages

MOST_TRIED = 1_000  # of each relation's payments, the latest: a hub may have millions
MOST_DIRECT, MOST_INDIRECT, FOLLOWED = 5, 3, 3
SMALLEST = 0.005  # in log-odds


@dataclass(frozen=True)
class Influence:
    """The score's log-odds are higher by `log_odds` for this payment's messages.

    They reach the scored payment directly, or `through` another that shares an entity with both.
    """

    name: str
    payment: Event
    log_odds: float
    through: str | None = None


def influences(index: CaseIndex, position: int, features: np.ndarray) -> tuple[Influence, ...]:
    """Largest first, and the direct ones before the rest. All features are held as they are."""
    messages, table = index.messages(position), index.table
    network, reader = messages.network, position - messages.first
    whole = network.run(features, messages.neighbours([position]))[0]

    def effects(rows: np.ndarray, instead: np.ndarray | None = None) -> np.ndarray:
        return network.share * (whole - _rerun(messages, reader, features, rows, instead)[0])

    def largest(found: list[tuple], count: int) -> list[tuple]:
        kept = [each for each in found if abs(each[1]) >= SMALLEST]
        return sorted(kept, key=lambda each: -abs(each[1]))[:count]

    def described(row: int, log_odds: float, through: int | None = None) -> Influence:
        at = int(row) + messages.first
        payment = table.rows.row(at, named=True)
        label = payment["label"] if at < table.labels_known_at(table.clock[position]) else None
        entities = {kind: payment[kind] for kind in table.entities}
        event = Event(table.clock[at], entities, payment.get("amount"), label)
        via = None if through is None else index.name_of(int(through) + messages.first)
        return Influence(index.name_of(at), event, float(log_odds), via)

    if not len(rows := _heard_by(messages, reader)):
        return ()
    direct, indirect = largest([*zip(rows, effects(rows), strict=True)], MOST_DIRECT), []
    for row, _ in direct[:FOLLOWED]:
        if len(further := np.setdiff1d(_heard_by(messages, row), [*rows, reader])):
            own = index.features(int(row) + messages.first).select(network.columns).to_numpy()
            changed = _rerun(messages, row, own, further)[1]
            moved = effects(np.full(len(further), row), changed)
            indirect += [(*each, row) for each in zip(further, moved, strict=True)]
    return tuple(described(*each) for each in direct + largest(indirect, MOST_INDIRECT))


def _heard_by(messages: Messages, reader: int) -> np.ndarray:
    graph = messages.graph
    runs = [graph.row[ends[0] : ends[-1]][-MOST_TRIED:] for ends in graph.bounds[reader]]
    return np.setdiff1d(np.concatenate(runs), [reader]).astype(int)


def _rerun(
    messages: Messages,
    reader: int,
    features: np.ndarray,
    rows: np.ndarray,
    instead: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The network on `reader`, once for each of `rows`: silenced, or with messages `instead`."""
    network, graph = messages.network, messages.graph
    neighbours = messages.neighbours([reader + messages.first]).repeat(len(rows), 0)
    totals, latest = network.parts(neighbours)
    for relation, ends in enumerate(graph.bounds[reader]):
        heard = graph.row[ends[0] : ends[-1]]
        changed = np.flatnonzero(np.isin(rows, heard))
        entries = ends[0] + heard.searchsorted(rows[changed])
        old = messages.each.take(rows[changed], axis=0)
        new = 0 * old if instead is None else instead[changed]
        window, place = ends.searchsorted(entries, "right") - 1, entries - ends[-1] + LATEST
        totals[changed, relation, window] += new - old
        among = changed[place >= 0], relation, place[place >= 0]
        latest[(*among, slice(-1))] = new[place >= 0, -1]
        if instead is None:
            latest[(*among, -1)] = np.nan
    return network.run(features.repeat(len(rows), 0), neighbours)
