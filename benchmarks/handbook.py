"""`fraudlab train` and `score` on the Fraud Detection Handbook's table, under its protocol.

Train up to 31 July 2018 and test on 8-14 August. Each test day leaves out the cards whose fraud
since 25 July was known by then. `--weeks-earlier` moves every date back, to develop on.
"""

import json
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from statistics import mean
from typing import Any

import polars as pl

from fraudlab.datasets import public
from fraudlab.evaluation import compare

BEST_PUBLISHED = 0.667  # Le Borgne et al.'s LSTM with attention
MAPPING = """\
time = "TX_DATETIME"
label = "TX_FRAUD"
label_delay = "7d"
amount = "TX_AMOUNT"
id = "TRANSACTION_ID"

[entities]
card = "CUSTOMER_ID"
merchant = "TERMINAL_ID"
"""
DAY = pl.col("TX_DATETIME").dt.date()


def protocol_rows(payments: pl.DataFrame, last_training_day: date) -> pl.DataFrame:
    first_day = last_training_day + timedelta(8)
    frauds = payments.filter(pl.col("TX_FRAUD") == 1, DAY.ge(last_training_day - timedelta(6)))
    blocked = frauds.group_by("CUSTOMER_ID").agg(blocked_from=DAY.min() + timedelta(8))
    return (
        payments.filter(DAY.is_between(first_day, first_day + timedelta(6)))
        .join(blocked, on="CUSTOMER_ID", how="left", maintain_order="left")
        .filter(pl.col("blocked_from").is_null() | DAY.lt(pl.col("blocked_from")))
    )


def run(weeks_earlier: int = 0, seeds: int = 3) -> dict[str, Any]:
    runs = [one_run(weeks_earlier, seed, "auto") for seed in range(seeds)]
    means = {name: mean(each[name] for each in runs) for name in ("value", "graph_free")}
    return means | {"unit": "average precision", "best_published": BEST_PUBLISHED, "runs": runs}


def one_run(weeks_earlier: int, seed: int, model: str) -> dict[str, Any]:
    source = public.find("handbook") or public.get("handbook")
    payments = pl.read_parquet(source)
    last_day = date(2018, 7, 31) - timedelta(weeks=weeks_earlier)
    payments = payments.filter(DAY.le(last_day + timedelta(14)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "columns.toml").write_text(MAPPING)
        payments.filter(DAY.le(last_day)).write_parquet(folder / "past.parquet")
        payments.filter(DAY.gt(last_day)).write_parquet(folder / "rest.parquet")
        started = time.perf_counter()
        scores = _scores(folder, model, seed)
        seconds = time.perf_counter() - started
        kept = json.loads((folder / "model" / "manifest.json").read_bytes())["model"]
        graph_free = scores if model == "history" else _scores(folder, "history", seed)
    test = protocol_rows(payments, last_day).with_columns(pl.col("TRANSACTION_ID").cast(pl.String))
    for scored in (scores, graph_free.rename({"score": "graph_free"})):
        test = test.join(scored, on="TRANSACTION_ID", maintain_order="left")
    arguments = test["TX_FRAUD"], test.select("score", "graph_free").to_dict(), test["CUSTOMER_ID"]
    result, gain = compare(*arguments), compare(*arguments, against="graph_free")["score"]
    return {
        "value": result["score"].value,
        "interval": [result["score"].low, result["score"].high],
        "model_kept": kept,
        "graph_free": result["graph_free"].value,
        "gain_over_graph_free": [gain.value, gain.low, gain.high],
        "seconds": round(seconds, 1),
        "test_rows": test.height,
        "test_frauds": test["TX_FRAUD"].sum(),
    }


def _scores(folder: Path, model: str, seed: int) -> pl.DataFrame:
    for command in (
        f"train past.parquet --columns columns.toml --out model --model {model} --seed {seed}",
        "score model rest.parquet --out scores.parquet",
    ):
        subprocess.run([sys.executable, "-m", "fraudlab", *command.split()], cwd=folder, check=True)
    return pl.read_parquet(folder / "scores.parquet").drop("in_training_period")
