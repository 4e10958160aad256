"""train and score."""

import logging
import time
from argparse import Namespace
from contextlib import nullcontext
from typing import TYPE_CHECKING

from fraudlab.errors import FraudlabError
from fraudlab.files import check_table_path, check_writable, write_table

if TYPE_CHECKING:
    import polars as pl

    from fraudlab.pipeline.model import Validation

log = logging.getLogger(__name__)


def train(options: Namespace) -> None:
    """Fit features, graph, R-GCN and XGBoost to a table, and save a model folder."""
    started = time.perf_counter()
    from fraudlab.datasets import read_table

    # A mistake in the mapping is reported before the seconds that torch and XGBoost take to load.
    table = read_table(options.table, options.columns)
    from fraudlab import pipeline
    from fraudlab.hardware import describe_hardware
    from fraudlab.models.links import LinkSettings
    from fraudlab.pipeline.storage import check_model_path

    check_model_path(options.out)
    hardware = describe_hardware(options.device)
    pipeline.training.check_labels(table)
    log.info("Read %s rows. %s", f"{len(table):,}", hardware)
    settings = pipeline.Settings(
        initial_share=options.initial_share,
        legitimate_share=options.legitimate_share,
        links=LinkSettings(batch_size=options.batch_size, graph_memory=options.graph_memory),
        seed=options.seed,
        device=options.device,
        scheduler=options.scheduler,
    )
    model = pipeline.train(table, settings)
    pipeline.save_model(model, options.out)
    if repeats := len(table) - len(model.history):
        print(f"{repeats:,} rows repeat an earlier id, and were counted once.")
    print(_describe(model.validation))
    print(f"Saved the model to {options.out} after {time.perf_counter() - started:.0f} s.")


def score(options: Namespace) -> None:
    """Score every row of a table with a saved model."""
    check_table_path(options.out)
    out = options.out.resolve()
    if out == options.table.resolve() or options.model.resolve() in out.parents:
        raise FraudlabError(f"{options.out} is the table or in the model: give --out another path.")
    from filelock import FileLock

    from fraudlab import pipeline
    from fraudlab.datasets import read_table
    from fraudlab.pipeline.scoring import score_and_update
    from fraudlab.pipeline.storage import LOCK, save_history

    check_writable(out.parent, "the scores")
    # Two updates at once would each save a history that lacks the other's rows.
    updating = options.update and options.model.is_dir()
    with FileLock(options.model / LOCK) if updating else nullcontext():
        model = pipeline.load_model(options.model, options.device)
        table = read_table(options.table, options.columns or model.history.mapping)
        if options.update:
            scores, grown = score_and_update(model, table)
        else:
            scores, grown = pipeline.score(model, table), None
        write_table(_for_file(scores, table.mapping.id, out.suffix.lower() == ".csv"), out)
        if grown:
            save_history(grown, options.model)
            print(f"Added {len(grown.history) - len(model.history):,} rows to the model's history.")
    if seen := scores["in_training_period"].sum():
        print(f"{seen:,} rows are from the training period: their scores flatter the model.")
    if table.rows["label"].is_null().all():
        print(f"The table has no labels in '{table.mapping.label}', so only saved ones were used.")
    print(f"Wrote {scores.height:,} scores to {options.out}.")


def _describe(validation: Validation | None) -> str:
    if validation is None:
        return (
            "Average precision is undefined here: the latest rows, or those before them, hold "
            "too little fraud to validate on."
        )
    return (
        f"Average precision on the latest rows ({validation.frauds:,} frauds; 95% intervals):\n"
        f"  without the graph  {validation.without_graph}\n"
        f"  with the graph     {validation.with_graph}\n"
        f"  gain               {validation.gain:+.3f}\n"
        "The intervals leave out the luck of fitting: repeat with another --seed before you "
        "believe a small gain."
    )


def _for_file(scores: pl.DataFrame, id_column: str | None, as_csv: bool) -> pl.DataFrame:
    """The id under the user's own name, and safe from being run by a spreadsheet."""
    import polars as pl

    if id_column is None:
        return scores
    ids = pl.col("id")
    if as_csv:
        formula = ids.str.contains(r"^[=+\-@]") & ~ids.str.contains(r"^[-+]?\d+$")
        ids = pl.when(formula).then("'" + ids).otherwise(ids)
    name = "id" if id_column in scores.columns else id_column
    return scores.select(ids.alias(name), pl.exclude("id"))
