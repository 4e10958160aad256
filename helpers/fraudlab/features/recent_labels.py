"""The labels that a payment graph offers a network, as plain columns for trees."""

import polars as pl
import torch

from fraudlab.datasets import Table
from fraudlab.features.time_index import TimeIndex, between, horizon
from fraudlab.graphs.payments import UNKNOWN, PaymentGraph

DEPTHS = (1, 3, 10, 30, 100)


def neighbour_labels(graph: PaymentGraph, links: list[str], at: pl.Series) -> pl.DataFrame:
    """Each neighbour's label (NaN if not known), and the fraud share behind each link."""
    batch = at.cast(pl.Int64).to_torch()
    seen = torch.cat(
        [graph.labels_seen(part, graph.two_hops(part)).to(torch.int8) for part in batch.split(4096)]
    )
    columns = {}
    for number, name in enumerate(links, 1):
        behind = seen[:, graph.link == number]
        for back, label in enumerate(behind[:, :, 0].T, 1):
            columns[f"{name}.label_{back}"] = label.float().where(label != UNKNOWN, torch.nan)
        frauds, labels = (behind == 1).sum((1, 2)), (behind != UNKNOWN).sum((1, 2))
        columns[f"{name}.two_hop_fraud_share"] = frauds / labels
    return pl.DataFrame({name: values.numpy() for name, values in columns.items()})


def latest_labels(table: Table, links: list[str], at: pl.Series) -> pl.DataFrame:
    """The fraud share of the latest known labels, by link and overall, however far back they are.

    A graph's two neighbours are often unlabelled, or too recent for their labels to have come.
    """
    label, known = table.rows["label"], horizon(table, at, labels=True)
    keys = {name: table.rows[name].to_physical() for name in links}
    keys["overall"] = pl.zeros(len(table), pl.UInt32, eager=True)
    columns = {}
    for name, key in keys.items():
        index = TimeIndex.of(key, at)
        first, stop = index.entries(), index.entries(known)
        frauds, labels = index.running_total(label), index.running_total(label.is_not_null())
        for depth in DEPTHS:
            start = index.reached(labels, first, stop, -depth)
            share = between(frauds, start, stop) / between(labels, start, stop)
            columns[f"{name}.fraud_share_of_{depth}"] = share
    return pl.DataFrame(columns).cast(pl.Float32).fill_null(float("nan"))
