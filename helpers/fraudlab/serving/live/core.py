"""The core pipeline, live: history features from accounts, and the graph of the latest cut."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from fraudlab.audit.unreported import without_zeros_in
from fraudlab.datasets import Table
from fraudlab.datasets.table import in_time_order, known_before
from fraudlab.errors import FraudlabError
from fraudlab.features.aggregates import Aggregates, aggregate_columns, aggregates_at
from fraudlab.features.history import history_groups, row_columns
from fraudlab.features.past import Columns, Past
from fraudlab.graphs import DynamicGraph
from fraudlab.models.embeddings import Embedded
from fraudlab.pipeline.model import Model
from fraudlab.pipeline.temporal import first_read, messages_of
from fraudlab.serving.live.events import Event, clock_of, read_payment
from fraudlab.serving.live.inboxes import Inboxes
from fraudlab.serving.live.time_index import LiveIndex, NoEntries, PaymentPast


class CorePipeline:
    """The `Engine` of a model from `fraudlab train`. `slack` is in seconds, 7 days by default.

    Where time is a plain number, a day and a week are the model's second and third windows.
    """

    look_back = np.inf  # all-time totals and the embeddings read the whole history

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
        facts = model.history.rows.drop("label", "source_row").schema
        self.schema: dict[str, Any] = {**facts, "id": pl.String(), "label": pl.Int8()}
        # Not of the saved bytes, which name XGBoost's version.
        digest = hashlib.sha256("".join(model.trees.get_dump()).encode())
        for _, weights in sorted(model.temporal.weights.items() if model.temporal else []):
            digest.update(weights.tobytes())
        self.fingerprint = digest.hexdigest()
        self.trees = model.trees.copy()
        self.trees.set_param({"nthread": 1})  # waking a team of threads takes longer than one row
        self.columns = list(model.trees.feature_names or [])

    def read(self, raw: Any) -> Event:
        event = read_payment(raw, self.mapping)
        for kind in self.mapping.entities:
            if event[kind] is not None and self.model.repairs.is_placeholder(kind, event[kind]):
                event[kind] = None
        return event

    def history(self) -> pl.DataFrame:
        rows = self.model.history.rows
        numbered = pl.format("history-{}", pl.int_range(pl.len()))
        return rows if "id" in rows else rows.with_columns(id=numbered)

    def check(self, missed: pl.DataFrame) -> None:
        if unlike := [
            name for name, kind in self.schema.items() if missed.schema.get(name) != kind
        ]:
            raise FraudlabError(
                f"The missed payments have no '{unlike[0]}' of type {self.schema[unlike[0]]}: "
                "give the `rows` of a table read with the model's mapping, with ids as text."
            )

    def period(self, clock: float) -> Hashable:
        return clock // self.day, self.cut_of(clock)

    def cut_of(self, clock: float) -> float:
        return next(self.schedule.by_cut(np.array([clock])))[0]

    def build(self, events: pl.DataFrame, now: float) -> CoreState:
        rows = in_time_order(events.with_columns(source_row=pl.lit(None, pl.UInt32)))
        table = self.model.repairs.without_placeholders(Table(rows, self.mapping))
        return CoreState(self, table, now)

    def describe(self, past: Past) -> dict[str, Any]:
        """The row and history features, by the definitions that training used."""
        with np.errstate(all="ignore"):
            return dict(chain(row_columns(past), *history_groups(past, self.schedule.windows)))

    def needs(self, payment: Event) -> dict[Columns, set[str]]:
        """The accounts and totals that the definitions read, found by running them once."""
        asked: dict[Columns, NoEntries] = defaultdict(NoEntries)
        self.describe(PaymentPast(self.mapping, payment, lambda _, columns: asked[columns]))
        return {columns: account.measures for columns, account in asked.items()}


class CoreState:
    """Accounts take every change at once. The graph is that of `table`, until the next rebuild."""

    def __init__(self, engine: CorePipeline, table: Table, now: float) -> None:
        self.engine, self.latest_cut = engine, engine.cut_of(now)
        self.featurizer = engine.model.featurizer
        self.unreported = engine.model.repairs.unreported(table)
        table = without_zeros_in(self.unreported, table)
        self.accounts = LiveIndex(table, engine.needs(table.rows.row(0, named=True)))
        self.inboxes: Inboxes | None = None
        self.just_scored: tuple[Event, np.ndarray] | None = None  # with the message that it leaves
        if network := engine.model.temporal:
            first = min(first_read(table, network, now - engine.slack), len(table) - 1)
            at = pl.int_range(first, len(table), dtype=pl.UInt32, eager=True)
            messages = messages_of(network, table, first, self.featurizer.matrix(table, at))
            self.inboxes = Inboxes(messages, self.accounts)
        self.graph = DynamicGraph.of(table, self.featurizer.names)
        self.numbers = {
            kind: {name: number for number, name in enumerate(names)}
            for kind, names in self.graph.names.items()
        }
        # The earliest payment that the graph lacks, and the earliest whose fraud it has wrong.
        self.added_from = self.relabelled_from = np.inf
        self.cuts: dict[float, tuple[Aggregates, Embedded | None]] = {}
        for clock in (now, now - engine.day):  # a payment later than that waits for its cut
            self._at_cut(engine.cut_of(clock))

    def features(self, payment: Event) -> dict[str, Any]:
        """Every feature of the model, by name."""
        features = self.engine.describe(self.accounts.past(payment))
        if self.featurizer.reads_snapshots:
            features |= self._of_graph(payment)
        for column, usual in self.featurizer.stand_ins.items():
            if payment[column] is None:
                features |= usual
        return features

    def score(self, event: Event) -> float:
        features = self.features(event)
        row = np.array([[features[name] for name in self.engine.columns]], np.float32)
        score = self.engine.trees.inplace_predict(row, validate_features=False)
        if self.inboxes:
            log_odds, messages = self.inboxes.run(event, row)
            score, self.just_scored = (
                self.inboxes.network.blend(log_odds, score),
                (event, messages[0]),
            )
        return float(score[0])

    def is_stale(self, event: Event) -> bool:
        if not self.featurizer.reads_snapshots:
            return bool(self.inboxes and clock_of(event["time"]) > self.inboxes.stale_from)
        cut = self.engine.cut_of(clock_of(event["time"]))
        labelled = known_before(cut, self.engine.mapping.delay)
        return bool(cut > min(self.latest_cut, self.added_from) or labelled > self.relabelled_from)

    def add(self, event: Event) -> None:
        if self.inboxes and not (self.just_scored and self.just_scored[0] is event):
            self.score(event)  # it came during a rebuild, and the old state scored it
        places = self.accounts.add(self._trusted(event))
        if self.inboxes and self.just_scored:
            self.inboxes.add(event, self.just_scored[1], places)
        self.added_from = min(self.added_from, clock_of(event["time"]))

    def relabel(self, event: Event, label: int) -> None:
        self.accounts.relabel(
            self._trusted(event), self._trusted(event | {"label": label})["label"]
        )
        if self.inboxes:
            self.inboxes.relabel(event)
        if 1 in (event["label"], label):  # the graph's aggregates read only fraud
            self.relabelled_from = min(self.relabelled_from, clock_of(event["time"]))

    def release(self) -> None:
        while self.accounts.open:
            self.accounts.open.popitem()
        while self.inboxes and self.inboxes.open:
            self.inboxes.open.popitem()

    def _trusted(self, event: Event) -> Event:
        if event["label"] == 0:
            clock = clock_of(event["time"])
            if any(lull.first <= clock <= lull.last for lull in self.unreported):
                return event | {"label": None}
        return event

    def _of_graph(self, payment: Event) -> dict[str, Any]:
        cut = min(self.engine.cut_of(clock_of(payment["time"])), self.latest_cut)
        aggregates, embedded = self._at_cut(cut)
        nodes = {
            kind: np.array([numbers.get(payment[kind], -1)])
            for kind, numbers in self.numbers.items()
        }
        columns = aggregate_columns(aggregates, nodes)
        columns |= embedded.columns(nodes) if embedded else {}
        return {name: column[0] for name, column in columns.items()}

    def _at_cut(self, cut: float) -> tuple[Aggregates, Embedded | None]:
        if not self.featurizer.reads_snapshots:
            return {}, None
        if cut not in self.cuts:
            embedded = None
            if embedder := self.featurizer.embedder:
                embedded = embedder.project(embedder.network.embed(self.graph.before(cut)))
            self.cuts[cut] = aggregates_at(self.graph, self.engine.schedule, cut), embedded
        return self.cuts[cut]
