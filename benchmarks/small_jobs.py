"""Scoring 100 new rows, and opening a live scorer, with a history and with ten times as much.

`--out` keeps the models for a later run. The two calls are timed with the libraries and the model
loaded, and the best of three counts.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.commands import NEW_ROWS, measure
from benchmarks.measure import hardware, isolated

SIZES = 300_000, 3_000_000


def prepare(folder: Path, rows: int, model: str) -> None:
    import fraudlab
    from fraudlab.datasets import simulate_bank

    bank = simulate_bank(rows + NEW_ROWS)
    payments = bank.transactions[bank.table.rows["source_row"]]
    payments.tail(NEW_ROWS).write_csv(folder / "new.csv")
    fraudlab.train(payments.head(rows), None, model, folder / "model", device="cpu")


def calls(folder: Path) -> dict[str, float]:
    import fraudlab

    def seconds(call: Callable[[Any, Path], Any]) -> float:
        model = fraudlab.load_model(folder / "model", "cpu")  # so that it has nothing cached
        with tempfile.TemporaryDirectory() as scratch:
            started = time.perf_counter()
            call(model, Path(scratch) / "live.db")
            return round(time.perf_counter() - started, 3)

    jobs = {
        "function": lambda model, _: fraudlab.score(model, folder / "new.csv"),
        "opening": lambda model, database: fraudlab.live_scorer(model, database).close(),
    }
    return {name: min(seconds(job) for _ in range(3)) for name, job in jobs.items()}


def run(model: str = "history", out: str = "") -> dict[str, Any]:
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for rows in SIZES:
            if not (folder := Path(out or scratch) / f"{model}-{rows}").is_dir():
                folder.mkdir(parents=True)
                isolated(prepare, folder, rows, model)
            results[rows] = isolated(calls, folder)[0]
            command = (measure("score model new.csv --out scores.csv", folder) for _ in range(3))
            results[rows]["command"] = min(each["seconds"] for each in command)
    small, large = results.values()
    growth = {name: round(large[name] / small[name], 2) for name in small}
    return {
        "value": max(growth.values()),
        "unit": "times as long with ten times the history",
        "growth": growth,
        "seconds": results,
        "hardware": hardware(),
    }
