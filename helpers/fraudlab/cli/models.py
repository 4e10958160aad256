"""train, score and undo."""

import logging
import time
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fraudlab.cli import options
from fraudlab.cli.moving import has_moved, move_to_worker
from fraudlab.errors import FraudlabError
from fraudlab.files import (
    check_replaceable,
    check_table_path,
    check_writable,
    for_spreadsheets,
    write_table,
)
from fraudlab.wording import count, moment

if TYPE_CHECKING:
    import polars as pl

    from fraudlab.datasets.table import AnyMapping, Table
    from fraudlab.pipeline import Model
    from fraudlab.pipeline.retraining import Retrained

log = logging.getLogger(__name__)
SCORE_COLUMNS = ["score", "in_training_period"]


def _share(text: str) -> float:
    if not 0 < float(text) <= 1:  # click's FloatRange lets "nan" through
        raise click.BadParameter("must be above 0 and at most 1")
    return float(text)


@click.command
@click.argument("path", type=Path, metavar="TABLE|MODEL")
@options.columns()
@click.option("--out", type=Path, required=True, metavar="MODEL")
@click.option(
    "--model",
    type=click.Choice(["auto", "history", "aggregates", "embeddings", "temporal", "gat", "gtan"]),
    help="auto keeps a graph model only for a clear gain on validation, and never gat or gtan "
    "(default: auto, or an old model's kind)",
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
@options.scheduler
@options.database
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
    database: Path | None,
    **chosen: Any,
) -> None:
    """Audit a table, and save the model that does best on its latest rows. Or retrain a model."""
    started, old = time.perf_counter(), None
    if layer and chosen["model"] != "gat":
        raise FraudlabError("--layer is a setting of the GAT: add --model gat.")
    retraining = (path / "trees.ubj").is_file()
    if chosen["model"] == "history" and not retraining:
        move_to_worker(chosen["scheduler"], path, out)
    if retraining:
        if columns:
            raise FraudlabError("A model is retrained under its own mapping: leave out --columns.")
        options.check_outside(out, path)
        old, _ = opened_model(path, chosen["device"], database)
        table = old.history
    elif database:
        raise FraudlabError(f"--database goes with retraining, but {path} is no model folder.")
    else:
        # A mistake in the mapping is reported before the seconds that torch takes to load.
        table = _read(path, columns, chosen["scheduler"])
    from fraudlab import pipeline
    from fraudlab.hardware import describe_hardware
    from fraudlab.models.links import LinkSettings
    from fraudlab.pipeline.retraining import design_of, retrain
    from fraudlab.pipeline.storage import check_model_path

    check_model_path(out)
    links = LinkSettings(batch_size=batch_size, graph_memory=graph_memory)
    hardware = describe_hardware(chosen["device"])
    asked = chosen["model"] or (old.featurizer.kind if old else "auto")
    chosen["model"] = chosen["model"] or (design_of(old) if old else "auto")
    if layer:
        from fraudlab.models.gat import GAT

        chosen["model"] = partial(GAT, layer=layer)
    settings = pipeline.Settings(links=links, **chosen)
    retrained = retrain(old, settings) if old else None
    model = retrained.new if retrained else pipeline.train(table, settings)
    pipeline.save_model(model, out)
    print(_describe(model, asked))
    if notice := table.mapping.review_notice:
        print(notice)
    print(f"Saved the model to {out} after {time.perf_counter() - started:.0f} s. {hardware}")
    if retrained:
        print(_comparison(retrained, path, out))


