"""The front door. `data` is a path, a pandas or Polars frame, or a `Table`.

A `mapping` is a `Mapping`, its file, or the name of one that comes with the package. A `model` is
a trained one or its folder.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas
import polars as pl

from fraudlab import assess, explain, pipeline
from fraudlab.assess.folds import plan_folds
from fraudlab.assess.report import check_report_folder
from fraudlab.audit.labels import without_young_labels
from fraudlab.datasets import Table, read_table
from fraudlab.datasets.table import AnyMapping, Moment
from fraudlab.errors import FraudlabError
from fraudlab.graphs import plan_schedule
from fraudlab.pipeline import Model, load_model, look_ahead, save_model
from fraudlab.pipeline.ladder import Ladder
from fraudlab.pipeline.policy import Policy
from fraudlab.pipeline.scoring import on_cluster, trusted, with_history
from fraudlab.pipeline.settings import Choice, Settings, kind_of
from fraudlab.pipeline.split import split_by_time
from fraudlab.pipeline.storage import check_model_path
from fraudlab.pipeline.training import fit_to_train_on
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import LiveScorer

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData, TemporalData

Trained = Model | Path | str


def train(
    data: Any,
    mapping: AnyMapping = None,
    model: Choice = "auto",
    out: Path | str | None = None,
    **settings: Any,
) -> Model:
    """As `fraudlab train`. `model` may also be a PyG module, and `settings` are those of
    `pipeline.Settings`. With `out`, the model is saved in that folder.
    """
    chosen = Settings(model=model, **settings)
    if out:
        check_model_path(Path(out))
    trained = pipeline.train(read_table(data, mapping), chosen)
    if out:
        save_model(trained, out)
    return trained


def score(
    model: Trained,
    data: Any,
    mapping: AnyMapping = None,
    force: bool = False,
    scheduler: str | None = None,
    **policy: Any,
) -> Any:
    """As `fraudlab score`, a row for each of `data`'s. A pandas frame gives one with its index.

    `policy` may give `capacity`, `review_cost` and `miss_cost`.
    """
    model, chosen = on_cluster(_opened(model), scheduler), Policy(**policy) if policy else None
    scores = pipeline.score(model, _to_score(model, data, mapping), force, chosen)
    return scores.to_pandas().set_axis(data.index) if isinstance(data, pandas.DataFrame) else scores


def assess_table(
    data: Any, mapping: AnyMapping = None, out: Path | str | None = None, **settings: Any
) -> assess.Assessment:
    """As `fraudlab assess`, with those of `assess.Settings`. With `out`, it writes the report."""
    chosen = assess.Settings(**settings)
    if out:
        check_report_folder(Path(out))
    assessment = assess.assess(data, mapping, chosen)
    if out:
        assess.save_report(assessment, out)
    return assessment


def compare_models(
    data: Any,
    mapping: AnyMapping = None,
    models: Sequence[Choice] | Mapping[str, Choice] = ("temporal",),
    periods: tuple[Moment, Moment] | None = None,
    **settings: Any,
) -> pl.DataFrame:
    """The ladder on one split in time: each model's test average precision, beside `history`.

    `periods` say when validation and the test begin, by default as in `assess`'s last fold. A
    network is blended with XGBoost, as in `train`, and also stands alone. Gains have 95% intervals.
    """
    models = [models] if isinstance(models, str) else models
    named = dict(models) if isinstance(models, Mapping) else {kind_of(m): m for m in models}
    kinds = {kind_of(each) for each in named.values()}
    if len(named) < len(models) or "auto" in kinds:
        raise FraudlabError("Name each model once, and not as auto. For variants, give a dict.")
    table = without_young_labels(fit_to_train_on(read_table(data, mapping)).table)
    widest = next((kind for kind in ("embeddings", "aggregates") if kind in kinds), "history")
    chosen = Settings(model=widest, **settings)
    if periods:
        split = split_by_time(table, -np.inf, *periods, seed=chosen.seed)
    elif folds := plan_folds(table, plan_schedule(table).first_snapshot, chosen.seed):
        split = folds[-1]
    else:
        raise FraudlabError(
            "The table has too little fraud to train, validate and test on, with a label delay "
            "between each: export a longer period."
        )
    ladder = Ladder.of(table, split, chosen)
    scores = {}
    for name, model in ({"history": "history"} | named).items():
        scores[name] = (fitted := ladder.fit(model)).test
        if fitted.network:
            scores[f"{name} alone"] = fitted.network_alone
    levels, gains = ladder.compare(scores), ladder.compare(scores, against="history")
    rows = [(name, levels[name].value, *vars(gains[name]).values()) for name in scores]
    return pl.DataFrame(
        rows, ["model", "average_precision", "gain", "gain_low", "gain_high"], orient="row"
    )


def check_no_look_ahead(model: Trained, data: Any = None, mapping: AnyMapping = None) -> float:
    """Raises unless scores owe nothing to later rows or labels. Returns their largest change."""
    model = _opened(model)
    table = model.history
    if data is not None:
        table = with_history(model, _to_score(model, data, mapping), force=True).table
    return look_ahead.check_no_look_ahead(model, trusted(model, table))


def explain_payment(
    model: Trained,
    data: Any = None,
    mapping: AnyMapping = None,
    *,
    id: str | int | None = None,
    row: int | None = None,
    out: Path | str | None = None,
    force: bool = False,
) -> explain.CaseFile:
    """The case file of one payment of `data` or of the model's history, saved as HTML in `out`."""
    model = _opened(model)
    table = None if data is None else _to_score(model, data, mapping)
    case = explain.case_file(explain.index_cases(model, table, force), row, id=id)
    if out:
        explain.save_case(case, out)
    return case


def live_scorer(model: Trained, database: Path | str, **options: Any) -> LiveScorer:
    """Scores one payment at a time, and keeps each in `database`. Use it in a `with` block."""
    return LiveScorer(CorePipeline(_opened(model)), database, **options)


def to_hetero_data(data: Any, mapping: AnyMapping = None) -> HeteroData:
    """Payments and their entities as nodes. A payment has features, a label and a time."""
    from fraudlab.features.pyg_data import hetero_data  # PyG takes seconds to import

    return hetero_data(read_table(data, mapping))


def to_temporal_data(
    data: Any, mapping: AnyMapping = None, source: str | None = None, target: str | None = None
) -> TemporalData:
    """Payments as events between two entities, by default the mapping's first two."""
    from fraudlab.features.pyg_data import temporal_data

    return temporal_data(read_table(data, mapping), source, target)


def _opened(model: Trained) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def _to_score(model: Model, data: Any, mapping: AnyMapping) -> Table:
    return read_table(
        data, mapping if isinstance(data, Table) else mapping or model.history.mapping
    )
