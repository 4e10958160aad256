"""A new temporal network: its shape for a mapping, and random weights."""

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping
from fraudlab.features.temporal_graph import relations
from fraudlab.models.inputs import input_scales, message_columns
from fraudlab.models.temporal.layers import HEADS, LAYERS, MESSAGE
from fraudlab.models.temporal.network import TemporalNetwork

WIDTH, READOUT_WIDTH = 32, 64


def untrained_temporal(
    features: pl.DataFrame,
    labels: np.ndarray,
    mapping: Mapping,
    windows: list[float],
    seed: int = 0,
) -> TemporalNetwork:
    """`features` and `labels` are those of the rows that it will fit."""
    weights, rng = input_scales(features), np.random.default_rng(seed)
    spoken, count = message_columns(features.columns, mapping), len(relations(mapping))
    totals, attended = count * len(windows) * MESSAGE, count * HEADS * (MESSAGE + 1)
    shapes = {
        "embed.0": (WIDTH, 2 * len(spoken) + len(weights["knots"]) - 1),
        "embed.1": (WIDTH, WIDTH),
        **{f"message.{layer}": (MESSAGE, WIDTH) for layer in range(LAYERS)},
        **{f"read.{layer}": (WIDTH, totals) for layer in range(LAYERS - 1)},
        **{f"update.{layer}": (WIDTH, WIDTH) for layer in range(LAYERS - 1)},
        f"read.{LAYERS - 1}": (READOUT_WIDTH, totals),
        "state": (READOUT_WIDTH, WIDTH),
        "inputs": (READOUT_WIDTH, 2 * features.width),
        "query": (attended, READOUT_WIDTH),
        "attended": (READOUT_WIDTH, attended),
        "output.0": (READOUT_WIDTH, READOUT_WIDTH),
        "output.1": (1 + 2 * count, READOUT_WIDTH),
    }
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = rng.uniform(-1, 1, shape) / np.sqrt(shape[1])
        # Most payments should have little to say, and most neighbourhoods hold no fraud.
        quiet = name.startswith(("message", "output.1"))
        weights[f"{name}.bias"] = np.full(shape[0], -2.0 if quiet else 0.0)
    weights["output.1.bias"][0] = np.log((labels == 1).sum() / (labels == 0).sum())
    arrays = {name: each.astype(np.float32) for name, each in weights.items()}
    return TemporalNetwork(features.columns, spoken, windows, arrays)
