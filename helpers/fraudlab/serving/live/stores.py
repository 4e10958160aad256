"""A model's history and its live database, each of which may hold news that the other lacks."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from fraudlab.datasets.labels import LABEL_COLUMNS, with_dating
from fraudlab.datasets.table import in_time_order
from fraudlab.errors import FraudlabError
from fraudlab.pipeline import Model
from fraudlab.pipeline.repeats import merge
from fraudlab.serving.live.core import CorePipeline, event_schema
from fraudlab.serving.live.journal import Journal


def database_of(folder: Path) -> Path:
    """Beside the model's folder, which retraining may replace."""
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}.db")


def with_live(model: Model, database: Path) -> Model:
    """The model with the database's payments and labels in its history. A scorer may be running."""
    history, events = model.history, _events(model, database)
    if events.is_empty():
        return model
    rows = events.with_columns(source_row=pl.int_range(pl.len(), dtype=pl.UInt32))
    rows = in_time_order(rows.select(with_dating(history.rows).columns))
    live = model.repairs.without_placeholders(history.with_rows(rows))
    return replace(model, history=merge(history, live).table)


def missed_by(engine: CorePipeline, database: Path) -> pl.DataFrame | None:
    """What `score --update` and `label` have brought to the history since the database saw it."""
    if not database.is_file() or engine.mapping.id is None:
        return None
    news = ["id", *LABEL_COLUMNS]
    seen = _events(engine.model, database).select(news)
    return with_dating(engine.history()).join(seen, news, "anti", nulls_equal=True)


def _events(model: Model, database: Path) -> pl.DataFrame:
    if not database.is_file():
        raise FraudlabError(f"There is no database {database}.")
    journal = Journal(database, event_schema(model))
    with journal.snapshot() as snapshot:
        return journal.read(snapshot)
