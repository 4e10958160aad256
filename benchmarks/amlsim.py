"""Trees on graph aggregates, beside trees on an account's own transfers, on AMLSim."""

from typing import Any

from benchmarks.node_splits import over_splits
from fraudlab.datasets import public
from fraudlab.datasets.amlsim import read_amlsim
from fraudlab.evaluation import average_precision
from fraudlab_support.node_classification import amlsim_task


def run(seed: int = 0, learning_rate: float = 0.05) -> dict[str, Any]:
    task = amlsim_task(read_amlsim(public.find("amlsim") or public.get("amlsim")))
    result = over_splits(task, average_precision, seed, learning_rate)
    return result | {"unit": "mean test average precision"}
