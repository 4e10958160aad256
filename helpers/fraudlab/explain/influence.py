"""Which earlier payments moved a network's score, found by silencing each in turn."""

from dataclasses import dataclass
from itertools import starmap
from typing import TYPE_CHECKING, cast

import numpy as np

from fraudlab.explain.index import CaseIndex
from fraudlab.explain.records import Event
from fraudlab.models.temporal.layers import LATEST
from fraudlab.models.temporal.messages import Messages

if TYPE_CHECKING:
    from fraudlab.models.pyg.network import PaymentGraph

Effects = tuple[
    list[tuple], list[tuple]
]  # (row, log-odds) if direct, then (row, log-odds, through)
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
    table, reader = index.table, index.reader(position)

    def described(row: int, log_odds: float, through: int | None = None) -> Influence:
        payment = table.rows.row(at := int(row), named=True)
        label = table.labels_at(table.clock[position], np.array([at]))[0]
        entities = {kind: payment[kind] for kind in table.entities}
        event = Event(table.clock[at], entities, payment.get("amount"), label)
        via = None if through is None else index.name_of(int(through))
        return Influence(index.name_of(at), event, float(log_odds), via)

    if isinstance(reader, Messages):
        direct, indirect = _of_messages(index, reader, position, features)
    else:
        direct, indirect = _of_neighbours(cast("PaymentGraph", reader), position, features)
    return tuple(
        starmap(described, _largest(direct, MOST_DIRECT) + _largest(indirect, MOST_INDIRECT))
    )


def _largest(found: list[tuple], count: int) -> list[tuple]:
    kept = [each for each in found if abs(each[1]) >= SMALLEST]
    return sorted(kept, key=lambda each: -abs(each[1]))[:count]


def _of_neighbours(graph: PaymentGraph, position: int, features: np.ndarray) -> Effects:
    batch, network = graph.batch([position], features), graph.network
    rows, first = np.unique(batch.n_id[1:].numpy(), return_index=True)  # by its shortest path
    through = batch.n_id[batch.edge_index[1]].numpy()[first]
    copies = np.full(len(rows) + 1, position), features.repeat(len(rows) + 1, 0)
    whole, *silenced = graph.scored(*copies, without=np.append(-1, rows))
    effects = network.share * (whole - np.array(silenced))
    found = [each for each in zip(rows, effects, through, strict=True) if each[0] != position]
    return [each[:2] for each in found if each[2] == position], [
        each for each in found if each[2] != position
    ]


def _of_messages(
    index: CaseIndex, messages: Messages, position: int, features: np.ndarray
) -> Effects:
    network, first, reader = messages.network, messages.first, position - messages.first
    whole = network.run(features, messages.neighbours([position]))[0]

    def effects(rows: np.ndarray, instead: np.ndarray | None = None) -> np.ndarray:
        return network.share * (whole - _rerun(messages, reader, features, rows, instead)[0])

    if not len(rows := _heard_by(messages, reader)):
        return [], []
    direct, indirect = [*zip(rows + first, effects(rows), strict=True)], []
    for at, _ in _largest(direct, FOLLOWED):
        if len(further := np.setdiff1d(_heard_by(messages, at - first), [*rows, reader])):
            own = index.features(int(at)).select(network.columns).to_numpy()
            changed = _rerun(messages, at - first, own, further)[1]
            moved = effects(np.full(len(further), at - first), changed)
            indirect += [(*each, at) for each in zip(further + first, moved, strict=True)]
    return direct, indirect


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
