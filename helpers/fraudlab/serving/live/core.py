"""The live engine: history features from the time index, the latest snapshot, and any network."""

import hashlib
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from fraudlab.audit.unreported import without_zeros_in
from fraudlab.datasets import Table
from fraudlab.datasets.labels import (
    BEFORE,
    CLOCK,
    NOT_FACTS,
    OVERTURNS,
    TIME,
    known_before,
    relabelled,
    with_dating,
)
from fraudlab.datasets.table import in_time_order
from fraudlab.errors import FraudlabError
from fraudlab.features.aggregates import Aggregates, aggregate_columns, aggregates_at
from fraudlab.graphs import DynamicGraph
from fraudlab.models.embeddings import Embedded
from fraudlab.models.temporal.messages import Messages
from fraudlab.pipeline.model import Model
from fraudlab.pipeline.networks import first_read, reader_of
from fraudlab.serving.live.events import Event, clock_of, read_payment, reports_of
from fraudlab.serving.live.features import LiveHistory
from fraudlab.serving.live.inboxes import Inboxes

if TYPE_CHECKING:
    from fraudlab.serving.live.neighbours import Neighbours


Inputs = tuple[np.ndarray, Any]  # one payment's features, and what any network has read


def event_schema(model: Model) -> dict[str, Any]:
    facts = model.history.rows.drop(NOT_FACTS, strict=False).schema
    return {**facts, "id": pl.String(), "label": pl.Int8()}


class CorePipeline:
    """Scores with a model from `fraudlab train`. `slack` is in seconds, 7 days by default.

    Where time is a plain number, a day and a week are the model's second and third windows.
    """

    def __init__(self, model: Model, slack: float | None = None) -> None:
        self.model, self.mapping = model, model.history.mapping
        if self.mapping.review_every is not None:
            raise FraudlabError(
                "This model is for a review at the end of each period, and reads payments that a "
                "live scorer has not yet seen: train without review_every in the mapping."
            )
        self.schedule = model.featurizer.schedule
        windows = list(self.schedule.windows.values())
        self.day, self.slack = self.schedule.day, windows[:3][-1] if slack is None else slack
        self.schema = event_schema(model)
        # Whether a payment passes as legitimate until it is reported.
        self.passes = bool((with_dating(model.history.rows)[BEFORE] == 0).any())
        # Not of the saved bytes, which name XGBoost's version.
        digest = hashlib.sha256("".join(model.trees.get_dump()).encode())
        for _, weights in sorted(model.network.weights.items() if model.network else []):
            digest.update(weights.tobytes())
        self.fingerprint = digest.hexdigest()  # changes with the model, but not with its history
        self.trees = model.trees.copy()
        self.trees.set_param({"nthread": 1})  # waking a team of threads takes longer than one row
        self.columns = list(model.trees.feature_names or [])

    def read(self, raw: Any) -> Event:
        event = read_payment(raw, self.mapping)
        for kind in self.mapping.entities:
            if event[kind] is not None and self.model.repairs.is_placeholder(kind, event[kind]):
                event[kind] = None
        if event.get(TIME) is not None and self.passes:
            event[BEFORE] = 0
        return event

    def history(self) -> pl.DataFrame:
        """The events that a new database starts with."""
        rows = self.model.history.rows
        numbered = pl.format("history-{}", pl.int_range(pl.len()))
        return rows if "id" in rows else rows.with_columns(id=numbered)

    def check(self, missed: pl.DataFrame) -> None:
        """Refuse events that `build` could not use, before they are in the database for good."""
        if unlike := [
            name for name, kind in self.schema.items() if missed.schema.get(name) != kind
        ]:
            raise FraudlabError(
                f"The missed payments have no '{unlike[0]}' of type {self.schema[unlike[0]]}: "
                "give the `rows` of a table read with the model's mapping, with ids as text."
            )

    def period(self, clock: float) -> Hashable:
        """Changes whenever a rebuild is due."""
        return clock // self.day, self.snapshot_of(clock)

    def snapshot_of(self, clock: float) -> float:
        return next(self.schedule.by_snapshot(np.array([clock])))[0]

    def build(self, events: pl.DataFrame, now: float) -> CoreState:
        rows = in_time_order(events.with_columns(source_row=pl.lit(None, pl.UInt32)))
        table = self.model.repairs.without_placeholders(Table(rows, self.mapping))
        return CoreState(self, table, now)


