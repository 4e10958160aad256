"""A new temporal network: its shape for a mapping, and random weights."""

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping
from fraudlab.features.temporal_graph import relations
from fraudlab.models.inputs import input_scales, message_columns
from fraudlab.models.temporal.layers import random_weights
from fraudlab.models.temporal.network import TemporalNetwork


def untrained_temporal(
    features: pl.DataFrame,
    labels: np.ndarray,
    mapping: Mapping,
    windows: list[float],
    seed: int = 0,
) -> TemporalNetwork:
    """`features` and `labels` are those of the rows that it will fit."""
    weights, spoken = input_scales(features), message_columns(features.columns, mapping)
    widths = 2 * features.width, 2 * len(spoken) + len(weights["knots"]) - 1
    weights |= random_weights(*widths, len(relations(mapping)), len(windows), seed)
    weights["output.1.bias"][0] = np.log((labels == 1).sum() / (labels == 0).sum())
    arrays = {name: each.astype(np.float32) for name, each in weights.items()}
    return TemporalNetwork(features.columns, spoken, windows, arrays)
