"""The live scorer, one payment at a time: its latency, and the GAT's beside plain PyG.

`--part` is "gat", "embeddings" or "temporal", or several with commas. Latencies are wall-clock
milliseconds with one thread for torch, as [median, 99th percentile].
"""

import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from benchmarks.measure import hardware
from fraudlab import pipeline
from fraudlab.datasets import Table, simulate_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.datasets.table import in_time_order
from fraudlab.pipeline.scoring import features_and_reader
from fraudlab.serving.live.core import CorePipeline, CoreState
from fraudlab.serving.live.scorer import LiveScorer

STREAM_FROM, HUB_PAYMENTS, BLOCK = "2019-12-20", 100_000, 100


def run(
    part: str = "gat,embeddings,temporal", payments: int = 1_000, seed: int = 0, compiled: int = 1
) -> dict[str, Any]:
    torch.set_num_threads(1)
    bank = simulate_bank(seed=seed)
    later = bank.table.since(STREAM_FROM).rows
    raw = bank.transactions.with_row_index("id")[later["source_row"]]
    result: dict[str, Any] = {"value": None, "unit": "times faster than the faster rival"}
    for kind in part.split(","):
        table, stream = bank.table, raw
        if kind == "gat":
            table = simulate_activity(bank).table
            stream = raw.hstack(table.since(STREAM_FROM).rows.select(Device="device", IP="ip"))
        settings = pipeline.Settings(model=kind, legitimate_share=0.1, seed=seed, device="cpu")
        engine = CorePipeline(pipeline.train(table.before(STREAM_FROM), settings))
        if kind == "gat":
            shapes = {"bank": table, "hub": _with_hub(table, seed)}
            result |= {
                name: _race(engine, each, payments, compiled) for name, each in shapes.items()
            }
            result["value"] = min(result["bank"]["times_faster"].values())
        result[kind] = _whole_scores(engine, stream.to_dicts(), payments)
    return result | {"hardware": hardware()}


def _timed(function: Callable[[Any], Any], inputs: Iterable[Any]) -> list[tuple[Any, float]]:
    answers = []
    for each in inputs:
        started = time.perf_counter()
        answers.append((function(each), 1e3 * (time.perf_counter() - started)))
    return answers


def _latency(answers: list[tuple[Any, float]]) -> list[float]:
    scored = [taken for answer, taken in answers if answer is not None]
    return np.percentile(scored, [50, 99]).round(3).tolist()


def _race(engine: CorePipeline, table: Table, payments: int, compiled: int) -> dict[str, Any]:
    """The GAT alone, on the same payments and in turns. Every side is handed their features.

    The rivals have all rows in advance, so adding one to the live index is timed apart. One rival
    masks the entities' columns, as `k_hop_subgraph` masks edges. One searches the batch code's
    index, and one does so for a module from `torch.compile`, which needs a C++ compiler.
    """
    table = table.with_rows(
        in_time_order(table.rows.with_columns(id=pl.int_range(pl.len()).cast(str)))
    )
    start, events = table.rows_before(STREAM_FROM), table.rows.select(list(engine.schema))
    at = pl.int_range(start, min(len(table), start + payments), dtype=pl.UInt32, eager=True)
    state = engine.build(events.head(start), table.clock[start])
    features, graph = features_and_reader(engine.model, table, at)
    features, network = features.to_numpy(order="c")[:, None], graph.network
    ids = (
        table.rows.slice(graph.first)
        .select(pl.col(table.entities).to_physical().cast(int).fill_null(-1))
        .to_numpy()
        .T
    )

    def live(event: dict[str, Any]) -> float:
        return state.reader.read(event, features[len(state.index.added)])[0]

    def add(event: dict[str, Any]) -> None:
        state.reader.add(event, state.index.add(event))

    def through(module: Any) -> Callable[[int], float]:
        return lambda row: module(graph.batch([row], features[row - start])).item()

    def masks(row: int) -> float:
        node = row - graph.first
        ends = graph.clock.searchsorted([graph.clock[node] - network.windows[0], graph.clock[node]])
        for latest, column in zip(graph.latest[node], ids, strict=True):
            if column[node] >= 0:
                found = ends[0] + np.flatnonzero(column[slice(*ends)] == column[node])[::-1]
                latest[: len(found)] = found[: len(latest)]
        return rivals["sorted_index"](row)

    rivals = {"sorted_index": through(network.module), "masks": masks}
    if compiled:
        rivals["compiled"] = through(torch.compile(network.module, dynamic=True))
    answers: dict[str, list] = {name: [] for name in ("live", "adding", *rivals)}
    with torch.inference_mode():
        for block in at.to_frame().iter_slices(BLOCK):
            rows = block.to_series()
            for event in events[rows].to_dicts():
                answers["live"] += _timed(live, [event])
                answers["adding"] += _timed(add, [event])
            for name, rival in rivals.items():
                answers[name] += _timed(rival, rows)
    adding = np.median([taken for _, taken in answers.pop("adding")])
    latency = {name: _latency(each) for name, each in answers.items()}
    scores = np.array([[score for score, _ in each] for each in answers.values()])
    return latency | {
        "times_faster": {name: round(latency[name][0] / latency["live"][0], 2) for name in rivals},
        "adding_to_the_index_ms": round(float(adding), 3),
        "largest_difference": float(np.ptp(scores, axis=0).max()),
    }


