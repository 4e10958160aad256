"""What a server holds of a model, and the requests that go with it."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from math import isfinite

import numpy as np
import polars as pl
import xgboost

from fraudlab.datasets import Table
from fraudlab.datasets.table import Moment
from fraudlab.errors import FraudlabError
from fraudlab.graphs import DynamicGraph, Schedule
from fraudlab.hardware import explain_out_of_memory
from fraudlab.models.embeddings import TOO_LARGE
from fraudlab.models.temporal.messages import Messages
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.pipeline import Model
from fraudlab.pipeline.scoring import features_and_reader, trusted, with_history
from fraudlab.serving.triton import steps
from fraudlab.serving.triton.steps import MOST_ROWS, EmbeddingTables, HeldSnapshots, Request


@dataclass(frozen=True)
class Service:
    """`kinds` and `features` name the columns of a request's `ids` and `features`.

    A model with no embeddings has no `tables`, and serves payments of any time.
    """

    kinds: list[str]
    features: list[str]
    tables: EmbeddingTables | None
    trees: xgboost.Booster
    network: TemporalNetwork | None = None

    def score(self, request: Request) -> np.ndarray:
        """The server's three steps in this process, after the checks that Triton would make."""
        if not 0 < len(request) <= MOST_ROWS:
            raise FraudlabError(f"A request holds 1 to {MOST_ROWS} rows, not {len(request)}.")
        for name, (dtype, width) in self.inputs.items():
            tensor, shape = getattr(request, name), (len(request), width)
            if tensor is None:
                raise FraudlabError(f"This model needs '{name}': use `request_for`.")
            if tensor.dtype != dtype or tensor.shape != shape:
                raise FraudlabError(
                    f"'{name}' must be {np.dtype(dtype)} of shape {shape}, not {tensor.dtype} of "
                    f"shape {tensor.shape}."
                )
        if set(map(type, request.ids.flat)) != {bytes}:  # or every id would be unseen
            raise FraudlabError("'ids' must hold bytes: use text.encode(), and b'' for no id.")
        embeddings = partial(steps.look_up, self.tables) if self.tables else None
        scores = steps.join(request, embeddings, partial(steps.run_forest, self.trees))
        if self.network:
            scores = steps.run_network(self.network, request, scores)["score"]
        return scores[:, 0]

    @property
    def period(self) -> str:
        return str(self.tables.snapshots) if self.tables else "of any time"

    @property
    def inputs(self) -> dict[str, tuple[type, int]]:
        """Each input tensor's type and number of columns."""
        inputs: dict[str, tuple[type, int]] = {
            "time": (np.float64, 1),
            "ids": (np.object_, len(self.kinds)),
            "features": (np.float32, len(self.features)),
        }
        if self.network:
            inputs["neighbours"] = np.float32, self.network.neighbours_width
        return inputs


def build_service(
    model: Model,
    later: Table | None = None,
    cuts: int = 2,
    complete_until: Moment | None = None,
    force: bool = False,
) -> Service:
    """Embed the graph at the latest `cuts` snapshots for which every earlier payment is at hand.

    `later` adds payments to the model's history. Together they are taken to be complete up to
    their last payment, or up to `complete_until` if that is given.
    """
    table = model.history if later is None else with_history(model, later, force).table
    trees, sent = steps.load_forest(model.trees.save_raw("ubj")), sent_features(model)
    if not (embedder := model.featurizer.embedder):
        return Service(table.entities, sent, None, trees, _served_network(model))
    held = _choose_snapshots(table, model.featurizer.schedule, cuts, complete_until)
    table = table.before(held.time_of(held.latest))
    history = DynamicGraph.of(table, model.featurizer.names)
    with explain_out_of_memory(TOO_LARGE):
        embedded = [
            embedder.project(embedder.network.embed(history.before(held.time_of(number))))
            for number in range(held.oldest, held.latest + 1)
        ]
    numbers = [
        dict(zip(names.cast(pl.Binary), range(len(embedded[-1].vectors[kind]) - 1), strict=False))
        for kind, names in history.names.items()
    ]
    looked_up = list(enumerate((model.trees.feature_names or [])[len(sent) :]))
    stand_ins = [model.featurizer.stand_ins.get(kind, {}) for kind in table.entities]
    tables = EmbeddingTables(
        held,
        numbers,
        [_stacked([snapshot.vectors[kind] for snapshot in embedded]) for kind in table.entities],
        [_stacked([snapshot.components[kind] for snapshot in embedded]) for kind in table.entities],
        [
            [
                (number, value)
                for number, name in looked_up
                if (value := usual.get(name)) is not None
            ]
            for usual in stand_ins
        ],
    )
    return Service(table.entities, sent, tables, trees)


