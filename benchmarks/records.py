"""Resolving 500,000 simulated records, thousands of which share each of four placeholders.

Beside it is an exact match on the national id, which a placeholder turns into one huge customer.
"""

import time
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from benchmarks.measure import hardware, isolated
from fraudlab.datasets import simulate_bank
from fraudlab.datasets.bank.records import PLACEHOLDERS, customer_records
from fraudlab.entities.identity import normalise, without_placeholders
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.pipeline.resolution import Resolution, resolve
from fraudlab_support.matching import exact_groups


def run(count: int = 500_000, seed: int = 0) -> dict[str, Any]:
    customers = customer_records(simulate_bank(seed=seed), count)
    (resolution, seconds), gigabytes = isolated(_timed, customers.records, seed)
    person, household = (customers.truth[name].to_numpy() for name in ("person", "household"))
    details = normalise(customers.records)
    fillers = normalise(customers.records.head(1).with_columns(pl.DataFrame(PLACEHOLDERS)))
    held, left = (
        table.select(pl.col(name).eq_missing(fillers[name][0]) for name in PLACEHOLDERS)
        for table in (details, without_placeholders(details))
    )
    a, b = resolution.links["a"], resolution.links["b"]
    share_one = (held.to_numpy()[a] & held.to_numpy()[b]).any(axis=1)

    def quality(entity: np.ndarray) -> dict[str, float]:
        figures = {k: round(v, 4) for k, v in asdict(cluster_quality(entity, person)).items()}
        people = np.bincount(np.unique([entity, person], axis=1)[0])
        return figures | {"most_people_in_an_entity": int(people.max())}

    return {
        "value": round(seconds, 1),
        "unit": "seconds",
        "records": count,
        "peak_gigabytes": gigabytes,
        "records_with_placeholder": held.sum().row(0, named=True),
        "placeholders_not_blanked": int(left.to_numpy().sum()),
        "strangers_linked": int(np.sum(household[a] != household[b])),
        "of_which_share_a_placeholder": int(np.sum((household[a] != household[b]) & share_one)),
        "links": len(a),
        "resolved": quality(resolution.entity),
        "exact_national_id": quality(exact_groups(details, ["national_id"]).to_numpy()),
        "hardware": hardware(),
    }


def _timed(records: pl.DataFrame, seed: int) -> tuple[Resolution, float]:
    started = time.perf_counter()
    return resolve(records, seed=seed), time.perf_counter() - started
