"""From a CSV file to scores, stage by stage, against other libraries.

Every side computes the columns of the benchmark `history`, fits XGBoost with the same settings to
the same sample of the first four fifths, and scores the last fifth. Each runs in a process of its
own, once its libraries are loaded. Only `read_table` also checks the file.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas
import polars as pl
import xgboost

from benchmarks.history import DELAY, LENGTHS, MAPPING, entity_features, payments
from benchmarks.measure import hardware, isolated
from benchmarks.window_rivals import RIVALS
from fraudlab.datasets import from_frame, read_table
from fraudlab.evaluation import average_precision
from fraudlab.evaluation.sampling import sample_legitimate
from fraudlab.models.xgboost import DEFAULT_ROUNDS, PARAMETERS

LEGITIMATE_ROWS, ENTITIES = 200_000, list(MAPPING.entities)
READERS = {
    "Polars": lambda path: pl.read_csv(path, schema_overrides={"time": pl.Datetime}),
    "DuckDB": lambda path: duckdb.read_csv(str(path)).pl(),
    "pandas": lambda path: pl.from_pandas(pandas.read_csv(path, engine="pyarrow")),
}


class Stopwatch(dict[str, float]):
    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self[name] = round(time.perf_counter() - started, 2)


def write_export(path: Path, shape: str, rows: int) -> list[str]:
    """In the order of `read_table`, so that all sides draw one sample. Returns the columns."""
    frame = payments(shape, rows).with_columns(pl.col(ENTITIES).to_physical())
    frame = frame[from_frame(frame, MAPPING).rows["source_row"]]
    frame.write_csv(path, datetime_format="%F %T")
    few = frame.head(10).with_columns(pl.col("time").dt.epoch("s"))
    return RIVALS["pandas"](few, ENTITIES, LENGTHS, DELAY).columns


def one_side(side: str, path: Path, columns: list[str]) -> dict[str, Any]:
    path.with_name("few.csv").write_bytes(b"".join(path.open("rb").readlines(10_000)))
    workflow(side, path.with_name("few.csv"), columns)  # loads code that is loaded late
    return workflow(side, path, columns)


def workflow(side: str, path: Path, columns: list[str]) -> dict[str, Any]:
    watch, ours = Stopwatch(), side == "fraudlab"
    with watch.stage("read"):
        table = read_table(path, MAPPING) if ours else READERS[side.split(",")[0]](path)
    with watch.stage("features"):
        labels = (table.rows if ours else table)["label"].to_numpy()
        past = labels[: len(labels) * 4 // 5]
        fitted, weights = sample_legitimate(past, min(1, LEGITIMATE_ROWS / (past == 0).sum()))
        at = pl.Series(np.append(fitted, np.arange(len(past), len(labels))), dtype=pl.UInt32)
        if ours:
            features = entity_features(table, at)
        else:
            frame = table.with_columns(pl.col("time").dt.epoch("s"))
            features = RIVALS[side](frame, ENTITIES, LENGTHS, DELAY)[at]
        matrix = features.select(columns).to_numpy(order="c")
    with watch.stage("fit"):
        rows = xgboost.QuantileDMatrix(
            matrix[: len(fitted)], labels[fitted], weight=weights, max_bin=PARAMETERS["max_bin"]
        )
        trees = xgboost.train(PARAMETERS, rows, DEFAULT_ROUNDS)
    with watch.stage("score"):
        scores = trees.inplace_predict(matrix[len(fitted) :])
    return {
        "seconds": round(sum(watch.values()), 2),
        "stages": dict(watch),
        "average_precision": round(average_precision(labels[len(past) :], scores), 4),
    }


def race(shape: str, rows: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        columns, _ = isolated(write_export, path := Path(scratch) / "payments.csv", shape, rows)
        runs = {side: isolated(one_side, side, path, columns) for side in ("fraudlab", *RIVALS)}
    sides = {side: found | {"peak_gb": peak} for side, (found, peak) in runs.items()}
    fastest = min(sides[side]["seconds"] for side in RIVALS)
    return {"times_faster": round(fastest / sides["fraudlab"]["seconds"], 2), **sides}


def run(shapes: str = "handbook,bank", rows: int = 0) -> dict[str, Any]:
    results = {shape: race(shape, rows) for shape in shapes.split(",")}
    return {
        "value": next(iter(results.values()))["times_faster"],
        "unit": "times faster than the fastest rival",
        **results,
        "hardware": hardware(),
    }
