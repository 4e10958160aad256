"""Lesson 01's recipe in the pandas API and in Polars, from one CSV file to equal tables."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import hardware, isolated
from fraudlab.datasets import simulate_bank
from fraudlab.errors import FraudlabError
from fraudlab.hardware import pick_device, table_backend
from fraudlab_support import recipe_pandas, recipe_polars

RECIPES = {
    "pandas": recipe_pandas.preprocess,
    "polars": lambda path, _: recipe_polars.preprocess(path),  # always on the CPU
}


def write_export(path: Path, rows: int, seed: int) -> None:
    simulate_bank(rows, seed).transactions.write_csv(path)


def time_recipe(side: str, path: Path, device: str) -> float:
    """Seconds from file to table. The table is saved a column at a time, which adds no peak."""
    table_backend(device)  # its imports are not the recipe's time
    started = time.perf_counter()
    table = RECIPES[side](path, device)
    seconds = time.perf_counter() - started
    (folder := path.with_name(side)).mkdir()
    for name in table.columns:
        np.save(folder / name, table[name].to_numpy())
    return seconds


def require_equal(first: Path, second: Path) -> None:
    """The same columns, types and values. Floats may differ in their last digit."""
    for name in sorted({file.name for folder in (first, second) for file in folder.iterdir()}):
        a, b = np.load(first / name), np.load(second / name)
        close = 1e-6 if a.dtype.kind == "f" else 0
        if (a.dtype, a.shape) != (b.dtype, b.shape) or not np.allclose(a, b, close, 0):
            raise FraudlabError(f"The two recipes differ in column '{Path(name).stem}'.")


def run(rows: int = 10_000_000, seed: int = 0, device: str = "cpu") -> dict[str, Any]:
    """Peak memory is the whole process's, on the host, with the same imports on both sides."""
    device = pick_device(device)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "payments.csv"
        isolated(write_export, path, rows, seed)
        sides = {side: isolated(time_recipe, side, path, device) for side in RECIPES}
        require_equal(*map(path.with_name, RECIPES))
        file_gigabytes = path.stat().st_size / 1e9
    (pandas_seconds, pandas_peak), (polars_seconds, polars_peak) = sides.values()
    return {
        "value": round(pandas_seconds / polars_seconds, 2),
        "unit": "times faster than pandas",
        "rows": rows,
        "file_gigabytes": round(file_gigabytes, 2),
        "pandas_seconds": round(pandas_seconds, 2),
        "polars_seconds": round(polars_seconds, 2),
        "pandas_peak_gigabytes": pandas_peak,
        "polars_peak_gigabytes": polars_peak,
        "memory_ratio": round(polars_peak / pandas_peak, 2),
        "backend": table_backend(device).description,
        "hardware": hardware(device),
    }
