"""What a network reads about each node of a payment graph. Only `labels` holds any label."""

from dataclasses import replace

import polars as pl
import torch
from torch import Tensor

from fraudlab.datasets import Table
from fraudlab.datasets.reviews import ReviewGraph
from fraudlab.datasets.table import Moment
from fraudlab.errors import FraudlabError
from fraudlab.features.history import all_rows, history_features
from fraudlab.features.time_index import horizon
from fraudlab.graphs.payments import (
    UNKNOWN,
    PaymentGraph,
    earlier_neighbours,
    link_of_places,
    sampled_neighbours,
)

RARE = 20  # rarer values share code 0 with unseen ones, so that its embedding gets trained


def payment_graph(
    table: Table, links: list[str], windows: dict[str, float], fit_before: Moment, reach: int = 2
) -> PaymentGraph:
    """Scales and category codes come from the payments before `fit_before`."""
    if not (fitted := table.rows_before(fit_before)):
        raise FraudlabError(f"No payment comes before {fit_before}: choose a later time.")
    embedded = table.entities[1:] + table.categorical  # payers are too many, and too often new
    return PaymentGraph(
        earlier_neighbours(table, links, reach),
        link_of_places(len(links), reach),
        scaled(window_statistics(table, links, windows).to_torch(), fitted),
        torch.stack([category_codes(table.rows[name], fitted) for name in embedded], 1),
        *_labels_of(table),
    )


def with_labels_of(graph: PaymentGraph, table: Table) -> PaymentGraph:
    """The graph under the labels and label delay of `table`, which has the same payments."""
    labels, known = _labels_of(table)
    return replace(graph, labels=labels, known=known)


def review_graph(reviews: ReviewGraph, reach: int = 2, seed: int = 0) -> PaymentGraph:
    """With no times, every label is readable: set those of test nodes to NaN beforehand."""
    nodes = len(reviews.labels)
    return PaymentGraph(
        sampled_neighbours(reviews.relations.values(), reach, seed),
        link_of_places(len(reviews.relations), reach),
        scaled(torch.tensor(reviews.features), nodes),
        torch.zeros(nodes, 1, dtype=torch.long),
        torch.tensor(reviews.labels).nan_to_num(UNKNOWN).long(),
        torch.full((nodes,), nodes),
    )


def window_statistics(table: Table, links: list[str], windows: dict[str, float]) -> pl.DataFrame:
    """The payment's own numbers, and the history features that need no label."""
    # Blanking the labels is the guarantee. It leaves their columns empty, so those are dropped.
    blank = table.rows.with_columns(label=pl.lit(None, pl.Int8))
    linked = [c for c in table.mapping.categorical if table.mapping.name_of(c) in links]
    past = history_features(Table(blank, replace(table.mapping, categorical=linked)), windows)
    own = table.rows.select(["amount"] * ("amount" in table.rows) + table.numeric)
    past = past.select(pl.exclude(r"^.*\.[^.]*(fraud|good)[^.]*$"))
    return past.hstack(own.get_columns()).cast(pl.Float32)


def scaled(values: Tensor, fitted: int) -> Tensor:
    """Logarithms in standard deviations of the first `fitted` rows. What is missing becomes 0."""
    values = values.abs().log1p_().copysign_(values)
    values -= values[:fitted].nanmean(0)
    spread = values[:fitted].square().nanmean(0).sqrt().clamp(min=1e-3)
    return values.div_(spread).nan_to_num_(0).clamp_(-5, 5).contiguous()


def category_codes(values: pl.Series, fitted: int) -> Tensor:
    """From 1 for values that are common in the first `fitted` rows, and 0 for the rest."""
    rows = values.to_frame("value")
    common = rows.head(fitted).group_by("value").len().filter(pl.col("len") >= RARE)
    codes = common.sort(pl.col("value").cast(pl.String)).with_row_index("code", 1)
    found = rows.join(codes, "value", "left", nulls_equal=True, maintain_order="left")
    return found["code"].fill_null(0).cast(pl.Int64).to_torch()


def _labels_of(table: Table) -> tuple[Tensor, Tensor]:
    known = horizon(table, all_rows(table, None), labels=True)
    labels = table.rows["label"].fill_null(UNKNOWN)
    return labels.cast(pl.Int64).to_torch(), known.cast(pl.Int64).to_torch()
