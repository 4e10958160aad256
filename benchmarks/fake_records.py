"""Entity resolution on Splink's 1,000 generated records, which have few details and many errors.

Neither side sees `cluster`, and `resolve` has its default settings. Splink has its demonstration's
comparisons and training, and two more blocking rules, without which it finds about half the pairs.
"""

import time
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
import splink.comparison_library as library
from splink import Linker, SettingsCreator, block_on

from benchmarks.measure import hardware
from fraudlab.datasets import public
from fraudlab.entities.linkage import offline_database, quiet_splink
from fraudlab.evaluation.clusters import cluster_quality
from fraudlab.pipeline.resolution import cluster, resolve


def run(seed: int = 0) -> dict[str, Any]:
    rows = pl.read_csv(public.find("fake_records") or public.get("fake_records"))
    person, records = rows["cluster"], rows.drop("cluster", "unique_id")

    def quality(entity: np.ndarray) -> dict[str, float]:
        return {k: round(v, 4) for k, v in asdict(cluster_quality(entity, person)).items()}

    started = time.perf_counter()
    ours = quality(resolve(records, seed=seed).entity)
    seconds = time.perf_counter() - started
    pairs = _splink_pairs(records, seed)
    theirs = {
        bits: quality(cluster(pairs.filter(pl.col("match_weight") >= bits), len(records)))
        for bits in range(-6, 7)
    }
    best = max(theirs, key=lambda bits: theirs[bits]["f1"])
    return {
        "value": ours["f1"],
        "unit": "pairwise F1",
        "resolve": ours | {"seconds": round(seconds, 1)},
        "without_the_household_rule": quality(resolve(records, households=False, seed=seed).entity),
        "splink": theirs[0],
        "splink_at_its_best_threshold": theirs[best] | {"bits": best},
        "hardware": hardware(),
    }


@quiet_splink()
def _splink_pairs(records: pl.DataFrame, seed: int) -> pl.DataFrame:
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=[
            library.NameComparison("first_name"),
            library.NameComparison("surname"),
            library.DateOfBirthComparison("dob", input_is_string=True),
            library.ExactMatch("city").configure(term_frequency_adjustments=True),
            library.EmailComparison("email"),
        ],
        blocking_rules_to_generate_predictions=[
            block_on(name) for name in ("first_name", "surname", "dob", "email")
        ],
    )
    table = offline_database().register(records.with_row_index("unique_id").to_arrow())
    linker = Linker(table, settings, log_level=None)
    plain_matches = [
        "l.first_name = r.first_name AND levenshtein(l.dob, r.dob) <= 1",
        "l.surname = r.surname AND levenshtein(l.dob, r.dob) <= 1",
        "l.first_name = r.first_name AND levenshtein(l.surname, r.surname) <= 2",
        block_on("email"),
    ]
    linker.training.estimate_probability_two_random_records_match(plain_matches, recall=0.7)
    linker.training.estimate_u_using_random_sampling(1e6, seed + 1)
    for rule in (block_on("first_name", "surname"), block_on("dob")):
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    pairs = linker.inference.predict().as_duckdbpyrelation().pl()
    return pairs.select("match_weight", a="unique_id_l", b="unique_id_r")
