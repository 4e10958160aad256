"""Laundering in AMLGentex banks that training never saw, with no labels as inputs.

The headline is an end-of-day review, where a transfer also sees its own day. `earlier_days` is the
same without. XGBoost gets the network's inputs, then hand-made totals over its very windows.
"""

from dataclasses import replace
from statistics import mean
from typing import Any

import numpy as np
import polars as pl

from benchmarks.amlgentex import Banks, read_transfers, unseen_banks, windows_of
from fraudlab.evaluation import average_precision
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.models.temporal.untrained import untrained_temporal
from fraudlab.models.training import Examples, fit_network
from fraudlab.models.xgboost import fit_xgboost_by_seed, predict
from fraudlab.pipeline.networks import SHARES


def run(transfers: str = "", seeds: int = 3, device: str = "auto") -> dict[str, Any]:
    rows, results = read_transfers(transfers), {}
    for name, end_of_day in {"end_of_day_review": True, "earlier_days": False}.items():
        scores = _scores(unseen_banks(rows, end_of_day), range(seeds), device)
        results[name] = {model: round(mean(each), 4) for model, each in scores.items()}
        results[name]["temporal_by_seed"] = [round(each, 4) for each in scores["temporal"]]
        print(name, results[name], flush=True)
    return {
        "value": results["end_of_day_review"]["temporal"],
        "unit": "test average precision, as an end-of-day review",
        **results,
    }


def _scores(banks: list[Banks], seeds: range, device: str) -> dict[str, list[float]]:
    """Each model's test average precision by seed. `temporal` is the blend that `train` makes."""
    history, windows = windows_of(banks[0])
    parts = fitting, validation, test = [each.examples(history, windows) for each in banks]
    results, forests = {}, {}
    for hops, name in enumerate(["xgboost_history", "xgboost_one_hop", "xgboost_two_hops"]):
        features = [_with_totals(part, hops) for part in parts]
        at, weights = sample_legitimate(fitting.labels, 0.4)
        fitted = features[0][at], fitting.labels[at], weights
        held_out = features[1], validation.labels, None
        forests[name] = fit_xgboost_by_seed(fitted, held_out, None, seeds, device)
        results[name] = [
            average_precision(test.labels, predict(each, features[2])) for each in forests[name]
        ]
    results |= {"network_alone": [], "temporal": []}
    together = np.zeros(len(test.labels))
    for seed, trees in zip(seeds, forests["xgboost_history"], strict=True):
        mapping = banks[0].table.mapping
        network = untrained_temporal(fitting.features, fitting.labels, mapping, windows, seed)
        network, _ = fit_network(network, fitting, validation, seed=seed, device=device)
        validated, tested = (
            (
                network.read(part.graph, part.features).log_odds(
                    pl.int_range(len(part.labels), eager=True), part.features
                ),
                predict(trees, part.features),
            )
            for part in (validation, test)
        )
        blends = [replace(network, share=share) for share in SHARES]
        levels = [average_precision(validation.labels, each.blend(*validated)) for each in blends]
        results["network_alone"].append(average_precision(test.labels, tested[0]))
        blend = blends[np.argmax(levels)].blend(*tested)
        results["temporal"].append(average_precision(test.labels, blend))
        together += tested[0]
    return results | {"networks_together": [average_precision(test.labels, together)]}


def _with_totals(part: Examples, hops: int) -> pl.DataFrame:
    """What an analyst would count: first meetings and amounts, and then the neighbours' counts."""
    graph, columns = part.graph, [part.features.to_numpy()]

    def totals(values: np.ndarray) -> np.ndarray:
        """[rows, relations, windows, columns]"""
        running = np.cumulative_sum(values[graph.row], axis=0, dtype=float, include_initial=True)
        return np.diff(running[graph.bounds], axis=2).astype(np.float32)

    amount = part.features["amount"].to_numpy()
    new, unanswered = (
        part.features[f"{pair}.payments"].to_numpy() == 0 for pair in ("payer.payee", "payee.payer")
    )
    strangers = new & unanswered
    if hops:
        near = totals(np.column_stack([np.ones(len(new)), new, strangers, strangers * amount]))
        recent = near[:, :, 2:].sum(2)
        columns += [near, recent, recent.sum(1), near.sum(2)]
    if hops > 1:
        far = totals(strangers[:, None] * recent[..., :3].reshape(len(new), -1))
        columns += [far[:, :, 1], far[:, :, 2:].sum(2)]
    joined = np.hstack([each.reshape(len(new), -1) for each in columns])
    added = [f"total_{number}" for number in range(joined.shape[1] - part.features.width)]
    return pl.DataFrame(joined, part.features.columns + added, orient="row")
