"""Planning a network's inputs from its training set: their scales, and which are passed on."""

import numpy as np
import polars as pl

from fraudlab.datasets import Mapping
from fraudlab.models.network import signed_log


def input_scales(features: pl.DataFrame) -> dict[str, np.ndarray]:
    """The weights that `Network.inputs` and `message_inputs` read."""
    sample = features.gather_every(1 + len(features) // 50_000)
    logs = np.ma.masked_invalid(signed_log(sample.to_numpy().astype(float)))
    spread, missing = logs.std(0).filled(0), np.ma.getmaskarray(logs)
    amounts = sample["amount"].drop_nans() if "amount" in sample else pl.Series([])
    knots = np.quantile(amounts, np.linspace(0.002, 0.998, 9)) if len(amounts) else np.zeros(1)
    scales = {
        "mean": logs.mean(0).filled(0),
        # What never varied in training has untrained weights, so it is held at 0.
        "scale": (spread > 1e-6) / spread.clip(1e-6),
        "flag": missing.any(0) & ~missing.all(0),
        "knots": np.unique(knots.astype(np.float32)),
    }
    return {name: each.astype(np.float32) for name, each in scales.items()}


def message_columns(columns: list[str], mapping: Mapping) -> list[int]:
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
