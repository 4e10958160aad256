"""Recording labels that arrive as a list of ids, such as a day's chargebacks."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from fraudlab.audit.labels import labelled_share
from fraudlab.datasets import Table, values
from fraudlab.datasets.id_lists import IdList, read_id_list
from fraudlab.datasets.labels import (
    DATING,
    LABEL_COLUMNS,
    relabelled,
    with_dating,
)
from fraudlab.errors import FraudlabError
from fraudlab.evaluation.reviews import review_days
from fraudlab.pipeline.label_columns import how_read, label_cells, label_times
from fraudlab.pipeline.model import Model
from fraudlab.pipeline.scoring import check_updatable
from fraudlab.wording import count

COMPLETE = 0.99  # a table with this share of labels writes 0 wherever no fraud was reported


@dataclass(frozen=True)
class Reading:
    """How to take a list. A column that is not named is looked for, unless its name is "none"."""

    id_column: str | None = None
    label_column: str | None = None
    time_column: str | None = None
    skip_unknown: bool = False
    withdraw_frauds: bool = False
    only_listed: bool = False


@dataclass(frozen=True)
class Recorded:
    """`changes` has the `stored` and `sent` label of each listed payment, as in `Merged`."""

    model: Model
    changes: pl.DataFrame
    notes: list[str]


def record_labels(model: Model, data: Any, how: Reading | None = None) -> Recorded:
    """The model with the labels of a file or frame in its history. See docs/your-week.md."""
    check_updatable(model)
    history, how = model.history, how or Reading()
    names = [history.mapping.id or "id", "id"]
    listed = read_id_list(data, history.rows["id"], names, how.id_column)
    matched = history.rows.select("id", paid=history.clock).with_row_index()
    sent = listed.ids.to_frame("id").join(matched, "id", "left", maintain_order="left")
    notes = _unknown_ids(listed, sent, history, how.skip_unknown)
    try:
        labels = label_cells(listed, history, how.label_column)
        times = label_times(listed, sent["paid"], history, how.time_column)
        label = (
            pl.lit(1, pl.Int8)
            if labels is None
            else values.parse_labels(labels, history.mapping.unlabelled)
        )
    except values.BadCell as error:
        raise listed.refusal(error) from None
    sent = sent.with_columns(sent=label, at=pl.lit(None, pl.Float64) if times is None else times)
    notes += how_read(listed, labels, times, history)

    rows, stored = with_dating(history.rows), history.rows["label"]
    passes = labelled_share(history.before(model.trained_until)) >= COMPLETE
    if passes and sent["sent"].eq_missing(1).all() and not how.only_listed:
        recent = history.clock > model.trained_until - history.mapping.delay
        others = recent & rows["label"].is_null() & ~rows["id"].is_in(listed.ids.implode())
        if unreported := int(others.sum()):
            notes.append(
                f"{count(unreported, 'other payment')} had no label, and now read as legitimate "
                "once the label delay has passed, as in the training table. If the list is not "
                "all the fraud reported so far, undo this and add --only-listed."
            )
        rows = rows.with_columns(
            label=pl.when(recent).then(pl.col("label").fill_null(0)).otherwise("label")
        )
    sent = _one_for_each(sent.drop_nulls(["index", "sent"]), listed.source)
    changes = sent.select("sent", stored=stored.gather(sent["index"]))
    rows = _relabelled(rows, sent, how.withdraw_frauds, passes)
    if not any(rows[name].count() or name in history.rows for name in DATING):
        rows = rows.drop(list(DATING))
    return Recorded(replace(model, history=history.with_rows(rows)), changes, notes)


def thinly_labelled(table: Table, start: int) -> pl.Series:
    """For each row from `start` on: does its day have under half the earlier rows' share of labels?

    The few that it has are then likely to be its frauds, or a model's alerts.
    """
    at = pl.int_range(start, len(table), eager=True)
    rows = pl.DataFrame(
        {"known": table.rows["label"][start:].is_not_null(), "day": review_days(table, at)}
    )
    usual = labelled_share(table.part(0, start))
    return rows.select(pl.col("known").mean().over("day") < usual / 2).to_series()


def _unknown_ids(listed: IdList, sent: pl.DataFrame, history: Table, skip: bool) -> list[str]:
    if (unknown := sent["index"].is_null().arg_true()).is_empty():
        return []
    cause = (
        f"{len(unknown):,} of the {count(len(sent), 'id')} in {listed.source} name no payment in "
        f"the model's history, such as {sent['id'][unknown[0]][:60]!r} in row "
        f"{listed.lines[unknown[0]]}"
    )
    if skip and len(unknown) < len(sent):
        return [f"{cause}. They are left out."]
    raise FraudlabError(
        f"{cause}, where ids look like {history.rows['id'][-1][:60]!r}: add their payments with "
        "`fraudlab score --update` first"
        + (", or add --skip-unknown." if len(unknown) < len(sent) else ".")
    )


def _one_for_each(sent: pl.DataFrame, source: str) -> pl.DataFrame:
    """A payment that is listed twice takes its last word, as of when that was first said."""
    latest = sent.filter(pl.col("at").eq_missing(pl.col("at").max().over("index")))
    for id in latest.filter(pl.col("sent").n_unique().over("index") > 1)["id"].head(1):
        raise FraudlabError(
            f"{source} lists {id[:60]!r} as both fraud and legitimate: delete one of its rows."
        )
    agreed = sent.join(latest, ["index", "sent"], "semi")
    return agreed.group_by("index", "sent").agg(pl.col("at").min())


def _relabelled(
    rows: pl.DataFrame, sent: pl.DataFrame, withdraw: bool, passes: bool
) -> pl.DataFrame:
    stored = rows.select(LABEL_COLUMNS)[sent["index"]].hstack(sent)
    if not withdraw:
        stored = stored.filter(~(pl.col("label").eq_missing(1) & (pl.col("sent") == 0)))
    new = [relabelled(row, row["sent"], row["at"], passes) for row in stored.iter_rows(named=True)]
    changed = pl.DataFrame(new, rows.select(LABEL_COLUMNS).schema)
    return rows.with_columns(
        rows[name].clone().scatter(stored["index"], changed[name]) for name in LABEL_COLUMNS
    )
