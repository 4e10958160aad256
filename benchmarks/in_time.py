"""`train` on a table's past and `score` on the rest, beside `--model history` on the same rows."""

import time
from collections.abc import Iterable
from dataclasses import replace
from statistics import mean
from typing import Any

import polars as pl

from benchmarks.measure import hardware
from fraudlab import pipeline
from fraudlab.datasets import Table
from fraudlab.datasets.table import Moment, in_time_order
from fraudlab.evaluation import compare
from fraudlab.features.temporal_graph import with_shuffled_edges
from fraudlab.hardware import pick_device


def against_history(
    tables: Iterable[Table], train_until: Moment, test_from: Moment, model: str, shuffled: int
) -> dict[str, Any]:
    """Means over `tables`, of which the nth is trained with seed n."""
    runs = []
    for seed, table in enumerate(tables):
        if shuffled:
            table = with_shuffled_edges(table, [], seed)
            table = table.with_rows(in_time_order(table.rows))
        runs.append(_one_run(table, train_until, test_from, model, seed))
        print(runs[-1], flush=True)
    means = {name: round(mean(run[name] for run in runs), 4) for name in ("model", "history")}
    alone = [run["network_alone"] for run in runs if "network_alone" in run]
    return {
        "average_precision": means["model"],
        "history": means["history"],
        "gain": round(means["model"] - means["history"], 4),
        "network_alone": round(mean(alone), 4) if len(alone) == len(runs) else None,
        "runs": runs,
        "hardware": hardware(pick_device()),
    }


def _one_run(
    table: Table, train_until: Moment, test_from: Moment, kind: str, seed: int
) -> dict[str, Any]:
    later = table.since(train_until)
    later = later.with_rows(
        later.rows.with_columns(source_row=pl.int_range(pl.len(), dtype=pl.UInt32))
    )
    tested, scores, result = slice(later.rows_before(test_from), None), {}, {}
    for name, asked in {"history": "history", "model": kind}.items():
        started = time.perf_counter()
        model = pipeline.train(table.before(train_until), pipeline.Settings(model=asked, seed=seed))
        result = {"kept": model.featurizer.kind, "train_s": round(time.perf_counter() - started)}
        scores[name] = pipeline.score(model, later)["score"][tested]
    if model.network:
        alone = replace(model, network=replace(model.network, share=1))
        scores["network_alone"] = pipeline.score(alone, later)["score"][tested]
    rows = later.rows[tested]
    arguments = rows["label"], scores, rows[table.entities[0]]
    gain = compare(*arguments, against="history")["model"]
    return {
        **{name: round(each.value, 4) for name, each in compare(*arguments).items()},
        "gain_interval": [round(gain.low, 4), round(gain.high, 4)],
        **result,
        "test_rows": len(rows),
        "test_frauds": rows["label"].sum(),
    }