def request_for(model: Model, table: Table, force: bool = False) -> Request:
    """A row for each row of `table`, in input order, with the features that `score` gives it."""
    merged = with_history(model, table, force)
    _served_network(model)
    whole, at = trusted(model, merged.table), merged.position.unique().sort()
    features, messages = features_and_reader(model, whole, at)
    neighbours = messages.neighbours(at, np.float32) if isinstance(messages, Messages) else None
    sent = features.select(sent_features(model)).to_numpy(order="c")
    ids = whole.rows[at].select(pl.col(whole.entities).cast(pl.String).fill_null(""))
    time = whole.clock.gather(at).cast(pl.Float64).to_numpy()
    in_time_order = Request(
        time[:, None], ids.cast(pl.Binary).to_numpy(order="c"), sent, neighbours
    )
    return in_time_order[at.search_sorted(merged.position).to_numpy()]


def sent_features(model: Model) -> list[str]:
    """The trees' columns, less the last ones, which the server looks up."""
    names = list(model.trees.feature_names or [])
    if not model.featurizer.embedder:
        return names
    axes = model.featurizer.embedder.axes
    looked_up = [f"{a}.{b}.link_score" for a, b in combinations(model.history.entities, 2)] + [
        f"{kind}.embedding_{number}"
        for kind in model.history.entities
        for number in range(axes[kind].shape[1])
    ]
    if names[-len(looked_up) :] != looked_up:
        raise FraudlabError("These trees do not end with the embeddings: use `fraudlab train`'s.")
    return names[: -len(looked_up)]


def _served_network(model: Model) -> TemporalNetwork | None:
    if model.network is None or isinstance(model.network, TemporalNetwork):
        return model.network
    raise FraudlabError(
        f"Triton's Python has no PyTorch, so it cannot run this model ({model.featurizer.kind}): "
        "use the live scorer, or train with --model temporal."
    )


def _stacked(snapshots: list[np.ndarray]) -> np.ndarray:
    """Each as long as the latest, by repeating its last row: a node yet to come is unseen."""
    return np.stack(
        [np.pad(each, ((0, len(snapshots[-1]) - len(each)), (0, 0)), "edge") for each in snapshots]
    )


def _choose_snapshots(
    table: Table, schedule: Schedule, count: int, until: Moment | None
) -> HeldSnapshots:
    if count < 1:
        raise FraudlabError(f"A server holds at least one snapshot, not {count}.")
    last = table.clock[-1]
    end = last if until is None else _on_clock(table, until)
    if end > last + schedule.snapshot_every:
        raise FraudlabError(
            f"The last payment at hand is from {table.rows['time'][-1]}, over one snapshot before "
            f"{until}: add the payments in between."
        )
    if end < schedule.first_snapshot:
        raise FraudlabError(f"{until} is before the model's first snapshot: give a later time.")
    snapshot, _ = next(schedule.by_snapshot(np.array([end])))
    latest = round((snapshot - schedule.first_snapshot) / schedule.snapshot_every)
    oldest = max(0, latest - count + 1)
    return HeldSnapshots(
        schedule.first_snapshot,
        schedule.snapshot_every,
        oldest,
        latest,
        table.mapping.has_timestamps,
    )


def _on_clock(table: Table, moment: Moment) -> float:
    dated = table.mapping.has_timestamps
    try:
        if isfinite(time := table.clock_at(moment) if dated else float(str(moment))):
            return time
    except ValueError:
        pass
    example = "a date such as 2019-01-07 or 2019-01-07T06:00" if dated else "a number"
    raise FraudlabError(f"'{moment}' is not a time of this model's table: give {example}.")
