"""The graphs that link prediction is timed on, each with later payments to validate on."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch

from benchmarks.drawn_graphs import RELATION
from fraudlab.datasets import Mapping, from_frame, simulate_bank
from fraudlab.datasets.bank.scale import FULL_ROWS
from fraudlab.errors import FraudlabError
from fraudlab.graphs import DynamicGraph, Edges, Graph
from fraudlab_support.link_evaluation import HeldOutPairs

COLUMNS = Mapping("Year", "Is Fraud?", 0, {"card": "card", "merchant": "Merchant Name"})


@dataclass(frozen=True)
class LinkTask:
    """`payments` has an edge per payment, and `pairs` is the same graph with repeats merged."""

    payments: Graph
    pairs: Graph
    validation: HeldOutPairs

    def describe(self) -> dict[str, int]:
        edges = {"payments": self.payments.edges, "pairs": self.pairs.edges}
        return self.pairs.num_nodes | {name: len(own[RELATION]) for name, own in edges.items()}


def link_task(shape: str, rows: int = 0, seed: int = 0) -> LinkTask:
    """Train before 2018 and validate on 2018. `rows` defaults to the shape's full size."""
    if shape == "tabformer":
        frame = simulate_bank(rows or FULL_ROWS, seed).transactions.select(
            "Year", "Merchant Name", card=pl.col("User").cast(pl.Int32) * 100 + pl.col("Card")
        )
    elif shape == "wide":
        frame = _many_quiet_cards(rows or 8_000_000, seed)
    else:
        raise FraudlabError(f"There is no shape '{shape}': use tabformer or wide.")
    history = DynamicGraph.of(from_frame(frame, COLUMNS))
    pairs, count = history.before(2018), history.table.rows_before(2018)
    card, merchant = (torch.tensor(history.nodes[kind][:count]).long() for kind in RELATION)
    payments = Graph(pairs.num_nodes, {RELATION: Edges(card, merchant, torch.ones_like(card))})
    return LinkTask(payments, pairs, HeldOutPairs.of(pairs, history.before(2019, since=2018)))


def _many_quiet_cards(rows: int, seed: int) -> pl.DataFrame:
    """Four payments a card, mostly in its own one of 500 districts, with a heavy tail of shops."""
    rng = np.random.default_rng(seed)
    card = rng.integers(0, rows // 4, rows)
    district = np.where(rng.random(rows) < 0.8, card, rng.integers(0, 500, rows)) % 500
    rank = (max(2, rows // 20_000) * rng.random(rows) ** 3).astype(int)
    year = np.where(rng.random(rows) < 0.9, 2017, 2018)
    return pl.DataFrame({"Year": year, "card": card, "Merchant Name": rank * 500 + district})
