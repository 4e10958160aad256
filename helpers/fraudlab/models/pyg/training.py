"""What the training loop needs to fit a PyG module: batches, a loss and a validation score."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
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
    ROWS_AT_ONCE,
    Design,
    PygNetwork,
    log_odds_of,
)
from fraudlab.models.seeding import seeded
from fraudlab.models.training import Examples, Objective, TrainingSettings, Weights

Batches = Callable[[np.ndarray], Any]  # from positions among some examples to a PyG `Data`
LEAST_FRAUD = 1 / 16  # of a batch
WEIGHT_DECAY = 1.0  # far above the usual, as a few hundred frauds are easy to memorise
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
    training: Examples,
    validation: Examples | None,
    settings: TrainingSettings,
    seed: int,
    device: str,
) -> Objective:
    module, rng = copy.deepcopy(network.module).to(device).train(), np.random.default_rng(seed)
    batch_of, labels = _batches(network, training), training.labels
    frauds, others = np.flatnonzero(labels == 1), np.flatnonzero(labels < 1)
    _check_independence(network, batch_of, np.append(frauds[:16], others[-16:]))
    share = np.clip(len(frauds) / (len(frauds) + len(others)), LEAST_FRAUD, 0.5)
    count = max(1, round(share * settings.batch_size))
    sizes = count, settings.batch_size - count
    # How much a batch raises the log-odds of fraud. Adding that leaves the module's own true.
    offset = float(np.log(sizes[0] / sizes[1] * len(others) / len(frauds)))

    def losses() -> Iterator[Tensor]:
        while True:
            rows = np.append(rng.choice(frauds, sizes[0]), rng.choice(others, sizes[1]))
            wanted = torch.tensor(labels[rows], dtype=torch.float32, device=device)
            yield log_loss(log_odds_of(module, batch_of(rows).to(device)) + offset, wanted)

    weights = dict(module.state_dict(prefix=PREFIX, keep_vars=True))
    objective = Objective(weights, losses(), weight_decay=WEIGHT_DECAY)
    if validation is None:
        return objective
    keep = min(1, VALIDATED_ROWS / (validation.labels == 0).sum())
    at, stands_for = sample_legitimate(validation.labels, keep, seed)
    stands_for *= 1 if validation.weights is None else validation.weights[at]
    pieces = np.array_split(at, 1 + len(at) // ROWS_AT_ONCE)
    batches = [batch.to(device) for batch in map(_batches(network, validation), pieces)]
    judge = copy.deepcopy(module).eval()

    @torch.no_grad()
    def validate(averaged: Weights) -> float:
        judge.load_state_dict({name.removeprefix(PREFIX): w for name, w in averaged.items()})
        scores = torch.cat([log_odds_of(judge, batch) for batch in batches])
        return average_precision(validation.labels[at], scores.cpu().numpy(), stands_for)

    return replace(objective, validate=validate)


def _batches(network: PygNetwork, examples: Examples) -> Batches:
    graph = network.read(examples.graph, examples.features, examples.first)
    features = examples.features.select(network.columns)
    return lambda rows: graph.batch(rows + examples.first, features[rows].to_numpy())


def _check_independence(network: PygNetwork, batch_of: Batches, rows: np.ndarray) -> None:
    """A batch holds later payments too, so whatever pools over it is a look-ahead."""
    together, alone = (network.run(batch_of(some))[0] for some in (rows, rows[:1]))
    if not np.isclose(together, alone, atol=1e-4):
        raise FraudlabError(
            f"{type(network.module).__name__} gives one payment the log-odds {alone:.4f} "
            f"alone and {together:.4f} in a batch: pool and normalise by `batch.batch`, and use "
            "dropout only while `self.training`."
        )
