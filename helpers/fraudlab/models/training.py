"""The one loop that trains a network on labels: AdamW, weight averaging and early stopping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from fraudlab.errors import FraudlabError
from fraudlab.hardware import pick_device
from fraudlab.models.network import Network
from fraudlab.models.seeding import seeded
from fraudlab.progress import track

if TYPE_CHECKING:  # a GPU host may have no table library
    import polars as pl

    from fraudlab.features.temporal_graph import TemporalGraph

WARM_UP = 15  # steps
Weights = dict[str, Tensor]


@dataclass(frozen=True)
class TrainingSettings:
    most_steps: int = 300
    check_every: int = 20
    patience: int = 4  # checks
    learning_rate: float = 0.012
    plain: bool = False  # Adam as it comes: no warm-up, fading rate or clipped gradient
    weight_decay: float | None = None  # by default, the `Objective`'s own
    averaging: float = 0.95
    # The temporal network reads a stretch of `rows`, and fits its frauds and `legitimate` others.
    rows: int = 28_000
    legitimate: int = 5_000
    dropout: float = 0.2
    message_dropout: float = 0.1
    side_task: float = 0.2
    # A PyG module reads, at each hop, the latest so many payments of each relation.
    fanouts: tuple[int, ...] = (8, 2)
    batch_size: int = 512

    def __post_init__(self) -> None:
        counts = self.check_every, self.patience, self.rows, self.batch_size - 1
        if min(*counts, *(self.fanouts or [0])) < 1:
            raise FraudlabError(
                f"A batch needs 2 payments, and each fanout and other count 1 or more: {self}."
            )


@dataclass(frozen=True)
class Examples:
    """A graph's rows. One whose label is NaN is only read. Validation rows may have `weights`.

    They are a table's rows from `first` on.
    """

    graph: "TemporalGraph"
    features: "pl.DataFrame"
    labels: np.ndarray
    weights: np.ndarray | None = None
    first: int = 0

    def matrix(self, rows: np.ndarray, columns: list[str]) -> np.ndarray:
        return self.features[rows].select(columns).to_numpy(order="c")


@dataclass(frozen=True)
class Objective:
    """A network as the loop sees it. `losses` has one for each step, from the current `weights`.

    `validate` judges other values of them, higher for better, and takes about as long as
    `validation_steps`. Training lasts two or more whole `epoch`s, if those take several steps.
    """

    weights: Weights
    losses: Iterator[Tensor]
    validate: Callable[[Weights], float] | None = None
    epoch: int = 1
    validation_steps: int = 0
    weight_decay: float = 0.05


def fit_network[Kind: Network](
    network: Kind,
    training: Examples,
    validation: Examples | None = None,
    settings: TrainingSettings | None = None,
    seed: int = 0,
    device: str = "auto",
) -> tuple[Kind, int]:
    """Go on training `network`. Returns the one that validates best, and its number of steps."""
    settings = settings or TrainingSettings()
    with seeded(seed):
        objective = network.objective(training, validation, settings, seed, pick_device(device))
        weights, steps = train_weights(objective, settings)
    return network.with_weights(weights), steps


def train_weights(
    objective: Objective, settings: TrainingSettings
) -> tuple[dict[str, np.ndarray], int]:
    """The weights that validate best, or else the last, and the steps that led to them."""
    best, kept, waited = -np.inf, None, 0
    for step, weights in checkpoints(objective, settings):
        score = objective.validate(weights) if objective.validate else step
        if kept is None or score > best:
            best, kept, waited = score, (as_arrays(weights), step), 0
        elif (waited := waited + 1) == settings.patience:
            break
    return kept or (as_arrays(objective.weights), 0)


def checkpoints(objective: Objective, settings: TrainingSettings) -> Iterator[tuple[int, Weights]]:
    """Every few steps: the step, and a running mean of the weights, which later steps change."""
    averaged = {name: each.detach().clone() for name, each in objective.weights.items()}
    learnt = [each for each in objective.weights.values() if each.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [each for each in learnt if each.dim() < 2], "weight_decay": 0},
        {"params": [each for each in learnt if each.dim() >= 2]},
    ]
    decay = objective.weight_decay if settings.weight_decay is None else settings.weight_decay
    betas = 0.9, 0.999 if settings.plain else 0.99
    optimiser = torch.optim.AdamW(groups, betas=betas, weight_decay=decay, fused=True)
    every = max(settings.check_every, objective.validation_steps)
    # Whole epochs, so that the newest rows are reached, and not only as the learning rate fades.
    least = 2 if objective.epoch > 1 else 0
    steps = objective.epoch * max(least, math.ceil(settings.most_steps / objective.epoch))
    for step in track(range(1, steps + 1), "Training"):
        rate = min(1, step / WARM_UP, 0.02 + 2 * (1 - step / steps))
        for group in optimiser.param_groups:
            group["lr"] = settings.learning_rate * (1 if settings.plain else rate)
        optimiser.zero_grad()
        next(objective.losses).backward(inputs=learnt)
        if not settings.plain:
            torch.nn.utils.clip_grad_norm_(learnt, 1)
        optimiser.step()
        for name, each in objective.weights.items():
            if each.requires_grad:
                averaged[name].lerp_(each.detach(), max(1 - settings.averaging, 5 / (step + 5)))
            else:
                averaged[name].copy_(each)
        if step % every == 0 or step == steps:
            yield step, averaged


def as_arrays(weights: Weights) -> dict[str, np.ndarray]:
    return {name: each.numpy(force=True).copy() for name, each in weights.items()}
