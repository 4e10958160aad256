"""What monitor.json holds: drift, precision by period, and what each review policy saves."""

from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from fraudlab.audit.labels import mature_rows
from fraudlab.datasets import Table
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision, bootstrap, reviewed
from fraudlab.evaluation.reviews import PAYMENTS_FOR_A_DAY, REVIEW_COST, review_days, usual_capacity
from fraudlab.files import as_json
from fraudlab.monitoring.drift import UPPER_TAIL, drift, monitored_inputs
from fraudlab.pipeline import Model
from fraudlab.pipeline.labelling import thinly_labelled
from fraudlab.pipeline.policy import Policy
from fraudlab.pipeline.scoring import scores_in, trusted
from fraudlab.pipeline.training_set import FEWEST_FRAUDS
from fraudlab.wording import moment

FORMAT_VERSION = 1
MOST_PERIODS, LENGTHS = 21, (1, 7, 28, 91, 364)  # in days
MOST_COMPARED = 200_000  # rows on each side of a test for drift
ASSUMED_LOSS = 100  # where the mapping has no amount, and no cost is given


def monitor(model: Model, policy: Policy | None = None) -> dict[str, Any]:
    """The figures for the payments that the model's history has gained since training."""
    table, given = trusted(model, model.history), policy or Policy()
    mapping, start = table.mapping, table.clock.search_sorted(model.trained_until, "right")
    if start == len(table):
        raise FraudlabError(
            "The model's history has no payment since its training: add some with `fraudlab score "
            "--update`, or name a table."
        )
    week = 7 * model.featurizer.schedule.day
    first = max(table.rows_before(model.trained_until - 4 * week), start - MOST_COMPARED)
    at = pl.int_range(first, len(table), dtype=pl.UInt32, eager=True)
    scores = pl.Series(scores_in(model, table, at))
    # The latest week, or an accident would be diluted by all the calm ones before it.
    latest = max(start, table.rows_before(table.clock[-1] - week), len(table) - MOST_COMPARED)
    of_scores = drift("score", scores[: start - first], scores[latest - first :], UPPER_TAIL)
    of_inputs = [
        drift(name, cells[first:start], cells[latest:]) for name, cells in monitored_inputs(table)
    ]

    rows = _scored_rows(table, at[start - first :], scores[start - first :])
    policy = Policy(
        given.capacity or usual_capacity(table, rows["day"].to_numpy()),
        REVIEW_COST if given.review_cost is None else given.review_cost,
        given.miss_cost or (0 if mapping.amount else ASSUMED_LOSS),
    )
    rows = rows.with_columns(loss=policy.losses(table, at[start - first :]))
    per = "a day" if mapping.has_timestamps else f"per {PAYMENTS_FOR_A_DAY:,} payments"
    choices = _choices(rows, policy, per, limited=given.capacity is not None)
    in_use = given if given.decides else Policy(policy.capacity)
    in_use = replace(in_use, miss_cost=policy.miss_cost)
    rows = rows.with_columns(alert=_reviews(rows, in_use))

    def period(begin: int, end: int) -> dict[str, Any]:
        ends = (moment(table.clock[row], mapping.has_timestamps) for row in (begin, end - 1))
        return dict(zip(("from", "to"), ends, strict=True)) | {"payments": end - begin}

    figures = {
        "format_version": FORMAT_VERSION,
        "fraudlab": version("fraudlab"),
        "model": model.featurizer.kind,
        "label_delay": mapping.delay_in_words,
        "notice": mapping.review_notice,
        "per": per,
        "since_training": period(start, len(table)),
        "drift": {
            "then": period(first, start),
            "now": period(latest, len(table)),
            "score": asdict(of_scores),
            "inputs": [asdict(each) for each in sorted(of_inputs, key=lambda each: -each.index)],
        },
        "alerts": asdict(in_use),
        "periods": [
            period(each["row"][0], each["row"][-1] + 1) | _precision(each)
            for each in _periods(rows)
        ],
        "costs": asdict(policy),
        "assumed": [name for name, value in vars(policy).items() if value != getattr(given, name)],
        "savings": _savings(rows, choices, policy),
    }
    return as_json(figures)


