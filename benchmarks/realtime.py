"""The live scorers, one payment at a time: latency, equal output, and memory.

`--part` is "two_hop", "service" or "memory", or several with commas. Latencies are wall-clock
milliseconds with one thread for torch, as [median, 99th percentile].
"""

import gc
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from benchmarks.measure import hardware
from benchmarks.realtime_rivals import FromEdgeTensors, from_sorted_index
from fraudlab import pipeline
from fraudlab.datasets import Bank, simulate_bank
from fraudlab.datasets.bank.activity import simulate_activity
from fraudlab.features.accounts import AccountHistory
from fraudlab.graphs.accounts import LINKS
from fraudlab.models.attention import AccountNetwork
from fraudlab.models.focal import train_attention
from fraudlab.serving.live.core import CorePipeline
from fraudlab.serving.live.scorer import Engine, LiveScorer, State
from fraudlab.serving.live.two_hop import TwoHop

STREAM_FROM = pl.datetime(2019, 12, 20)
IS_PAST, IS_PAYMENT = pl.col("time") < STREAM_FROM, pl.col("merchant").is_not_null()
HUB_PAYMENTS, BLOCK = 100_000, 100


def run(
    part: str = "two_hop,service,temporal,memory", payments: int = 1_000, seed: int = 0
) -> dict[str, Any]:
    torch.set_num_threads(1)
    bank = simulate_bank(seed=seed)
    events = simulate_activity(bank).events.filter(pl.col("time").dt.year() == 2019)
    network = train_attention(
        AccountHistory.of(events), bank.table.clock_at("2019-12-01"), seed=seed
    )
    engine = TwoHop(network)
    events = events.with_row_index("id").select(list(engine.schema)).cast(engine.schema)
    result: dict[str, Any] = {"value": None, "unit": "times faster than the faster rival"}
    if "two_hop" in part:
        recent = events.filter(pl.col("time") >= STREAM_FROM - timedelta(38))
        graphs = {"bank": events, "ten_times": _ten_times(recent), "hub": _with_hub(recent, seed)}
        result |= {name: _race(network, each, payments) for name, each in graphs.items()}
        result["value"] = min(result["bank"]["times_faster"].values())
    if "service" in part:
        stream = events.filter(~IS_PAST).to_dicts()
        result["two_hop_service"] = _service(engine, events.filter(IS_PAST), stream, payments)
        result |= _core(bank, "embeddings", payments, seed)
    if "temporal" in part:
        result |= _core(bank, "temporal", payments, seed)
    if "memory" in part:
        result["memory_by_day"] = _memory(engine, events)
    return result | {"hardware": hardware()}


def _timed(function: Callable[[Any], Any], inputs: Iterable[Any]) -> list[tuple[Any, float]]:
    answers = []
    for each in inputs:
        started = time.perf_counter()
        answers.append((function(each), 1e3 * (time.perf_counter() - started)))
    return answers


def _latency(answers: list[tuple[Any, float]]) -> list[float]:
    scored = [taken for answer, taken in answers if answer is not None]
    return np.percentile(scored, [50, 99]).round(2).tolist()


def _built(engine: Engine, past: pl.DataFrame) -> State:
    now = past["time"].dt.epoch("s")[-1]
    oldest = now - engine.look_back - engine.slack
    return engine.build(past.filter(pl.col("time").dt.epoch("s") >= oldest), now)


def _score_and_add(state: State) -> Callable[[Any], Any]:
    return lambda event: (state.score(event), state.add(event))[0]


def _race(network: AccountNetwork, events: pl.DataFrame, payments: int) -> dict[str, Any]:
    """The sides take turns, a block of events each, on the same payments."""
    state = _built(TwoHop(network), events.filter(IS_PAST))
    history = AccountHistory.of(events)
    rivals = {
        "edge_tensors": FromEdgeTensors(network, history),
        "sorted_index": from_sorted_index(network, history),
    }
    rivals["sorted_index"](history.payments[-1])  # it sorts on first use
    stream = events.with_row_index("number").filter(~IS_PAST)
    answers: dict[str, list] = {name: [] for name in ("live", *rivals)}
    for block in stream.filter(IS_PAYMENT.cum_sum() <= payments).iter_slices(BLOCK):
        scored = _timed(_score_and_add(state), block.to_dicts())
        answers["live"] += [each for each in scored if each[0] is not None]
        for name, rival in rivals.items():
            answers[name] += _timed(rival, block.filter(IS_PAYMENT)["number"])
    latency = {name: _latency(each) for name, each in answers.items()}
    scores = np.array([[score for score, _ in each] for each in answers.values()])
    return latency | {
        "times_faster": {name: round(latency[name][0] / latency["live"][0], 1) for name in rivals},
        "largest_difference": float(np.ptp(scores, axis=0).max()),
        "edges": state.graph.edges,
    }


