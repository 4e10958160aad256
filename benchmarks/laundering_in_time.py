"""The default `train` on AMLGentex's days before 123, and `score` from day 130 on."""

from typing import Any

from benchmarks.amlgentex import MAPPING, read_transfers
from benchmarks.in_time import against_history
from fraudlab.datasets import from_frame


def run(
    transfers: str = "", seeds: int = 3, model: str = "auto", shuffled: int = 0
) -> dict[str, Any]:
    table = from_frame(read_transfers(transfers), MAPPING)
    result = against_history([table] * seeds, 123, 130, model, shuffled)
    return {"value": result["average_precision"], "unit": "test average precision", **result}
