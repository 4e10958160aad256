"""Will this rating be negative? The default `train` and `score` on Bitcoin OTC's real ratings."""

from typing import Any

from benchmarks.in_time import against_history
from fraudlab.datasets import public
from fraudlab.datasets.bitcoin_otc import read_bitcoin_otc

TRAIN_UNTIL, TEST_FROM = "2013-12-28T04:09:05", "2013-12-29T04:09:05"  # the last 15% are tested


def run(seeds: int = 3, model: str = "auto", shuffled: int = 0) -> dict[str, Any]:
    table = read_bitcoin_otc(public.find("bitcoin_otc") or public.get("bitcoin_otc"))
    result = against_history([table] * seeds, TRAIN_UNTIL, TEST_FROM, model, shuffled)
    return {"value": result["average_precision"], "unit": "test average precision", **result}
