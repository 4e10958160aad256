"""Fellegi and Sunter's model of a matching pair, fitted by Splink with no labels."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

from fraudlab.entities.identity import (
    ADDRESS,
    BLOCKING_RULES,
    REQUIRED,
    block_numbers,
    surplus_records,
    window_numbers,
)
from fraudlab.errors import FraudlabError

# Pairs that agree on one of these teach the model about the other details. None is a detail that
# a household shares, or the model would learn that a match often has two different first names.
TEACHING_RULES = {"birthday": ["date_of_birth"], "full_name": ["given_name", "surname"]}
FEWEST_DUPLICATES = 50
ASSUMED_RECALL = 0.6  # share of matching pairs that agree on the whole name and date of birth
TEACHING_RECORDS = 50_000
_SWAPPED = "given_name_l = surname_r AND surname_l = given_name_r AND surname_l <> surname_r"


@contextmanager
def quiet_splink() -> Iterator[None]:
    """Splink logs every step, and warns of each level that one training pass did not meet."""
    logger = logging.getLogger("splink")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@quiet_splink()
def fit_linker(details: pl.DataFrame, seed: int = 0) -> Linker:
    """Learn what each kind of agreement is worth, from normalised details alone."""
    # Thousands of one person's records would make every agreement look like a coincidence.
    surplus = surplus_records(details)
    sample = details.select(pl.when(~surplus).then(pl.all()))
    rules = [rule for rule in BLOCKING_RULES if set(rule) <= set(details.columns)]
    numbers = [block_numbers(sample, rule) for rule in rules] + window_numbers(details)
    blocks = {f"block_{at}": block for at, block in enumerate(numbers)}
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=comparisons(details.columns),
        blocking_rules_to_generate_predictions=[block_on(name) for name in blocks],
        probability_two_random_records_match=prior_of_a_match(sample.filter(~surplus)),
        em_convergence=0.001,
        retain_intermediate_calculation_columns=True,
    )
    rows = details.with_columns(**blocks, **teaching_blocks(sample)).with_row_index("unique_id")
    training = offline_database().register(rows.filter(~surplus).to_arrow())
    linker = Linker(training, settings, log_level=None)
    # In one pass: the rarest levels need the whole sample, so stopping early would save nothing.
    sampled_pairs = max(500_000, 10 * len(rows))
    linker.training.estimate_u_using_random_sampling(sampled_pairs, seed + 1, num_chunks=1)
    for name, columns in TEACHING_RULES.items():
        linker.training.estimate_parameters_using_expectation_maximisation(
            block_on(name, *columns), estimate_without_term_frequencies=True
        )
    return _on_all_rows(linker, rows, sample) if surplus.any() else linker


@quiet_splink()
def score_pairs(linker: Linker, at_least: float | None = None) -> pl.DataFrame:
    """Every blocked pair: rows `a` and `b` (the earlier), and the log-odds `weight` in bits.

    Each detail has a column with its share of the weight, and one such as `same_email`. Most
    blocked pairs are strangers, so keeping only weights of `at_least` saves most of the memory.
    """
    scored = linker.inference.predict(threshold_match_weight=at_least).as_duckdbpyrelation()
    columns = ["unique_id_r AS a", "unique_id_l AS b", "match_weight AS weight"]
    for comparison in linker.misc.save_model_to_json()["comparisons"]:
        name, closest = comparison["output_column_name"], len(comparison["comparison_levels"]) - 2
        parts = [c for c in (f"mw_{name}", f"mw_tf_adj_{name}") if c in scored.columns]
        columns.append(f"CAST({' + '.join(parts)} AS FLOAT) AS {name}")
        columns.append(f"gamma_{name} = {closest} AS same_{name}")
    return scored.select(", ".join(columns)).pl().sort("a", "b")


def comparisons(columns: list[str]) -> list[Any]:
    """For each detail, the levels of agreement from closest to furthest, as SQL."""

    def alike(name: str) -> str:
        return f"jaro_winkler_similarity({name}_l, {name}_r) >= 0.88"

    close = {
        "given_name": {"similar": alike("given_name")},
        "surname": {"swapped": _SWAPPED, "similar": alike("surname")},
        "date_of_birth": {"one edit": "levenshtein(date_of_birth_l, date_of_birth_r) <= 1"},
        "national_id": {"two edits": "levenshtein(national_id_l, national_id_r) <= 2"},
        "email": {},
        "phone": {},
    }
    made = []
    for name in (name for name in close if name in columns):
        missing = f"{name}_l IS NULL OR {name}_r IS NULL"
        if name == "given_name":
            missing += f" OR ({_SWAPPED})"  # counted once, under the surname
        made.append(_comparison(name, missing, {"same": f"{name}_l = {name}_r", **close[name]}))
        if name in ("given_name", "surname"):
            # Sharing a common name is worth less than sharing a rare one.
            made[-1]["comparison_levels"][1]["tf_adjustment_column"] = name

    # The parts of an address agree or differ together, so they make one comparison.
    if parts := [name for name in ADDRESS if name in columns]:
        tests = [
            f"{name}_l = {name}_r" if name in ("street_number", "postcode") else alike(name)
            for name in parts
        ]
        agreeing = " + ".join(f"CAST(coalesce({test}, false) AS INT)" for test in tests)
        missing = " AND ".join(f"({name}_l IS NULL OR {name}_r IS NULL)" for name in parts)
        counts = range(min(4, len(parts)), 0, -1)
        levels = {f"{count} agree": f"{agreeing} >= {count}" for count in counts}
        made.append(_comparison("address", missing, levels))
    return made


def prior_of_a_match(details: pl.DataFrame) -> float:
    """The chance that two random records match, from the pairs that plainly do."""
    sizes = block_numbers(details, REQUIRED).drop_nulls().unique_counts().cast(pl.Int64)
    plain = int((sizes * (sizes - 1) // 2).sum())
    if plain < FEWEST_DUPLICATES:
        raise FraudlabError(
            f"Only {plain} pairs of records agree on name and date of birth, and the model needs "
            f"{FEWEST_DUPLICATES} to learn from: give it more records, or match these by rule."
        )
    return min(0.5, plain / ASSUMED_RECALL / (len(details) * (len(details) - 1) / 2))


def teaching_blocks(details: pl.DataFrame) -> dict[str, pl.Series]:
    """Block numbers for each teaching rule. A large table needs only a sample of its blocks."""
    one_in = max(1, len(details) // TEACHING_RECORDS)
    blocks = {name: block_numbers(details, rule) for name, rule in TEACHING_RULES.items()}
    return {name: block.set(block % one_in != 0, None) for name, block in blocks.items()}


def offline_database() -> DuckDBAPI:
    """DuckDB in memory, with as many threads as Polars, that downloads and draws nothing."""
    connection = duckdb.connect(
        config={"threads": pl.thread_pool_size(), "autoinstall_known_extensions": False}
    )
    connection.execute("SET enable_progress_bar = false")
    return DuckDBAPI(connection)


def _on_all_rows(fitted: Linker, rows: pl.DataFrame, sample: pl.DataFrame) -> Linker:
    """The same weights, and names as rare as they are in `sample`."""
    database = offline_database()
    linker = Linker(
        database.register(rows.to_arrow()), fitted.misc.save_model_to_json(), log_level=None
    )
    for name in ("given_name", "surname"):
        shares = sample[name].drop_nulls().value_counts(normalize=True, name=f"tf_{name}")
        lookup = database.register(shares.to_arrow())
        linker.table_management.register_term_frequency_lookup(lookup, name)
    return linker


def _comparison(name: str, missing: str, levels: dict[str, str]) -> dict:
    listed = [
        {"label_for_charts": label, "sql_condition": test, "is_null_level": label == "missing"}
        for label, test in {"missing": missing, **levels, "different": "ELSE"}.items()
    ]
    return {"output_column_name": name, "comparison_levels": listed}
