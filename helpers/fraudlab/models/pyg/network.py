"""A PyG module with the scales of its inputs, and the batches of neighbourhoods that it reads."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

import fraudlab.pyg  # noqa: F401

# isort: split
from torch_geometric.data import Data

from fraudlab.errors import FraudlabError
from fraudlab.features.temporal_graph import TemporalGraph
from fraudlab.models.gat import GAT
from fraudlab.models.gtan import GTAN
from fraudlab.models.network import Network
from fraudlab.models.pyg.gat_kernel import GatKernel
from fraudlab.models.pyg.neighbourhoods import Neighbourhoods, gather
from fraudlab.models.training import Objective, TrainingSettings
from fraudlab.progress import track

Design = nn.Module | Callable[..., nn.Module]  # a module, or its class, which may take a batch
BUILT_IN: dict[str, Callable[..., nn.Module]] = {"gat": GAT, "gtan": GTAN}
PREFIX = "module."  # of the module's own `weights`
ROWS_AT_ONCE = 256  # whose neighbourhoods stay in the processor's cache


@dataclass(frozen=True, kw_only=True)
class PygNetwork(Network):
    """`relations` are (kind, role): a payment reads those whose `role` is its own `kind`."""

    module: nn.Module
    relations: list[tuple[str, str]]
    fanouts: tuple[int, ...]

    @property
    def reach(self) -> float:
        return len(self.fanouts) * self.windows[0]

    @cached_property
    def kernel(self) -> GatKernel | None:
        """For scoring, from the module's weights as they are at its first use."""
        return GatKernel.of(self.module)

    @cached_property
    def reading(self) -> tuple:
        """As `gather` takes it."""
        same_role = np.array([kind == role for kind, role in self.relations])
        return np.array(self.fanouts), same_role, self.shortest_window, self.scaling

    @property
    def settings(self) -> dict[str, Any]:
        kind = type(self.module)
        arguments: Any = self.module.settings if kind in BUILT_IN.values() else {}
        return super().settings | {"module": [kind.__name__, arguments]}

    def read(self, graph: TemporalGraph, features: pl.DataFrame, first: int = 0) -> "PaymentGraph":
        told = features.select(self.columns[at] for at in self.message_columns)
        pieces = [self.message_inputs(each.to_numpy(order="c")) for each in told.iter_slices()]
        x, latest = np.concatenate(pieces, dtype=np.float32), graph.latest(max(self.fanouts))
        labels = graph.label, graph.label_clock, graph.label_before
        return PaymentGraph(self, first, x, latest, graph.clock, *labels, graph.delay)

    def objective(self, *training: Any) -> Objective:
        from fraudlab.models.pyg.training import pyg_objective  # which imports this file

        return pyg_objective(self, *training)

    def refitting(self, settings: TrainingSettings, steps: int) -> TrainingSettings:
        """Its weight decay soon forgets the first fit, so this is a whole one, with less noise."""
        return replace(settings, batch_size=2 * settings.batch_size, averaging=0.985)

    def built(self, design: Design) -> "PygNetwork":
        """With a module of its own, whose lazy layers have their sizes."""
        features = np.zeros((2, len(self.columns)), np.float32)
        x = self.message_inputs(features[:, self.message_columns]).astype(np.float32)
        latest = np.full((2, len(self.relations), max(self.fanouts)), -1, np.int32)
        latest[1, :, 0] = 0
        clock, label = np.arange(2.0), np.zeros(2, np.int8)
        pair = PaymentGraph(self, 0, x, latest, clock, label, clock, label, 0)
        example = pair.batch([0, 1], features)
        if isinstance(design, nn.Module):
            module = copy.deepcopy(design)
        else:
            module = design(example) if signature(design).parameters else design()
        built = replace(self, module=module.cpu().eval())
        built.run(example)
        return built

    def with_weights(self, weights: dict[str, np.ndarray]) -> "PygNetwork":
        module = copy.deepcopy(self.module)
        own = {name: each for name, each in weights.items() if name.startswith(PREFIX)}
        module.load_state_dict({n.removeprefix(PREFIX): torch.tensor(w) for n, w in own.items()})
        return replace(self, weights=self.weights | weights, module=module)

    @torch.no_grad()
    def run(self, batch: Data) -> np.ndarray:
        return log_odds_of(self.module, batch).numpy()


def log_odds_of(module: nn.Module, batch: Data) -> Tensor:
    outputs = module(batch)
    if not isinstance(outputs, Tensor) or outputs.numel() != batch.batch_size:
        found = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise FraudlabError(
            f"{type(module).__name__} gave {found} for {batch.batch_size} payments: return one "
            "log-odds for each of the first `batch.batch_size` nodes."
        )
    return outputs.flatten()


@dataclass(frozen=True)
class PaymentGraph:
    """A node for each of a table's rows from `first` on. The arrays have a row for each.

    `x` is what a payment tells later ones, and the rest is as in `TemporalGraph`.
    """

    network: PygNetwork
    first: int
    x: np.ndarray
    latest: np.ndarray
    clock: np.ndarray
    label: np.ndarray
    label_clock: np.ndarray
    label_before: np.ndarray
    delay: float

    def batch(self, at: ArrayLike, features: np.ndarray, without: ArrayLike = -1) -> Data:
        """The neighbourhoods of the table's rows `at`, which have these `features`.

        A payment that is reached twice is copied, so that no two scores share a node, and each
        sees a label only if it was known at its own time. Edge e leaves node `batch_size` + e.
        `without` may give, for each, a row of the table that it must not read.
        """
        return self._around(at, features, without).as_data(len(self.network.relations))

    def scored(self, at: ArrayLike, features: np.ndarray, without: ArrayLike = -1) -> np.ndarray:
        """The log-odds of that batch."""
        if kernel := self.network.kernel:
            return kernel(self._around(at, features, without))
        return self.network.run(self.batch(at, features, without))

    def log_odds(self, at: pl.Series, features: pl.DataFrame) -> np.ndarray:
        features, scored = features.select(self.network.columns), []
        for start in track(range(0, len(at), ROWS_AT_ONCE), "Network"):
            rows = slice(start, start + ROWS_AT_ONCE)
            scored.append(self.scored(at[rows], features[rows].to_numpy()))
        return np.concatenate(scored, dtype=float)

    def _around(self, at: ArrayLike, features: np.ndarray, without: ArrayLike) -> Neighbourhoods:
        if max(self.network.fanouts) > self.latest.shape[2]:
            raise FraudlabError("The graph was read for smaller fanouts: read it again.")
        rows, features = np.array(at, np.int64), np.array(features, np.float32, order="C")
        if features.shape != (len(rows), len(self.network.columns)):  # `gather` checks no column
            raise FraudlabError("Give each payment a row of features, with the network's columns.")
        asked = rows, features, np.full(len(rows), without, np.int64), self.first
        nodes = self.x, self.latest, self.clock, self.label, self.label_clock, self.label_before
        return Neighbourhoods(*gather(*asked, nodes, float(self.delay), self.network.reading))
