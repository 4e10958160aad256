"""Entity resolution on FEBRL's 5,000 records, with the social-security column and without.

`resolve` never sees `rec_id`, and has its default settings but for the last figure. Beside it is an
exact match: on the number, or else on name and date of birth.
"""

import time
from dataclasses import asdict
from typing import Any

import polars as pl

from benchmarks.measure import hardware
from fraudlab.datasets import public
from fraudlab.entities.identity import REQUIRED, normalise
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.pipeline.resolution import resolve
from fraudlab_support.febrl import read_febrl
from fraudlab_support.matching import exact_groups


def run(seed: int = 0) -> dict[str, Any]:
    records, person = read_febrl(public.find("febrl") or public.get("febrl"))

    def side(table: pl.DataFrame, exact_on: tuple[str, ...], **options: Any) -> dict[str, float]:
        started = time.perf_counter()
        entity = resolve(table, seed=seed, **options).entity
        seconds = time.perf_counter() - started
        exact = cluster_quality(exact_groups(normalise(table), exact_on), person)
        figures = asdict(cluster_quality(entity, person)) | {"exact_match_f1": exact.f1}
        return {k: round(v, 4) for k, v in figures.items()} | {"seconds": round(seconds, 1)}

    without = records.drop("national_id")
    with_number = side(records, ("national_id",))
    return {
        "value": with_number["f1"],
        "unit": "pairwise F1",
        "with_social_security": with_number,
        "without_social_security": side(without, REQUIRED),
        "without_it_or_the_household_rule": side(without, REQUIRED, households=False),
        "hardware": hardware(),
    }
