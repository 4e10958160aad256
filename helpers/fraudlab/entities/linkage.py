"""Fellegi and Sunter's model of a matching pair, fitted by Splink with no labels."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

from fraudlab.entities.identity import (
    ADDRESS,
    block_numbers,
    blocks_to_compare,
    surplus_records,
    window_numbers,
)
from fraudlab.entities.records import DISTINCTIVE, NAME
from fraudlab.errors import FraudlabError
from fraudlab.wording import count

FEWEST_RECORDS = 10  # among fewer, random pairs are too often one person to show what chance gives
FEWEST_DUPLICATES = 50
ASSUMED_RECALL = 0.6  # share of matching pairs that plainly match, until the model can tell
ASSUMED_SAME = 0.85  # share of matching pairs that agree on any one detail, likewise
TEACHING_RECORDS = 50_000
_ALIKE = "jaro_winkler_similarity({}, {}, 0.85) >= 0.88"  # it gives up early below the first
_NUMBERS = ("street_number", "postcode")
# One name is in the other's place, and nothing speaks against the same of the second.
_SWAPPED = (
    "(given_name_l = surname_r OR surname_l = given_name_r)"
    " AND coalesce(surname_l <> surname_r, true) AND coalesce(given_name_l <> given_name_r, true)"
    f" AND coalesce({_ALIKE.format('given_name_l', 'surname_r')}, true)"
    f" AND coalesce({_ALIKE.format('surname_l', 'given_name_r')}, true)"
)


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
    if len(details) < FEWEST_RECORDS:
        raise FraudlabError(
            f"The model needs {FEWEST_RECORDS} records to learn from, and has {len(details)}: "
            "give it more, or match these by eye."
        )
    # Thousands of one person's records would make every agreement look like a coincidence.
    surplus = surplus_records(details)
    sample = details.select(pl.when(~surplus).then(pl.all()))
    kept = sample.filter(~surplus)
    numbers = blocks_to_compare(sample) + window_numbers(details)
    blocks = {f"block_{at}": block for at, block in enumerate(numbers)}
    settings = SettingsCreator(
        link_type="dedupe_only",
        comparisons=comparisons(details.columns),
        blocking_rules_to_generate_predictions=[block_on(name) for name in blocks],
        probability_two_random_records_match=prior_of_a_match(kept),
        em_convergence=0.001,
        retain_intermediate_calculation_columns=True,
    )
    # Pairs that agree on one of these teach the model about the other details.
    rules = {"anchor": [anchor(kept)], "whole_name": list(NAME)}
    teaching = teaching_blocks(sample, rules)
    rows = details.with_columns(**blocks, **teaching).with_row_index("unique_id")
    linker = _linker(offline_database(), rows.filter(~surplus), settings)
    # In one pass: the rarest levels need the whole sample, so stopping early would save nothing.
    sampled_pairs = max(500_000, 10 * len(rows))
    linker.training.estimate_u_using_random_sampling(sampled_pairs, seed + 1, num_chunks=1)
    if (plain := plain_pairs(kept)) >= FEWEST_DUPLICATES * _one_in(sample):
        for name, columns in rules.items():
            linker.training.estimate_parameters_using_expectation_maximisation(
                block_on(name, *columns), estimate_without_term_frequencies=True
            )
    else:
        warnings.warn(
            f"With {count(plain, 'pair')} alike in name and {anchor(kept)}, there are too few "
            "duplicates to learn their errors from, so usual rates are assumed.",
            stacklevel=3,
        )
    model = linker.misc.save_model_to_json()
    prior = prior_of_a_match(kept, _plain_share(model, kept))
    return _on_all_rows(model | {"probability_two_random_records_match": prior}, rows, sample)


@quiet_splink()
def score_pairs(linker: Linker, at_least: float | None = None) -> pl.DataFrame:
    """Every blocked pair: rows `a` and `b` (the earlier), and the log-odds `weight` in bits.

    Each detail has a column with its share of the weight, and two such as `same_email` and
    `level_email`. Most blocked pairs are strangers, so keeping only weights of `at_least` saves
    most of the memory.
    """
    scored = linker.inference.predict(threshold_match_weight=at_least).as_duckdbpyrelation()
    columns = ["unique_id_r AS a", "unique_id_l AS b", "match_weight AS weight"]
    levels = []
    for comparison in linker.misc.save_model_to_json()["comparisons"]:
        name = comparison["output_column_name"]
        missing, *labels = (level["label_for_charts"] for level in comparison["comparison_levels"])
        parts = [c for c in (f"mw_{name}", f"mw_tf_adj_{name}") if c in scored.columns]
        columns.append(f"CAST({' + '.join(parts)} AS FLOAT) AS {name}")
        columns.append(f"gamma_{name} = {len(labels) - 1} AS same_{name}")
        columns.append(f"CAST(gamma_{name} AS TINYINT) AS level_{name}")
        named = dict(enumerate([missing, *reversed(labels)], -1))  # as Splink numbers them
        kind = pl.Enum(list(named.values()))
        levels.append(pl.col(f"level_{name}").replace_strict(named, return_dtype=kind))
    return scored.select(", ".join(columns)).pl().with_columns(levels).sort("a", "b")


def comparisons(columns: list[str]) -> list[Any]:
    """For each detail, the levels of agreement from closest to furthest, as SQL."""

    def alike(name: str) -> str:
        return _ALIKE.format(f"{name}_l", f"{name}_r")

    shortened = "starts_with(given_name_l, given_name_r) OR starts_with(given_name_r, given_name_l)"
    years = "abs(CAST(date_of_birth_l AS INT) // 10000 - CAST(date_of_birth_r AS INT) // 10000)"
    # A number is how an email provider tells namesakes apart, so another number is no slip.
    digits = [f"regexp_replace(email_{side}, '[^0-9]', '', 'g')" for side in "lr"]
    mistyped = f"{' = '.join(digits)} AND levenshtein(email_l, email_r) <= 2"
    near = f"abs(length(email_l) - length(email_r)) <= 2 AND {alike('email')}"  # quick to rule out
    close = {
        "given_name": {"swapped": _SWAPPED, "similar": f"{alike('given_name')} OR {shortened}"},
        "surname": {"similar": alike("surname")},
        "date_of_birth": {
            "one edit": "hamming(date_of_birth_l, date_of_birth_r) <= 1",  # always eight digits
            "same age": f"{years} <= 1",
        },
        "national_id": {"two edits": "levenshtein(national_id_l, national_id_r) <= 2"},
        "email": {"two edits": f"CASE WHEN {near} THEN {mistyped} END"},
        "phone": {},
    }
    made = []
    for name in (name for name in close if name in columns):
        missing = f"{name}_l IS NULL OR {name}_r IS NULL"
        if name == "given_name":
            missing = f"({missing}) AND NOT coalesce({_SWAPPED}, false)"
        if name == "surname":
            missing += (
                f" OR ({_SWAPPED})"  # counted once, under the name that tells relatives apart
            )
        made.append(_comparison(name, missing, {"same": f"{name}_l = {name}_r", **close[name]}))
        if name in NAME:
            # Sharing a common name is worth less than sharing a rare one.
            made[-1]["comparison_levels"][1]["tf_adjustment_column"] = name

    # The parts of an address agree or differ together, so they make one comparison.
    if parts := [name for name in ADDRESS if name in columns]:
        exact = [f"{name}_l = {name}_r" for name in parts if name in _NUMBERS]
        fuzzy = [alike(name) for name in parts if name not in _NUMBERS]
        missing = " AND ".join(f"({name}_l IS NULL OR {name}_r IS NULL)" for name in parts)
        # The numbers are quick to compare, and rule out the higher levels for nearly every pair.
        levels = {
            f"{least} agree": f"CASE WHEN {_passed(exact)} >= {least - len(fuzzy)} "
            f"THEN {_passed(exact + fuzzy)} >= {least} END"
            for least in range(min(4, len(parts)), 0, -1)
        }
        made.append(_comparison("address", missing, levels))
    return made


def anchor(details: pl.DataFrame) -> str:
    """The most personal detail, beside the name, that is filled in about as often as any."""
    filled = {name: details[name].count() for name in DISTINCTIVE if name in details.columns}
    if not any(filled.values()) or details.drop_nulls("surname").is_empty():
        raise FraudlabError(
            f"The records need surnames and one of {', '.join(DISTINCTIVE)}, but have only "
            "empty cells or placeholders there: check which column holds each."
        )
    return next(name for name in filled if filled[name] >= max(filled.values()) / 2)


def plain_pairs(details: pl.DataFrame) -> int:
    """How many pairs plainly match: they agree on the whole name and the anchor."""
    blocks = block_numbers(details, [*NAME, anchor(details)])
    sizes = blocks.drop_nulls().unique_counts().cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())


def prior_of_a_match(details: pl.DataFrame, recall: float = ASSUMED_RECALL) -> float:
    """The chance that two random records match, if `recall` of those that do match plainly."""
    every_pair = len(details) * (len(details) - 1) / 2
    return min(0.5, max(1, plain_pairs(details)) / recall / every_pair)


def teaching_blocks(details: pl.DataFrame, rules: dict[str, list[str]]) -> dict[str, pl.Series]:
    """Block numbers for each teaching rule. A large table needs only a sample of its blocks."""
    one_in = _one_in(details)
    blocks = {name: block_numbers(details, rule) for name, rule in rules.items()}
    return {name: block.set(block % one_in != 0, None) for name, block in blocks.items()}


def offline_database() -> DuckDBAPI:
    """DuckDB in memory, with as many threads as Polars, that downloads and draws nothing."""
    connection = duckdb.connect(
        config={"threads": pl.thread_pool_size(), "autoinstall_known_extensions": False}
    )
    connection.execute("SET enable_progress_bar = false")
    return DuckDBAPI(connection)


def _one_in(details: pl.DataFrame) -> int:
    return max(1, len(details) // TEACHING_RECORDS)


def _plain_share(model: dict[str, Any], details: pl.DataFrame) -> float:
    """The share of matching pairs that plainly match, by the model: few do in a dirty table."""
    same = {
        each["output_column_name"]: each["comparison_levels"][1].get("m_probability", ASSUMED_SAME)
        for each in model["comparisons"]
    }
    rule = [*NAME, anchor(details)]
    complete = max(1, len(details.drop_nulls(rule))) / len(details)
    return complete**2 * math.prod(same.get(name, ASSUMED_SAME) for name in rule)


def _linker(database: DuckDBAPI, rows: pl.DataFrame, settings: Any) -> Linker:
    # Validation is slow, and looks for missing columns in settings that were made from the columns.
    table = database.register(rows.to_arrow())
    return Linker(table, settings, log_level=None, validate_settings=False)


def _on_all_rows(model: dict[str, Any], rows: pl.DataFrame, sample: pl.DataFrame) -> Linker:
    """A linker with the model's weights, and names as rare as they are in `sample`."""
    database = offline_database()
    linker = _linker(database, rows, model)
    for name in NAME:
        shares = sample[name].drop_nulls().value_counts(normalize=True, name=f"tf_{name}")
        lookup = database.register(shares.to_arrow())
        linker.table_management.register_term_frequency_lookup(lookup, name)
    return linker


def _passed(tests: list[str]) -> str:
    return " + ".join(f"CAST(coalesce({test}, false) AS INT)" for test in tests) or "0"


def _comparison(name: str, missing: str, levels: dict[str, str]) -> dict:
    listed: list[dict[str, Any]] = [
        {"label_for_charts": label, "sql_condition": test, "is_null_level": label == "missing"}
        for label, test in {"missing": missing, **levels, "different": "ELSE"}.items()
    ]
    for level in listed[1:]:
        level["m_probability"] = (1 - ASSUMED_SAME) / len(levels)
    listed[1]["m_probability"] = ASSUMED_SAME
    return {"output_column_name": name, "comparison_levels": listed}
