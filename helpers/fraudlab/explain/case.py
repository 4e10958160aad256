"""The data of a case file: numbers and names only, all as they stood at the payment's time."""

from dataclasses import dataclass

import polars as pl

from fraudlab.explain.index import CaseIndex
from fraudlab.explain.influence import Influence, influences
from fraudlab.explain.neighbourhood import Neighbourhood, neighbourhood
from fraudlab.explain.reasons import by_topic, topics, tree_shap
from fraudlab.explain.records import Record, record
from fraudlab.features.aggregates import LOOK_BACK
from fraudlab.models.xgboost import predict
from fraudlab.pipeline.settings import NETWORK_NAMES


@dataclass(frozen=True)
class Reason:
    """A topic's contribution to the log-odds, and the column that pushes furthest the same way."""

    topic: str
    log_odds: float
    column: str | None  # None for the network
    value: float | None


@dataclass(frozen=True)
class Spans:
    """Lengths of time: in seconds if `timestamps`, and otherwise in the table's own unit.

    `windows` are the model's, shortest first. Recent fraud and the timeline go back the longest of
    them, and links go back `links`.
    """

    timestamps: bool
    windows: tuple[float, ...]
    links: float
    label_delay: float

    @property
    def recent(self) -> float:
        return self.windows[-1]


@dataclass(frozen=True)
class CaseFile:
    """`records` has one entry for each entity that the payment names.

    See docs/investigations.md.
    """

    name: str
    time: float  # on the table's clock
    payer: str  # the kind of entity that pays
    amount: float | None
    details: dict[str, str | float | None]  # the numeric and categorical columns
    score: float
    in_training_period: bool
    baseline: float  # the log-odds before any reason
    reasons: tuple[Reason, ...]  # largest first, whichever way they push
    spans: Spans
    records: tuple[Record, ...]
    neighbourhood: Neighbourhood
    influences: tuple[Influence, ...] = ()  # of a model with a network
    notice: str | None = None  # that the score saw later payments, as a review does


def case_file(index: CaseIndex, row: int | None = None, *, id: str | int | None = None) -> CaseFile:
    """The case file of one payment, named by its row number or its id."""
    position, table, model = index.locate(row, id), index.table, index.model
    payment, time = table.rows.row(position, named=True), table.clock[position]
    windows = tuple(model.featurizer.schedule.windows.values())
    mapping = table.mapping
    spans = Spans(mapping.has_timestamps, windows, LOOK_BACK * windows[-1], mapping.delay)
    features = index.features(position)
    contributions, baseline = tree_shap(model.trees, features)
    named = [kind for kind in table.entities if payment[kind] is not None]
    columns = mapping.numeric + mapping.categorical
    # What stood in for an empty cell's features is no fact about this payment.
    stand_ins = model.featurizer.stand_ins
    unknown = {name for cell, names in stand_ins.items() if payment[cell] is None for name in names}
    facts = features.fill_nan(None).row(0, named=True) | dict.fromkeys(unknown)
    score = predict(model.trees, features)
    weight = 1 - model.network.share if model.network else 1
    reasons = _reasons(contributions * weight, facts, table.entities)
    moved: tuple[Influence, ...] = ()
    if network := model.network:
        log_odds = index.reader(position).log_odds(pl.Series([position]), features)
        score = network.blend(log_odds, score)
        own = network.share * (float(log_odds[0]) - baseline) + network.shift
        reasons.append(Reason(NETWORK_NAMES[model.featurizer.kind], own, None, None))
        moved = influences(index, position, features.select(network.columns).to_numpy())
    return CaseFile(
        name=f"id {payment['id']}" if "id" in payment else f"row {row:,}",
        time=time,
        payer=table.entities[0],
        amount=payment.get("amount"),
        details={column: payment[mapping.name_of(column)] for column in columns},
        score=float(score[0]),
        in_training_period=time <= model.trained_until,
        baseline=baseline,
        reasons=tuple(sorted(reasons, key=lambda reason: -abs(reason.log_odds))),
        spans=spans,
        records=tuple(record(index.history, position, kind, windows) for kind in named),
        neighbourhood=neighbourhood(index.history, position, spans.recent, spans.links),
        influences=moved,
        notice=mapping.review_notice,
    )


def _reasons(
    contributions: pl.DataFrame, values: dict[str, float | None], entities: list[str]
) -> list[Reason]:
    shares = contributions.row(0, named=True)
    totals = by_topic(contributions, entities).row(0, named=True)
    reasons = []
    for topic, columns in topics(contributions.columns, entities).items():
        column = (max if totals[topic] > 0 else min)(columns, key=shares.__getitem__)
        reasons.append(Reason(topic, totals[topic], column, values[column]))
    return reasons