class CoreState:
    """The index takes every change at once. Snapshots are of `table`, until the next rebuild."""

    def __init__(self, engine: CorePipeline, table: Table, now: float) -> None:
        self.engine, self.latest_snapshot = engine, engine.snapshot_of(now)
        self.featurizer = engine.model.featurizer
        self.unreported = engine.model.repairs.unreported(table)
        table = without_zeros_in(self.unreported, table)
        self.history = LiveHistory(table, engine.schedule.windows)
        self.index, self.reports = self.history.index, self.history.reports
        self.reader = self._reader(table, now)
        self.just_scored: Event | None = None
        # What a payment tells later ones stays as first computed. After this, some would differ.
        self.stale_from = np.inf
        if self.featurizer.reads_snapshots:
            self.graph = DynamicGraph.of(table, self.featurizer.names)
            self.numbers = {
                kind: {name: number for number, name in enumerate(names)}
                for kind, names in self.graph.names.items()
            }
        # The earliest payment that the graph lacks, and the earliest whose fraud it has wrong.
        self.added_from = self.relabelled_from = np.inf
        self.snapshots: dict[float, tuple[Aggregates, Embedded | None]] = {}
        for clock in (now, now - engine.day):  # a payment later than that waits for its snapshot
            self._at_snapshot(engine.snapshot_of(clock))

    def features(self, payment: Event) -> dict[str, Any]:
        """Every feature of the model, by name."""
        features: dict[str, Any] = self.history.describe(payment)
        if self.featurizer.reads_snapshots:
            features |= self._of_graph(payment)
        for column, usual in self.featurizer.stand_ins.items():
            if payment[column] is None:
                features |= usual
        return features

    def inputs(self, event: Event) -> Inputs:
        features = self.features(event)
        row = np.array([[features[name] for name in self.engine.columns]], np.float32)
        self.just_scored = event
        return row, self.reader.read(event, row) if self.reader else None

    def scores(self, inputs: list[Inputs]) -> list[float]:
        """Several rows take hardly longer than one."""
        rows, readings = zip(*inputs, strict=True)
        scores = self.engine.trees.inplace_predict(np.concatenate(rows), validate_features=False)
        if self.reader:
            scores = self.reader.network.blend(self.reader.log_odds(readings), scores)
        return scores.tolist()

    def score(self, event: Event) -> float:
        return self.scores([self.inputs(event)])[0]

    def is_stale(self, event: Event) -> bool:
        """Whether a rebuild could change that score."""
        if not self.featurizer.reads_snapshots:
            return clock_of(event["time"]) > self.stale_from
        snapshot = self.engine.snapshot_of(clock_of(event["time"]))
        labelled = known_before(snapshot, self.engine.mapping.delay)
        return bool(
            snapshot > min(self.latest_snapshot, self.added_from) or labelled > self.relabelled_from
        )

    def add(self, event: Event) -> None:
        clock = clock_of(event["time"])
        if self.reader and self.just_scored is not event:
            self.inputs(event)  # it came during a rebuild, and the old state scored it
        if self.reader and self._newest_around(event) > clock:
            self.stale_from = min(self.stale_from, clock)
        places = self.index.add(trusted := self._trusted(event))
        if self.reader:
            self.reader.add(trusted, places)
        if reports := self.reports:
            for report in reports_of(trusted, self.engine.mapping.delay):
                reports.add(report)
        self.added_from = min(self.added_from, clock)

    def relabel(self, event: Event, label: int, time: float | None = None) -> None:
        """`event` was added before, and still carries its old label. `time` dates the new one."""
        old, new = map(self._trusted, (event, event | relabelled(event, label, time)))
        clock, delay = clock_of(event["time"]), self.engine.mapping.delay
        if reports := self.reports:
            before, after = (
                {
                    (each[CLOCK], each["label"], each[OVERTURNS]): each
                    for each in reports_of(state, delay)
                }
                for state in (old, new)
            )
            for gone in before.keys() - after.keys():
                reports.relabel(before[gone], None)
            for come in after.keys() - before.keys():
                reports.add(after[come])
            clock = min((key[0] for key in before.keys() ^ after.keys()), default=np.inf)
        elif new[TIME] is None:  # otherwise the scorer builds a state that can take it
            self.index.relabel(old, new["label"])
        if self.reader:
            self.reader.relabel(new)
            if known_before(self._newest_around(event), delay) > clock:
                self.stale_from = min(self.stale_from, clock)
        if 1 in (event["label"], label):  # the graph's aggregates read only fraud
            self.relabelled_from = min(self.relabelled_from, clock)

    def release(self) -> None:
        """Free the memory in small steps. Python would free it in one, and pause every thread."""
        for part in self.index, self.reports, self.reader:
            opened = getattr(part, "open", {})
            while opened:
                opened.popitem()

    def _reader(self, table: Table, now: float) -> Inboxes | Neighbours | None:
        if not (network := self.engine.model.network):
            return None
        first = min(first_read(table, network, now - self.engine.slack), len(table) - 1)
        at = pl.int_range(first, len(table), dtype=pl.UInt32, eager=True)
        reader = reader_of(network, table, first, self.featurizer.matrix(table, at))
        if isinstance(reader, Messages):
            return Inboxes(reader, self.index)
        from fraudlab.serving.live.neighbours import Neighbours  # PyG takes seconds to import

        return Neighbours(cast(Any, reader), self.index)

    def _newest_around(self, event: Event) -> float:
        return max((each.newest() for each in self.index.around(event) if each), default=-np.inf)

    def _trusted(self, event: Event) -> Event:
        """As `without_zeros_in`."""
        if self.unreported:
            clock = clock_of(event["time"])
            if any(lull.first <= clock <= lull.last for lull in self.unreported):
                return event | {"label": event["label"] or None, BEFORE: None}
        return event

    def _of_graph(self, payment: Event) -> dict[str, Any]:
        snapshot = min(self.engine.snapshot_of(clock_of(payment["time"])), self.latest_snapshot)
        aggregates, embedded = self._at_snapshot(snapshot)
        nodes = {
            kind: np.array([numbers.get(payment[kind], -1)])
            for kind, numbers in self.numbers.items()
        }
        columns = aggregate_columns(aggregates, nodes)
        columns |= embedded.columns(nodes) if embedded else {}
        return {name: column[0] for name, column in columns.items()}

    def _at_snapshot(self, snapshot: float) -> tuple[Aggregates, Embedded | None]:
        if not self.featurizer.reads_snapshots:
            return {}, None
        if snapshot not in self.snapshots:
            embedded = None
            if embedder := self.featurizer.embedder:
                embedded = embedder.project(embedder.network.embed(self.graph.before(snapshot)))
            self.snapshots[snapshot] = (
                aggregates_at(self.graph, self.engine.schedule, snapshot),
                embedded,
            )
        return self.snapshots[snapshot]