def _copies(rows: pl.DataFrame, renamed: Iterable[str]) -> pl.DataFrame:
    names = pl.col(*renamed).cast(pl.String)
    return pl.concat([rows.with_columns(names + f"/{n}") for n in range(10)]).cast(rows.schema)


def _ten_times(events: pl.DataFrame) -> pl.DataFrame:
    """Ten copies of the bank side by side."""
    return _copies(events, ["id", "account", "card", *LINKS]).sort("time", maintain_order=True)


def _with_hub(events: pl.DataFrame, seed: int) -> pl.DataFrame:
    """One merchant takes 100,000 earlier payments from strangers, and every streamed one."""
    past = events.filter(IS_PAST, IS_PAYMENT, ~pl.col("online"))
    number = pl.int_range(pl.len())
    crowd = past.sample(HUB_PAYMENTS, with_replacement=True, seed=seed).with_columns(
        id=pl.format("crowd{}", number),
        account=pl.format("stranger{}", number % 5_000),
        merchant=pl.lit("hub"),
    )
    moved = pl.when(IS_PAYMENT & ~IS_PAST).then(pl.lit("hub")).otherwise("merchant")
    return pl.concat([events.with_columns(merchant=moved), crowd]).sort("time", maintain_order=True)


def _service(engine: Engine, missed: Any, stream: list[dict], payments: int) -> dict[str, Any]:
    """From a raw payment to its acknowledgement, with the write to disk."""
    engine.period = lambda clock: 0  # so that a rebuild runs only when one is asked for
    with (
        tempfile.TemporaryDirectory() as folder,
        LiveScorer(engine, Path(folder) / "db", missed) as scorer,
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


def _core(bank: Bank, model: str, payments: int, seed: int) -> dict[str, Any]:
    """With ten times the history, there are ten times the cards, at the same merchants."""
    settings = pipeline.Settings(model=model, legitimate_share=0.1, seed=seed, device="cpu")
    engine = CorePipeline(pipeline.train(bank.table.before("2019-12-20"), settings))
    later = bank.table.since("2019-12-20").rows["source_row"]
    stream = bank.transactions.with_row_index("id")[later].to_dicts()
    past = engine.history().select(list(engine.schema))
    result = {f"{model}_service": _service(engine, None, stream, payments)}
    larger = pl.concat([past, _copies(past, ["id", "card"]).head(9 * len(past))])
    for name, rows in {model: past, f"{model}_ten_times": larger}.items():
        state = engine.build(rows, engine.model.trained_until)
        answers = _timed(_score_and_add(state), [engine.read(raw) for raw in stream[:payments]])
        result[name] = {"live": _latency(answers), "rows": len(rows)}
    return result


def _memory(engine: TwoHop, events: pl.DataFrame) -> dict[int, dict[str, float]]:
    """Ninety days with no rebuild, so that lazy expiry alone holds the memory down."""
    day = (pl.col("time") - pl.datetime(2019, 10, 1)).dt.total_hours() // 24
    state, result = _built(engine, events.filter(pl.col("time").dt.month() < 10)), {}
    events = events.filter(pl.col("time").dt.month() >= 10)
    for until in (0, 30, 60, 90):
        for event in events.filter(day.is_between(until - 30, until, "left")).iter_rows(named=True):
            state.add(event)
        result[until] = {"megabytes": _megabytes(state.graph), "edges": state.graph.edges}
    return result


def _megabytes(root: object) -> float:
    """Everything that `root` refers to. A process's own size would hide growth in freed memory."""
    seen, waiting, total = set(), [root], 0
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type):
            seen.add(id(each))
            total += sys.getsizeof(each)
            waiting += [*each, *each.values()] if type(each) is dict else gc.get_referents(each)
    return round(total / 1e6, 1)
