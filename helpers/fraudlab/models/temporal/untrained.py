"""A new temporal network: its shape for a mapping, its inputs' scales, and random weights."""

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping
from fraudlab.models.temporal.graph import relations
from fraudlab.models.temporal.layers import HEADS, LAYERS, MESSAGE
from fraudlab.models.temporal.network import TemporalNetwork, signed_log

WIDTH, READOUT_WIDTH = 32, 64


def untrained_network(
    features: pl.DataFrame,
    labels: np.ndarray,
    mapping: Mapping,
    windows: list[float],
    seed: int = 0,
) -> TemporalNetwork:
    """`features` and `labels` are those of the rows that it will fit."""
    weights, rng = _scales(features), np.random.default_rng(seed)
    spoken, count = _message_columns(features.columns, mapping), len(relations(mapping))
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


def _scales(features: pl.DataFrame) -> dict[str, np.ndarray]:
    sample = features.gather_every(1 + len(features) // 50_000)
    logs = np.ma.masked_invalid(signed_log(sample.to_numpy().astype(float)))
    spread, missing = logs.std(0).filled(0), np.ma.getmaskarray(logs)
    amounts = sample["amount"].drop_nans() if "amount" in sample else pl.Series([])
    knots = np.quantile(amounts, np.linspace(0.002, 0.998, 9)) if len(amounts) else np.zeros(1)
    return {
        "mean": logs.mean(0).filled(0),
        # What never varied in training has untrained weights, so it is held at 0.
        "scale": (spread > 1e-6) / spread.clip(1e-6),
        "flag": missing.any(0) & ~missing.all(0),
        "knots": np.unique(knots.astype(np.float32)),
    }


def _message_columns(columns: list[str], mapping: Mapping) -> list[int]:
    """The row's numbers, whether its ends had met, and their known fraud. More would overfit."""
    payer, *others = mapping.entities
    own = ["amount", *map(mapping.name_of, mapping.numeric)]
    own += [f"{kind}.{name}" for kind in mapping.entities for name in ("fraud_rate", "since_fraud")]
    own += [f"{payer}.{mapping.name_of(name)}.payments" for name in mapping.categorical]
    own += [f"{payer}.since_last", f"{payer}.amount_z"]
    pairs = [[payer, other] for other in others] + [
        mapping.same_accounts,
        mapping.same_accounts[::-1],
    ]
    # In a review a payment reads later ones, whose known fraud could be its own label.
    barred = (".fraud_rate", ".since_fraud", ".frauds") if mapping.review_every else ()
    return [
        number
        for number, name in enumerate(columns)
        if (name in own or ("." in name and name.split(".")[:-1] in pairs))
        and not name.endswith(barred)
    ]
