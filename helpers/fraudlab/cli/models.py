"""train, score and undo."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fraudlab.cli import options
from fraudlab.errors import FraudlabError
from fraudlab.files import check_replaceable, check_table_path, check_writable, write_table

if TYPE_CHECKING:
    import polars as pl

    from fraudlab.pipeline import Model

SCORE_COLUMNS = ["score", "in_training_period"]


def _share(text: str) -> float:
    if not 0 < float(text) <= 1:  # click's FloatRange lets "nan" through
        raise click.BadParameter("must be above 0 and at most 1")
    return float(text)


@click.command
@click.argument("path", type=Path, metavar="TABLE")
@options.columns()
@click.option("--out", type=Path, required=True, metavar="MODEL")
@click.option(
    "--model",
    type=click.Choice(["auto", "history", "aggregates", "embeddings", "temporal", "gat", "gtan"]),
    default="auto",
    help="auto keeps a graph model only for a clear gain on validation, and never gat or gtan",
)
@click.option("--layer", type=click.Choice(["gat", "hgt"]), help="of --model gat (default: gat)")
@click.option(
    "--legitimate-share",
    type=_share,
    metavar="SHARE",
    help="of legitimate rows, for XGBoost to fit (default: by the table's size)",
)
@click.option("--batch-size", type=options.COUNT, default=8192, metavar="N")
@click.option(
    "--graph-memory",
    type=click.Choice(["device", "pinned", "host"]),
    default="device",
    help="where the graph stays while a GPU trains",
)
@click.option("--scheduler", metavar="ADDRESS", help="fit XGBoost on this Dask cluster")
@options.initial_share
@options.seed
@options.device
def train(
    path: Path,
    columns: Path | None,
    out: Path,
    batch_size: int,
    graph_memory: str,
    layer: str | None,
    **chosen: Any,
) -> None:
    """Audit a table, fit the model that does best on its latest rows, and save it."""
    started, asked = time.perf_counter(), chosen["model"]
    if layer and asked != "gat":
        raise FraudlabError("--layer is a setting of the GAT: add --model gat.")
    from fraudlab.datasets import read_table

    # A mistake in the mapping is reported before the seconds that torch and XGBoost take to load.
    table = read_table(path, columns)
    from fraudlab import pipeline
    from fraudlab.hardware import describe_hardware
    from fraudlab.models.links import LinkSettings
    from fraudlab.pipeline.storage import check_model_path

    check_model_path(out)
    links = LinkSettings(batch_size=batch_size, graph_memory=graph_memory)
    hardware = describe_hardware(chosen["device"])
    if layer:
        from fraudlab.models.gat import GAT

        chosen["model"] = partial(GAT, layer=layer)
    model = pipeline.train(table, pipeline.Settings(links=links, **chosen))
    pipeline.save_model(model, out)
    print(_describe(model, asked))
    if notice := table.mapping.review_notice:
        print(notice)
    print(f"Saved the model to {out} after {time.perf_counter() - started:.0f} s. {hardware}")


@click.command
@click.argument("folder", type=Path, metavar="MODEL")
@click.argument("path", type=Path, metavar="TABLE")
@options.table_out
@options.columns("a mapping, if this file is spelt differently from the training table")
@click.option("--update", is_flag=True, help="add the rows to the model's history")
@click.option(
    "--withdraw-frauds", is_flag=True, help="let a 0 in the table replace a fraud in the history"
)
@options.force
@options.device
def score(
    folder: Path,
    path: Path,
    out: Path,
    columns: Path | None,
    update: bool,
    withdraw_frauds: bool,
    force: bool,
    device: str,
) -> None:
    """Score every row of a table with a saved model."""
    check_table_path(out)
    target = out.resolve()
    if target == path.resolve() or folder.resolve() in target.parents:
        raise FraudlabError(f"{out} is the table or in the model: give --out another path.")
    check_replaceable(out, "a table of scores", _is_scores)
    from fraudlab import pipeline
    from fraudlab.datasets import read_table
    from fraudlab.pipeline.scoring import check_updatable, score_merged, with_history
    from fraudlab.pipeline.storage import locked, save_history

    check_writable(target.parent, "the scores")
    with locked(folder) if update else nullcontext():
        model = pipeline.load_model(folder, device)
        if update:
            check_updatable(model)
        table = read_table(path, columns or model.history.mapping)
        merged = with_history(model, table, force, withdraw_frauds)
        scores = score_merged(model, merged)
        write_table(_for_file(scores, table.mapping.id, target.suffix.lower() == ".csv"), target)
        if update:
            # An update that changes nothing must not use up the chance to undo the last one.
            if len(merged.new) or not merged.table.rows["label"].equals(
                model.history.rows["label"]
            ):
                save_history(merged.table, folder)
            late = (merged.new.clock < model.history.clock[-1]).sum()
            among = f", {late:,} of them dated before its last payment" if late else ""
            print(f"Added {len(merged.new):,} rows to the model's history{among}.")
    for line in _label_changes(merged.labels, update, withdraw_frauds):
        print(line)
    if seen := scores["in_training_period"].sum():
        print(f"{seen:,} rows are from the training period: their scores flatter the model.")
    if table.rows["label"].is_null().all():
        print(f"The table has no labels in '{table.mapping.label}', so only saved ones were used.")
    if notice := model.history.mapping.review_notice:
        print(notice)
    print(f"Wrote {scores.height:,} scores to {out}.")


@click.command
@click.argument("model", type=Path)
def undo(model: Path) -> None:
    """Take back a model's last `score --update`."""
    from fraudlab.pipeline import undo_update

    undo_update(model)
    print(f"The history in {model} is as it was before the last update.")


