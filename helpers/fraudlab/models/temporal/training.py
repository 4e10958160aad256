"""What the training loop needs to fit the temporal network: a loss for each stretch of time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fraudlab.models.network import scaled_age
from fraudlab.models.temporal.layers import LATEST, LAYERS, Layers
from fraudlab.models.temporal.network import TemporalNetwork
from fraudlab.models.temporal.stretches import RunningTotals, Windows, cut_into_stretches
from fraudlab.models.training import Examples, Objective, TrainingSettings

HARD = 5  # a legitimate row is drawn with this times its last score, so false alerts get their due


def temporal_objective(
    network: TemporalNetwork,
    training: Examples,
    validation: Examples | None,
    settings: TrainingSettings,
    seed: int,
    device: str,
) -> Objective:
    fitted = _Batches(network, training, settings.rows, device)
    weights = {
        name: torch.tensor(each, device=device, requires_grad=True)
        for name, each in network.weights.items()
        if name.endswith(("weight", "bias"))
    }
    losses = fitted.losses(Layers(weights, F), settings, np.random.default_rng(seed))
    objective = Objective(weights, losses, epoch=sum(len(rows) > 0 for rows in fitted.labelled))
    if validation is None:
        return objective
    held_out = _Batches(network, validation, settings.rows, device)
    return replace(
        objective,
        validate=lambda averaged: held_out.average_precision(Layers(averaged, F)),
        validation_steps=len(held_out.stretches),
    )


class _Dropout:
    """Masks cut from one long random draw. Drawing each afresh would take a fifth of a step."""

    def __init__(self, share: float, rng: np.random.Generator, device: str) -> None:
        self.share, self.rng, self.draw = share, rng, torch.empty(0, device=device)

    def __call__(self, *shape: int) -> Tensor:
        count = int(np.prod(shape))
        if len(self.draw) < count + 2**16:
            kept = self.rng.random(2 * count + 2**16, np.float32) >= self.share
            self.draw = torch.as_tensor(kept, device=self.draw.device) / (1 - self.share)
        start = self.rng.integers(len(self.draw) - count)
        return self.draw[start : start + count].view(shape)


class _Batches:
    """Examples as stretches on a device."""

    def __init__(
        self, network: TemporalNetwork, examples: Examples, size: int, device: str
    ) -> None:
        self.network, self.examples, self.device = network, examples, device
        self.stretches = cut_into_stretches(examples.graph, size, device)
        self.layers = [RunningTotals(len(examples.graph.row), device) for _ in range(LAYERS)]
        self.times = examples.graph.clock[examples.graph.row]
        self.labelled, self.inputs, self.message_inputs, self.windows = [], [], [], []
        for stretch in self.stretches:
            features = examples.matrix(stretch.rows, network.columns)
            labels = examples.labels[stretch.rows]
            labelled = np.flatnonzero(~np.isnan(labels))
            spoken = network.message_inputs(features[:, network.message_columns])
            self.labelled.append(labelled)
            self.inputs.append(self._tensor(network.inputs(features[labelled])).half())
            self.message_inputs.append(self._tensor(spoken).float())
            self.windows.append(Windows(stretch, stretch.bounds))

    def losses(
        self, layers: Layers, settings: TrainingSettings, rng: np.random.Generator
    ) -> Iterator[Tensor]:
        """One for each stretch that has labels, round after round."""
        graph, labels = self.examples.graph, self.examples.labels
        least = min(1, settings.legitimate * len(self.stretches) / (labels < 1).sum())
        keep = np.full(len(labels), least)
        frauds = np.cumulative_sum(labels[graph.row] == 1, include_initial=True)
        dropout = _Dropout(settings.dropout, rng, self.device)
        silence = _Dropout(settings.message_dropout, rng, self.device)
        for number, stretch in cycle(enumerate(self.stretches)):
            rows = stretch.rows[self.labelled[number]]
            drawn = rng.random(len(rows)) < keep[rows]
            chosen = np.flatnonzero(drawn | (labels[rows] == 1))
            with torch.set_grad_enabled(bool(len(chosen))):
                sent = self._send(layers, number, silence(len(stretch.rows), 1))
            if len(chosen):
                hidden = self._read(layers, number, chosen, *sent, dropout)
                outputs = layers.outputs(hidden * dropout(*hidden.shape))
                # The side task: is there fraud, reported yet or not, in each relation's oldest
                # window, and in its others? Then every row near a scheme has something to teach.
                rows = rows[chosen]
                ends = graph.bounds[rows].take([0, 1, -1], axis=2)
                near = np.diff(frauds.take(ends)) > 0
                offset = self._tensor(np.log(keep.take(rows))).float()
                main = self._loss(outputs[:, 0] - offset, labels[rows])
                risk = outputs[:, 0].detach().sigmoid().cpu().numpy()
                keep[rows] = (HARD * risk).clip(least, 1)
                yield main + settings.side_task * self._loss(outputs[:, 1:], near)

    @torch.no_grad()
    def average_precision(self, layers: Layers) -> float:
        from fraudlab.evaluation import average_precision  # which needs Polars, unlike training

        rows, scores = [], []
        for number, stretch in enumerate(self.stretches):
            sent = self._send(layers, number)
            if count := len(self.labelled[number]):
                hidden = self._read(layers, number, np.arange(count), *sent)
                scores.append(layers.outputs(hidden)[:, 0].cpu().numpy())
                rows.append(stretch.rows.take(self.labelled[number]))
        at, examples = np.concatenate(rows), self.examples
        weights = None if examples.weights is None else examples.weights[at]
        return average_precision(examples.labels[at], np.concatenate(scores), weights)

    def _send(self, layers: Layers, number: int, heard: Tensor | int = 1) -> tuple[Tensor, Tensor]:
        """Every row of a stretch leaves its messages. Returns the last states and messages."""
        stretch, state = self.stretches[number], layers.embed(self.message_inputs[number])
        for layer, running in enumerate(self.layers):
            sent = running.post(stretch, layers.message(layer, state) * heard)
            if layer < LAYERS - 1:
                totals = running.totals(self.windows[number], sent)
                state = layers.update(layer, state, (1 + totals.flatten(1)).log())
        return state, sent

    def _read(
        self,
        layers: Layers,
        number: int,
        chosen: np.ndarray,
        state: Tensor,
        sent: Tensor,
        dropout: _Dropout | None = None,
    ) -> Tensor:
        """The last layer, for the `chosen` ones of a stretch's labelled rows."""
        stretch, graph, last = self.stretches[number], self.examples.graph, self.layers[-1]
        places = self.labelled[number][chosen]
        rows = stretch.rows[places]
        bounds, now = graph.bounds[rows], graph.clock[rows]
        totals = last.totals(Windows(stretch, self._tensor(bounds)), sent)
        # Windows of one entry each, for the latest in the longest window. Spare ones are empty.
        edges = bounds[..., -1:] - np.arange(LATEST, -1, -1, dtype=bounds.dtype)
        edges = np.maximum(edges, bounds[..., :1])
        latest = Windows(stretch, self._tensor(edges))
        age = abs(now[:, None, None] - self.times[edges[..., 1:] - 1]) if len(self.times) else 0
        age = scaled_age(np.where(np.diff(edges) > 0, age, np.nan), self.network.shortest_window)
        inputs = self.inputs[number].index_select(0, self._tensor(chosen)).float()
        return layers.readout(
            state.index_select(0, self._tensor(places)),
            inputs * dropout(*inputs.shape) if dropout else inputs,
            (1 + totals.flatten(1)).log(),
            torch.cat(
                [last.totals(latest, sent), self._tensor(age[..., None]).float().nan_to_num()], -1
            ),
            latest.exists,
        )

    def _loss(self, log_odds: Tensor, targets: np.ndarray) -> Tensor:
        wanted = self._tensor(targets).float().reshape(log_odds.shape)
        return F.binary_cross_entropy_with_logits(log_odds, wanted)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self.device)
