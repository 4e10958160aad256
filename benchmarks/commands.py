"""Each command's time and peak memory on the simulated bank, and how they grow with the table.

`--commands` and `--sizes` are lists such as "train,score". `--out` keeps the tables and models, so
that a later run can leave out `simulate` and `train`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.measure import hardware, isolated
from fraudlab.errors import FraudlabError

SIZELESS = {"help": "--help", "list": "data list", "doctor": "doctor"}
SIZED = {
    "simulate": "data simulate --rows {rows} --out bank.csv",
    "train": "train bank.csv --out model",
    "score": "score model bank.csv --out scores.csv",
    "score_new": "score model new.csv --out scores.csv",
    "assess": "assess bank.csv --out report",
    "export": "serve model --export {scratch}",
    # A week's work, on the same bank with ids. Each step needs those before it.
    "week_train": "train early.parquet --columns bank.toml --model history --out week",
    "update": "score week late.parquet --update --out scores.csv",
    "label": "label week chargebacks.csv",
    "explain": "explain week late.parquet --out {scratch}",
    "monitor": "monitor week --out {scratch}",
    "retrain": "train week --out {scratch}/new",
}
NEW_ROWS = 100


def measure(
    command: str, folder: Path, rows: int = 0, python: Path | str = sys.executable
) -> dict[str, float]:
    """Linux counts this process's own peak in a child's, so nothing large is imported here."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [word.format(rows=rows, scratch=scratch) for word in command.split()]
        started = time.perf_counter()
        with subprocess.Popen(
            [python, "-m", "fraudlab", *words], cwd=folder, stdout=subprocess.DEVNULL
        ) as process:
            _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        raise FraudlabError(f"`fraudlab {' '.join(words)}` failed.")
    return {
        "seconds": round(seconds, 2),
        "cpu_seconds": round(used.ru_utime + used.ru_stime, 2),
        "peak_gb": round(used.ru_maxrss * 1024 / 1e9, 2),
    }


def write_new_rows(folder: Path) -> None:
    """The bank's last payments again, as if made on the first day of the next year."""
    import polars as pl

    payments = pl.scan_csv(folder / "bank.csv", infer_schema=False)
    last = payments.top_k(NEW_ROWS, by=pl.col("Year", "Month", "Day").cast(pl.Int32))
    last = last.with_columns(pl.col("Year").cast(pl.Int32) + 1, Month=1, Day=1)
    last.sink_csv(folder / "new.csv")


def write_week(folder: Path) -> None:
    """The last tenth of the payments comes without labels, and its frauds as a list."""
    import json
    from dataclasses import asdict

    import polars as pl

    from fraudlab.datasets import read_table, tabformer

    payments = pl.read_csv(folder / "bank.csv", infer_schema=False).with_row_index("id")
    payments = payments[read_table(folder / "bank.csv").rows["source_row"]]
    late, label = payments.tail(len(payments) // 10), tabformer.MAPPING.label
    payments.head(-len(late)).write_parquet(folder / "early.parquet")
    late.drop(label).write_parquet(folder / "late.parquet")
    late.filter(pl.col(label) == "Yes").select("id").write_csv(folder / "chargebacks.csv")
    settings = asdict(tabformer.MAPPING) | {"id": "id"}
    entities = {f"entities.{kind}": column for kind, column in settings.pop("entities").items()}
    lines = [
        f"{key} = {json.dumps(value)}" for key, value in (settings | entities).items() if value
    ]
    (folder / "bank.toml").write_text("\n".join(lines))


def run(commands: str = "", sizes: str = "300000,3000000", out: str = "") -> dict[str, Any]:
    names = commands.replace(",", " ").split() or [*SIZELESS, *SIZED]
    if unknown := [name for name in names if name not in SIZELESS | SIZED]:
        raise FraudlabError(f"There is no '{unknown[0]}' here: use {', '.join(SIZELESS | SIZED)}.")
    sized, counts = [name for name in SIZED if name in names], sorted(map(int, sizes.split(",")))
    results: dict[str, Any] = {name: {} for name in sized}
    with tempfile.TemporaryDirectory() as scratch:
        results |= {n: measure(SIZELESS[n], Path(scratch)) for n in SIZELESS if n in names}
        for rows in counts:
            folder = Path(out or scratch) / str(rows)
            folder.mkdir(parents=True, exist_ok=True)
            for name in sized:
                if prepare := {"score_new": write_new_rows, "week_train": write_week}.get(name):
                    isolated(prepare, folder)
                results[name][rows] = measure(SIZED[name], folder, rows)
    growth = [
        results[name][counts[-1]][figure] / results[name][counts[0]][figure]
        for name in sized
        for figure in ("cpu_seconds", "peak_gb")
    ]
    return {
        "value": round(max(growth, default=1), 1),
        "unit": f"times the CPU time or memory, for {counts[-1] / counts[0]:g} times the rows",
        **results,
        "hardware": hardware(),
    }
