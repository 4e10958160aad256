"""A PyG module with the scales of its inputs, and the batches of neighbourhoods that it reads."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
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

from fraudlab.datasets.labels import label_at
from fraudlab.errors import FraudlabError
from fraudlab.features.temporal_graph import UNKNOWN, TemporalGraph
from fraudlab.models.gat import GAT
from fraudlab.models.gtan import GTAN
from fraudlab.models.network import Network, scaled_age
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
        latest = np.full((2, len(self.relations), max(self.fanouts)), -1)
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
        network, rows = self.network, np.asarray(at, dtype=np.int64) - self.first
        each = np.arange(len(network.relations))
        # An entity's earlier payments would only lead on to more of the same entity's.
        repeats = np.diag([kind == role for kind, role in network.relations])
        nodes, roots, targets = [rows], [np.arange(len(rows))], []
        types: list[np.ndarray] = []
        silent = np.broadcast_to(without, len(rows)) - self.first
        for fanout in network.fanouts:
            near = self.latest[nodes[-1], :, :fanout]
            onward = (near >= 0) & (near != silent[roots[-1], None, None])
            if types:
                onward &= ~repeats.take(types[-1], axis=0)[..., None]
            parent, relation, _ = np.nonzero(onward)
            targets.append(parent + sum(map(len, nodes[:-1])))
            types.append(relation)
            roots.append(roots[-1][parent])
            nodes.append(near[onward])
        node, root, target, relation = map(np.concatenate, (nodes, roots, targets, types))
        now, then = self.clock[rows][root], self.clock[node]
        age = scaled_age(abs(now - then), network.windows).astype(np.float32)
        labels = self.label[node], self.label_clock[node], self.label_before[node]
        label = label_at(now, self.delay, then, *labels, UNKNOWN)
        arrays = {
            "x": np.column_stack([self.x[node], age]),
            "label": label.astype(np.int64),
            "edge_index": np.stack([np.arange(len(rows), len(node)), target]),
            "edge_type": relation,
            "edge_attr": (relation[:, None] == each).astype(np.float32),
            "features": network.inputs(features).astype(np.float32),
            "batch": root,
            "n_id": node + self.first,
        }
        return Data(
            **{name: torch.from_numpy(values) for name, values in arrays.items()},
            batch_size=len(rows),
            num_sampled_nodes=[*map(len, nodes)],
            num_sampled_edges=[*map(len, targets)],
        )

    def log_odds(self, at: pl.Series, features: pl.DataFrame) -> np.ndarray:
        features, scored = features.select(self.network.columns), []
        for start in track(range(0, len(at), ROWS_AT_ONCE), "Network"):
            rows = slice(start, start + ROWS_AT_ONCE)
            scored.append(self.network.run(self.batch(at[rows], features[rows].to_numpy())))
        return np.concatenate(scored, dtype=float)