def _with_hub(table: Table, seed: int) -> Table:
    """One merchant takes 100,000 earlier payments from strangers, and every streamed one."""
    hub = pl.lit("hub", pl.Categorical)
    crowd = (
        table.since("2019-11-01")
        .before(STREAM_FROM)
        .rows.sample(HUB_PAYMENTS, with_replacement=True, seed=seed)
    )
    card = pl.format("stranger{}", pl.int_range(pl.len()) % 5_000).cast(pl.Categorical)
    parts = (
        table.before(STREAM_FROM).rows,
        crowd.with_columns(card=card, merchant=hub),
        table.since(STREAM_FROM).rows.with_columns(merchant=hub),
    )
    return table.with_rows(in_time_order(pl.concat(parts)))


def _whole_scores(engine: CorePipeline, stream: list[dict], payments: int) -> dict[str, Any]:
    """Features, XGBoost and any network. The larger history has ten times the cards."""
    past = engine.history().select(list(engine.schema))
    names = pl.col("id", "card").cast(pl.String)
    copies = [past.with_columns(names + f"/{n}").cast(past.schema) for n in range(9)]
    result = {"service": _service(engine, stream, payments)}
    for name, rows in {"usual": past, "ten_times": pl.concat([past, *copies])}.items():
        state = engine.build(rows, engine.model.trained_until)
        answers = _timed(_score_and_add(state), [engine.read(raw) for raw in stream[:payments]])
        result[name] = {"live": _latency(answers), "rows": len(rows)}
    return result


def _score_and_add(state: CoreState) -> Callable[[Any], Any]:
    return lambda event: (state.score(event), state.add(event))[0]


def _service(engine: CorePipeline, stream: list[dict], payments: int) -> dict[str, Any]:
    """From a raw payment to its acknowledgement, with the write to disk."""
    engine.period = lambda clock: 0  # so that a rebuild runs only when one is asked for
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveScorer(engine, Path(folder) / "db") as scorer,
    ):

        def score(raw: dict) -> float | None:
            return scorer.score(raw).score

        quiet, busy = _timed(score, stream[:payments]), []
        started, rebuild = time.perf_counter(), scorer.rebuild()
        for raw in stream[payments:]:
            if not rebuild.done():
                busy += _timed(score, [raw])
                time.sleep(0.005)
        rebuild.result()
        seconds = time.perf_counter() - started
    return {
        "quiet": _latency(quiet),
        "during_rebuild": _latency(busy),
        "slowest_during_rebuild": round(max(taken for _, taken in busy), 1),
        "events_during_rebuild": len(busy),
        "rebuild_seconds": round(seconds, 1),
    }
