"""The short GNN of lessons 00 and 06: a payment hears from the latest ones at its merchant."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from fraudlab.datasets import Table
from fraudlab.features import history_features, row_features
from fraudlab.features.temporal_graph import TemporalGraph
from fraudlab.graphs import Schedule
from fraudlab.models.inputs import input_scales
from fraudlab.models.network import Network
from fraudlab.pipeline.split import Split

NEIGHBOURS = 8
Inputs = tuple[Tensor, Tensor, Tensor]


class PaymentGNN(nn.Module):
    def __init__(self, own_width: int, neighbour_width: int) -> None:
        super().__init__()
        self.message = nn.Sequential(nn.Linear(neighbour_width, 32), nn.ReLU(), nn.Linear(32, 8))
        self.own = nn.Sequential(nn.Dropout(0.2), nn.Linear(own_width, 32))
        self.near = nn.Linear(8, 32)
        self.score = nn.Linear(32, 1)

    def embed(self, neighbours: Tensor, present: Tensor) -> Tensor:
        messages = (self.message(neighbours) - 2).sigmoid()  # 1. each neighbour writes a message
        return (messages * present).sum(1)  # 2. each payment adds up what it receives

    def forward(self, own: Tensor, neighbours: Tensor, present: Tensor) -> Tensor:
        heard = self.near(self.embed(neighbours, present))
        return self.score((self.own(own) / 10 + heard).relu()).squeeze(1)  # 3. and is scored


@dataclass(frozen=True)
class Neighbourhoods:
    """For each of the rows `split.at`: XGBoost's `features`, and the GNN's `inputs`.

    Those are the same features, scaled; a few of them for each neighbour, [rows, places, columns];
    and whether each place holds a neighbour, [rows, places, 1].
    """

    features: pl.DataFrame
    inputs: Inputs

    @classmethod
    def of(cls, table: Table, schedule: Schedule, split: Split) -> "Neighbourhoods":
        graph = graph_as_paid(table, list(schedule.windows.values())[2:3])
        earlier = graph.latest(NEIGHBOURS)[split.at, 1]  # relation 1 is the payee's
        read = pl.Series(np.union1d(split.at, earlier.clip(0)), dtype=pl.UInt32)
        features = row_features(table, read).hstack(history_features(table, schedule.windows, read))
        at = read.search_sorted(split.at)
        training, (payer, payee) = features[at[split.training]], table.entities[:2]
        told = tuple(f"{payer}.{name}" for name in ("fraud", "since_fraud", f"{payee}.payments"))
        names = [name for name in features.columns if name.startswith(told)]
        own = scaled_inputs(features[at], training)
        neighbours = scaled_inputs(features[names], training[names])[np.searchsorted(read, earlier)]
        present = torch.from_numpy(earlier >= 0).unsqueeze(2)
        return cls(features[at], (own, neighbours * present, present))

    def part(self, rows: slice) -> Inputs:
        own, neighbours, present = self.inputs
        return own[rows], neighbours[rows], present[rows]

    def by_hand(self) -> pl.DataFrame:
        """What the GNN hears, with nothing learnt: the sum and mean of its neighbours' inputs."""
        _, neighbours, present = self.inputs
        sums = neighbours.sum(1)
        return pl.DataFrame(torch.cat([sums, sums / present.sum(1).clamp(min=1)], 1).numpy())

    def untrained(self, design: type[PaymentGNN], seed: int) -> PaymentGNN:
        torch.manual_seed(seed)
        return design(self.inputs[0].shape[1], self.inputs[1].shape[2])


def graph_as_paid(table: Table, windows: list[float]) -> TemporalGraph:
    """Whatever the mapping says of a later review, each payment's windows are counted from it."""
    return TemporalGraph.of(Table(table.rows, replace(table.mapping, review_every=None)), windows)


def scaled_inputs(features: pl.DataFrame, training: pl.DataFrame) -> Tensor:
    """As the package's networks get them: standardised signed logs, then flags for the missing."""
    scaler = Network(features.columns, [], [], input_scales(training))
    return torch.from_numpy(scaler.inputs(features.to_numpy(order="c")).astype(np.float32))


def balanced_batches(
    labels: Tensor, seed: int, steps: int = 300, frauds: int = 64, others: int = 1024
) -> list[Tensor]:
    """Positions for each step. Drawn blindly, many batches would hold hardly any fraud."""
    rng = np.random.default_rng(seed)
    fraud, legitimate = np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)
    return [
        torch.from_numpy(np.append(rng.choice(fraud, frauds), rng.choice(legitimate, others)))
        for _ in range(steps)
    ]


def train_payment_gnn(
    model: PaymentGNN, data: Neighbourhoods, split: Split, seed: int
) -> PaymentGNN:
    """On the training set. Lesson 06 has the learner write this loop."""
    inputs = data.part(split.training)
    labels = torch.tensor(split.labels[split.training]).float()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
    batches = balanced_batches(labels, seed)
    fading = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for batch in batches:
        logits = model(*(each[batch] for each in inputs))
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, labels[batch]).backward()
        optimiser.step()
        fading.step()
    return model.eval().requires_grad_(False)