def _scored_rows(table: Table, at: pl.Series, scores: pl.Series) -> pl.DataFrame:
    """A row is `judged` if its label can be trusted as much as those around it."""
    rows = table.rows[at].select("label", payer=table.entities[0])
    mature = at < mature_rows(table)
    judged = mature & rows["label"].is_not_null() & ~thinly_labelled(table, at[0])
    return rows.with_columns(
        row=at, score=scores, day=review_days(table, at), mature=mature, judged=judged
    )


def _periods(rows: pl.DataFrame) -> list[pl.DataFrame]:
    days = rows["day"] - rows["day"][0]
    length = next((each for each in LENGTHS if days[-1] < MOST_PERIODS * each), LENGTHS[-1])
    return rows.with_columns(period=days // length).partition_by("period", maintain_order=True)


def _precision(rows: pl.DataFrame) -> dict[str, Any]:
    """An alert with no label counts as a false one, so precision can only rise as labels come."""
    fraud, alerts, judged = rows["label"].eq_missing(1), rows["alert"].sum(), rows.filter("judged")
    caught, waiting = (fraud & rows["alert"]).sum(), not rows["mature"].all()
    return {
        "labels": "maturing" if waiting else "mature" if len(judged) else "missing",
        "expected_frauds": rows["score"].sum(),
        "frauds": fraud.sum(),
        "alerts": alerts,
        "caught": caught,
        "precision": int(caught) / int(alerts) if alerts else None,
        "expected_precision": rows["score"].filter(rows["alert"]).mean(),
        "average_precision": None
        if waiting or judged.is_empty()
        else average_precision(judged["label"], judged["score"]),
    }


def _reviews(rows: pl.DataFrame, policy: Policy) -> np.ndarray:
    return policy.reviews((rows["score"] * rows["loss"]).to_numpy(), rows["day"].to_numpy())


def _choices(
    rows: pl.DataFrame, costs: Policy, per: str, limited: bool
) -> dict[str, tuple[Policy | None, np.ndarray]]:
    """What each policy reviews. None stands for one that `score` has no options for."""
    policies = {
        "the largest expected losses, {}": replace(costs, review_cost=None),
        "expected losses that exceed a review's cost, up to {}": costs,
    }
    if not limited:
        policies["every expected loss that exceeds a review's cost"] = replace(costs, capacity=None)
    choices = {
        "nothing": (None, np.zeros(len(rows), bool)),
        "the highest scores, {}": (None, reviewed(rows["score"], rows["day"], costs.capacity or 0)),
        **{name: (policy, _reviews(rows, policy)) for name, policy in policies.items()},
    }
    return {name.format(f"{costs.capacity:,} {per}"): each for name, each in choices.items()}


def _savings(
    rows: pl.DataFrame, choices: dict[str, tuple[Policy | None, np.ndarray]], costs: Policy
) -> dict[str, Any] | None:
    """None until there is enough fraud to judge by. Intervals resample payers."""
    judged = rows.filter("judged")
    if (frauds := judged["label"].sum()) < FEWEST_FRAUDS:
        return None
    worth = (judged["label"] * judged["loss"] - costs.review_cost).to_numpy()
    payer = judged["payer"].rank("dense").fill_null(0).to_numpy()
    sent = {name: mask[rows["judged"].to_numpy()] for name, (_, mask) in choices.items()}
    saved = {name: np.bincount(payer, worth * mask) for name, mask in sent.items()}

    def totals(drawn: np.ndarray) -> dict[str, float]:
        return {name: drawn @ each for name, each in saved.items()}

    levels = bootstrap(totals, payer.max() + 1)
    best = max(levels, key=lambda name: levels[name].value)
    gaps = bootstrap(totals, payer.max() + 1, against=best)
    policies = [
        {
            "name": name,
            "options": policy and policy.options,
            "reviews": int(sent[name].sum()),
            "caught": int(judged["label"].to_numpy()[sent[name]].sum()),
            "saved": asdict(levels[name]),
            "clearly_worse": gaps[name].high < 0,
        }
        for name, (policy, _) in choices.items()
    ]
    return {"payments": len(judged), "frauds": frauds, "best": best, "policies": policies}