def _describe(model: Model, asked: str) -> str:
    kind, validation = model.featurizer.kind, model.validation
    if validation is None:
        return (
            "Average precision is undefined here: the latest rows, or those before them, hold "
            f"too little fraud to validate on.\nKept {kind}, "
            + ("the simplest model." if asked == "auto" else "as asked.")
        )
    lines = [f"Average precision on the latest rows ({validation.frauds:,} frauds; 95% intervals):"]
    for name, each in validation.candidates.items():
        lines.append(f"  {name:<12}{each.average_precision}")
        if each.gain:
            lines[-1] += (
                f"  {each.gain.value:+.3f} over {each.against}, standard error "
                f"{each.gain.standard_error:.3f}"
            )
    if asked != "auto":
        why = "as asked"
    elif len(validation.candidates) == 1:
        why = "as there is too little fraud to choose by"
    elif kind == "history":
        why = "as no graph model gains more than one standard error over it"
    else:
        why = f"as it gains more than one standard error over {validation.candidates[kind].against}"
    if model.network:
        why += f". The network has {model.network.share:.0%} of the blend, and XGBoost the rest"
    calibration = (
        f"Its scores on those rows add up to {validation.expected_frauds:,.0f} frauds, against "
        f"{validation.frauds:,} in fact."
    )
    return "\n".join([*lines, f"Kept {kind}, {why}.", calibration])


def _label_changes(labels: pl.DataFrame, update: bool, withdraw: bool) -> Iterator[str]:
    stored, sent = labels["stored"], labels["sent"]
    frauds = ((sent == 1) & stored.ne_missing(1)).sum()
    legitimate = ((sent == 0) & stored.is_null()).sum()
    disputed = ((sent == 0) & (stored == 1)).sum()
    if frauds or legitimate or (disputed and withdraw):
        yield (
            f"Changed labels{'' if update else ', for these scores only'}: {frauds:,} to fraud, "
            f"{legitimate:,} from unknown to legitimate, {disputed * withdraw:,} frauds withdrawn."
        )
    if disputed and not withdraw:
        yield (
            f"{disputed:,} known frauds read 0 in the table, and stay fraud. If they were found to "
            "be legitimate, add --withdraw-frauds."
        )


def _is_scores(rows: pl.DataFrame) -> bool:
    return SCORE_COLUMNS in (rows.columns, rows.columns[1:])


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
