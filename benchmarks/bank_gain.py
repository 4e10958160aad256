"""What the default `train` gains over `--model history` on the bank with devices, in 2019."""

from typing import Any

from benchmarks.in_time import against_history
from fraudlab.datasets import simulate_bank
from fraudlab.datasets.bank.activity import simulate_activity


def run(
    rows: int = 300_000,
    seeds: int = 3,
    model: str = "auto",
    slow_rings: float = 0.0,
    null_world: int = 0,
    shuffled: int = 0,
) -> dict[str, Any]:
    banks = (
        simulate_bank(rows, seed, bool(null_world), slow_rings=slow_rings) for seed in range(seeds)
    )
    tables = (simulate_activity(bank).table for bank in banks)
    result = against_history(tables, "2018-12-25", "2019-01-01", model, shuffled)
    return {"value": result["gain"], "unit": "gain in test average precision", **result}
