"""What the training loop needs to fit a PyG module: batches, a loss and a validation score."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss

from fraudlab.datasets import Mapping
from fraudlab.errors import FraudlabError
from fraudlab.evaluation import average_precision
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.features.temporal_graph import relations
from fraudlab.models.inputs import input_scales, message_columns
from fraudlab.models.pyg.network import (
    BUILT_IN,
    PREFIX,
    Design,
    PaymentGraph,
    PygNetwork,
    log_odds_of,
)
from fraudlab.models.seeding import seeded
from fraudlab.models.training import Examples, Objective, TrainingSettings, Weights

FRAUD_SHARE = 1 / 16  # of a batch
VALIDATED_ROWS = 8_000  # legitimate ones, at each check


def untrained_pyg(
    design: Design | str,
    features: pl.DataFrame,
    mapping: Mapping,
    windows: list[float],
    fanouts: tuple[int, ...],
    seed: int = 0,
) -> PygNetwork:
    """`features` are those of the rows that it will fit."""
    design = BUILT_IN[design] if isinstance(design, str) else design
    inputs = features.columns, message_columns(features.columns, mapping)
    shape: dict[str, Any] = {"relations": relations(mapping), "fanouts": fanouts}
    with seeded(seed):
        return PygNetwork(
            *inputs, windows, input_scales(features), module=nn.Module(), **shape
        ).built(design)


def pyg_objective(
    network: PygNetwork,
    fitting: Examples,
    validation: Examples | None,
    settings: TrainingSettings,
    seed: int,
    device: str,
) -> Objective:
    module, rng = copy.deepcopy(network.module).to(device).train(), np.random.default_rng(seed)
    graph = network.read(fitting.graph, fitting.features)
    features, labels = fitting.features.select(network.columns), fitting.labels
    frauds, others = np.flatnonzero(labels == 1), np.flatnonzero(labels < 1)
    _check_independence(graph, np.append(frauds[:16], others[-16:]), features)
    count = max(1, round(FRAUD_SHARE * settings.batch_size))
    sizes = count, settings.batch_size - count
    # How much a batch raises the log-odds of fraud. Adding that leaves the module's own true.
    offset = float(np.log(sizes[0] / sizes[1] * len(others) / len(frauds)))

    def losses() -> Iterator[Tensor]:
        while True:
            rows = np.append(rng.choice(frauds, sizes[0]), rng.choice(others, sizes[1]))
            batch = graph.batch(rows, features[rows].to_numpy()).to(device)
            wanted = torch.tensor(labels[rows], dtype=torch.float32, device=device)
            yield log_loss(log_odds_of(module, batch) + offset, wanted)

    weights = dict(module.state_dict(prefix=PREFIX, keep_vars=True))
    if validation is None:
        return Objective(weights, losses())
    keep = min(1, VALIDATED_ROWS / (validation.labels == 0).sum())
    at, stands_for = sample_legitimate(validation.labels, keep, seed)
    stands_for *= 1 if validation.weights is None else validation.weights[at]
    held_out, own = (
        network.read(validation.graph, validation.features),
        validation.features.select(network.columns),
    )
    batches = [
        held_out.batch(rows, own[rows].to_numpy()).to(device)
        for rows in np.array_split(at, 1 + len(at) // 256)
    ]
    judge = copy.deepcopy(module).eval()

    @torch.no_grad()
    def validate(averaged: Weights) -> float:
        judge.load_state_dict({name.removeprefix(PREFIX): w for name, w in averaged.items()})
        scores = torch.cat([log_odds_of(judge, batch) for batch in batches])
        return average_precision(validation.labels[at], scores.cpu().numpy(), stands_for)

    return Objective(weights, losses(), validate)


def _check_independence(graph: PaymentGraph, rows: np.ndarray, features: pl.DataFrame) -> None:
    """A batch holds later payments too, so whatever pools over it is a look-ahead."""
    together, alone = (
        graph.network.run(graph.batch(some, features[some].to_numpy()))[0]
        for some in (rows, rows[:1])
    )
    if not np.isclose(together, alone, atol=1e-4):
        raise FraudlabError(
            f"{type(graph.network.module).__name__} gives one payment the log-odds {alone:.4f} "
            f"alone and {together:.4f} in a batch: pool and normalise by `batch.batch`, and use "
            "dropout only while `self.training`."
        )