@click.command
@click.argument("folder", type=Path, metavar="MODEL")
@click.argument("path", type=Path, metavar="TABLE")
@options.table_out
@options.other_columns
@click.option("--update", is_flag=True, help="add the rows to the model's history")
@options.withdraw_frauds
@options.policy
@options.force
@options.scheduler
@options.device
def score(
    folder: Path,
    path: Path,
    out: Path,
    columns: Path | None,
    update: bool,
    withdraw_frauds: bool,
    force: bool,
    scheduler: str | None,
    device: str,
    **costs: Any,
) -> None:
    """Score every row of a table with a saved model."""
    check_table_path(out)
    target = out.resolve()
    if target == path.resolve() or folder.resolve() in target.parents:
        raise FraudlabError(f"{out} is the table or in the model: give --out another path.")
    check_replaceable(out, "a table of scores", _is_scores)
    move_to_worker(scheduler, path, out)
    from fraudlab import pipeline
    from fraudlab.datasets.labels import LABEL_COLUMNS, with_dating
    from fraudlab.pipeline.scoring import check_updatable, on_cluster, score_merged, with_history
    from fraudlab.pipeline.storage import locked, save_history

    check_writable(target.parent, "the scores")
    with locked(folder) if update else nullcontext():
        model = on_cluster(pipeline.load_model(folder, device), scheduler)
        if update:
            check_updatable(model)
        table = _read(path, columns or model.history.mapping, scheduler)
        merged = with_history(model, table, force, withdraw_frauds)
        scores = score_merged(model, merged, options.policy_of(costs))
        write_table(for_spreadsheets(_under_own_id(scores, table.mapping.id), target), target)
        if update:
            # An update that changes nothing must not use up the chance to undo the last one.
            after, before = (
                with_dating(each.rows).select(LABEL_COLUMNS)
                for each in (merged.table, model.history)
            )
            if not after.equals(before):
                save_history(merged.table, folder)
            late = (merged.new.clock < model.history.clock[-1]).sum()
            among = f", {late:,} of them dated before its last payment" if late else ""
            print(f"Added {len(merged.new):,} rows to the model's history{among}.")
    for line in label_changes(merged.labels, update, withdraw_frauds):
        print(line)
    if seen := scores["in_training_period"].sum():
        print(f"{seen:,} rows are from the training period: their scores flatter the model.")
    if table.rows["label"].is_null().all():
        print(f"The table has no labels in '{table.mapping.label}', so only saved ones were used.")
    if notice := model.history.mapping.review_notice:
        print(notice)
    if "decision" in scores:
        losses = scores.filter(decision="review")["expected_loss"]
        print(f"For review: {count(len(losses), 'row')}, expected to lose {losses.sum():,.0f}.")
    print(f"Wrote {scores.height:,} scores to {out}.")


@click.command
@click.argument("model", type=Path)
def undo(model: Path) -> None:
    """Take back a model's last `score --update` or `label`."""
    from fraudlab.pipeline import undo_update

    undo_update(model)
    print(f"The history in {model} is as it was before the last update.")


def opened_model(folder: Path, device: str, database: Path | None) -> tuple[Model, bool]:
    """With the payments and labels that it has been sent live, and whether there is a database."""
    from fraudlab.pipeline import load_model
    from fraudlab.serving.live.stores import database_of, with_live

    model = load_model(folder, device)
    if not database and not database_of(folder).is_file():
        return model, False
    log.info("Reading the live payments in %s", database := database or database_of(folder))
    return with_live(model, database), True


def _read(path: Path, mapping: AnyMapping, scheduler: str | None) -> Table:
    if scheduler and has_moved():
        from fraudlab.pipeline.cluster import read_on_cluster

        return read_on_cluster(scheduler, path, mapping)
    from fraudlab.datasets import read_table

    return read_table(path, mapping)


def _comparison(retrained: Retrained, old: Path, new: Path) -> str:
    from fraudlab.pipeline.retraining import FRAUDS_TO_PROMOTE

    timestamps = retrained.new.history.mapping.has_timestamps
    first, last = (moment(each, timestamps) for each in (retrained.first, retrained.last))
    if retrained.keep_new:
        advice = f"Keep the new model, {new}: the whole interval of its gain is above zero."
    elif retrained.frauds < FRAUDS_TO_PROMOTE:
        advice = f"Keep the old model, {old}: it takes {FRAUDS_TO_PROMOTE} frauds to tell."
    else:
        why = "is worse" if retrained.gain.high < 0 else "is not clearly better"
        advice = f"Keep the old model, {old}: the new one {why}."
    lines = [
        f"Average precision from {first} to {last}, which neither model has fitted "
        f"({retrained.payments:,} payments, {retrained.frauds:,} frauds; 95% intervals):",
        *(f"  {name:<6}{each}" for name, each in retrained.average_precision.items()),
        f"  gain  {retrained.gain:+.3f}",
    ]
    return "\n".join([*lines, advice])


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


def label_changes(labels: pl.DataFrame, update: bool, withdraw: bool) -> Iterator[str]:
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
    names = [name for name in rows.columns if name not in ("expected_loss", "decision")]
    return SCORE_COLUMNS in (names, names[1:])


def _under_own_id(scores: pl.DataFrame, id_column: str | None) -> pl.DataFrame:
    return scores.rename({"id": id_column}) if id_column and id_column not in scores else scores
