"""Seconds from an alert to its finished page, once the model is loaded and indexed.

On the bank, on a bank ten times the size, and at a merchant with 100,000 other cards. The other
side is `pipeline.score` on the same one payment, which gives the score alone.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import hardware
from fraudlab import explain, pipeline
from fraudlab.datasets import Table, load_bank

HUB = "hub"


def run(
    rows: int = 300_000, neighbours: int = 100_000, calls: int = 20, seed: int = 0
) -> dict[str, Any]:
    table = load_bank("simulated", rows, seed).table
    model = pipeline.train(
        table, pipeline.Settings(model="embeddings", legitimate_share=0.2, seed=seed, device="cpu")
    )
    histories = {
        "usual": table,
        # The time depends on the history, so the larger bank borrows the smaller one's model.
        "ten_times": load_bank("simulated", 10 * rows, seed).table,
        "hub": _with_hub(table, neighbours),
    }
    results = {
        name: _measure(replace(model, history=history), calls, name == "hub", seed)
        for name, history in histories.items()
    }
    slowest = max(result["slowest_seconds"] for result in results.values())
    return {"value": slowest, "unit": "seconds, slowest call", **results, "hardware": hardware()}


def _measure(model: pipeline.Model, calls: int, at_hub: bool, seed: int) -> dict[str, Any]:
    """Half the calls are the latest payments at the busiest merchant, which cost most."""
    table = model.history
    index, indexing = _timed(explain.index_cases, model)
    merchant = table.rows["merchant"]
    busiest = (merchant == (HUB if at_hub else merchant.mode()[0])).arg_true()
    frauds = (table.rows["label"] == 1).arg_true().sample(calls // 2, seed=seed)
    chosen = busiest.tail(calls) if at_hub else frauds.append(busiest.tail(calls - calls // 2))

    def finished(row: int) -> tuple[explain.CaseFile, str]:
        case = explain.case_file(index, row)
        return case, explain.case_page(case)

    made, seconds = zip(*(_timed(finished, row) for row in chosen), strict=True)
    alone = table.with_rows(table.rows[chosen[-1]].with_columns(source_row=pl.lit(0, pl.UInt32)))
    scores, scoring = _timed(pipeline.score, model, alone)
    return {
        "rows": len(table),
        "most_neighbours": max(s.payers for case, _ in made for s in case.neighbourhood.shared),
        "index_seconds": round(indexing, 2),
        "median_seconds": round(float(np.median(seconds)), 3),
        "slowest_seconds": round(max(seconds), 3),
        "largest_page_kb": max(len(page.encode()) for _, page in made) // 1000,
        "score_alone_seconds": round(scoring, 2),
        "same_score": made[-1][0].score == scores["score"][0],
    }


def _with_hub(table: Table, neighbours: int) -> Table:
    """New cards each pay one new merchant once, at the times of payments in the last 60 days."""
    recent = table.since(table.clock[-1] - 60 * 86_400).rows
    visits = recent.sample(neighbours, with_replacement=True, seed=0).with_columns(
        card=pl.format("visitor-{}", pl.int_range(pl.len())).cast(pl.Categorical),
        merchant=pl.lit(HUB, pl.Categorical),
    )
    last = table.rows.tail(1).with_columns(
        pl.col("time").dt.offset_by("1m"), merchant=pl.lit(HUB, pl.Categorical)
    )
    return table.with_rows(pl.concat([table.rows, visits, last]).sort("time", maintain_order=True))


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started
