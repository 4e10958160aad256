"""Which earlier payments each payment reads. There is no sampling and no snapshot."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl
from scipy import sparse

from fraudlab.datasets import Mapping, Table
from fraudlab.features.time_index import TimeIndex
from fraudlab.graphs import DynamicGraph

UNKNOWN = 2  # beside 0 for legitimate and 1 for fraud
MOST_IN_WINDOW = 400_000  # rows of the training table, which bounds the past that scoring reads


def relations(mapping: Mapping) -> list[tuple[str, str]]:
    """(kind, role): a payment reads those whose `role` is its own `kind`."""
    own = [(kind, kind) for kind in mapping.entities]
    return [*own, *permutations(mapping.same_accounts, 2)]


def plan_windows(table: Table, history_windows: dict[str, float]) -> list[float]:
    """A year, or what the latest rows span, and then up to three of the history features' windows.

    Each window ends where the next begins. A review adds one that begins at the payment itself.
    """
    windows = list(history_windows.values())[::-1]
    earlier = max(0, table.rows_before(table.clock.tail(MOST_IN_WINDOW)[0]) - 1)
    longest = min(12 * windows[0], table.clock[-1] - table.clock[earlier]) or windows[-1]
    shorter = [window for window in windows if 1.5 * window < longest][:3]
    return [longest, *shorter] + [0.0] * (table.mapping.review_every is not None)


@dataclass(frozen=True)
class TemporalGraph:
    """An *entry* is a payment in one of its roles. Entries are sorted by entity, then by time.

    So any window of any entity is a run of entries: a row's lie between its `bounds`.
    """

    clock: np.ndarray  # [rows]
    period: np.ndarray  # [rows]: rows that read each other, as in a review, have the same
    row: np.ndarray  # [entries]
    opens: np.ndarray  # [entries]: whether it is its entity's first
    bounds: np.ndarray  # [rows, relations, windows + 1]
    label: np.ndarray  # [rows]: 1, 0 or `UNKNOWN`, to be read only as `labels.label_at` allows
    label_clock: np.ndarray  # [rows]: this and the next are `Table.label_timing`
    label_before: np.ndarray
    delay: float

    @classmethod
    def of(cls, table: Table, windows: list[float]) -> "TemporalGraph":
        # Polars's own codes for ids vary from run to run, and training magnifies a sum's order.
        nodes, mapping, clock = DynamicGraph.of(table).nodes, table.mapping, table.clock.to_numpy()
        indexes = {kind: TimeIndex.of(nodes[kind].astype(np.int32)) for kind in mapping.entities}
        period = mapping.review_after(clock) if mapping.review_every else np.arange(len(clock))
        times = [*(clock - window for window in windows), period if mapping.review_every else clock]
        horizons, pairs = [clock.searchsorted(each) for each in times], relations(mapping)
        row = np.concatenate([index.rows for index in indexes.values()])
        offsets, opens, offset = {}, np.zeros(len(row), bool), 0
        for kind, index in indexes.items():
            opens[offset + index.starts[:-1]] = True
            offsets[kind], offset = offset, offset + len(index.rows)
        bounds = np.empty((len(table), len(pairs), len(horizons)), np.int32)
        for number, (kind, role) in enumerate(pairs):
            for place, horizon in enumerate(horizons):
                ends = indexes[role].ends(indexes[kind], horizon)
                bounds[:, number, place] = np.where(ends < 0, 0, ends + offsets[role])
        label = table.rows["label"].fill_null(UNKNOWN).to_numpy()
        return cls(clock, period, row, opens, bounds, label, *table.label_timing, mapping.delay)

    def latest(self, count: int) -> np.ndarray:
        """[rows, relations, count]: the rows that each reads last, newest first, and then -1s."""
        entry = self.bounds[..., -1:] - np.arange(1, count + 1, dtype=np.int32)
        entry[entry < self.bounds[..., :1]] = -1
        return np.append(self.row.astype(np.int32), np.int32(-1)).take(entry)

    def stretches(self, size: int) -> list[np.ndarray]:
        """Batches of about `size` rows, each of which reads only itself and those before it.

        A gradient stops at the edge of its batch, so parts of the graph that never meet are
        kept together, and only then is it cut in time.
        """
        count, later = len(self.clock), np.flatnonzero(~self.opens)
        reader, relation = np.nonzero(self.bounds[:, :, -1] > self.bounds[:, :, 0])
        source = np.append(self.row[later], reader)
        target = self.row[np.append(later, self.bounds[reader, relation, -1]) - 1]
        links = sparse.coo_array((np.ones(len(source), bool), (source, target)), (count, count))
        part = sparse.csgraph.connected_components(links, directed=False)[1]
        order = np.argsort(part, kind="stable")
        allowed = np.flatnonzero((np.diff(part[order]) != 0) | (np.diff(self.period[order]) != 0))
        wanted = np.linspace(0, count, max(1, round(count / size)) + 1)[1:-1]
        cuts = np.append(allowed + 1, count)[np.searchsorted(allowed + 1, wanted)]
        return [rows for rows in np.split(order, cuts) if len(rows)]


def with_shuffled_edges(table: Table, cuts: list[float], seed: int) -> Table:
    """A control: between cuts, each entity keeps its number of payments, but is dealt any."""
    stretch = np.searchsorted(cuts, table.clock.to_numpy(), "right")
    rng = np.random.default_rng(seed)
    dealt = [
        pl.col(kind).gather(np.lexsort((rng.random(len(table)), stretch)))
        for kind in table.entities
    ]
    return table.with_rows(table.rows.with_columns(dealt))
