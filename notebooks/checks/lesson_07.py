"""Checks for lesson 07, entity resolution."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from splink import Linker, SettingsCreator, block_on
from splink.comparison_library import ExactMatch

from fraudlab.course.checking import Exercise, Function
from fraudlab.entities.linkage import offline_database, quiet_splink

DETAILS = ("given_name", "surname", "date_of_birth", "phone")
BIRTHDAY, NAME = ("date_of_birth",), ("given_name", "surname")


def _digits(phone: pl.Series) -> pl.Series:
    return phone.str.replace_all(r"\D", "")


def _spread(a: np.ndarray, b: np.ndarray, count: int, rounds: int, both_ways: bool) -> np.ndarray:
    number = np.arange(count)
    for _ in range(rounds):
        before = number.copy()
        np.minimum.at(number, a, before[b])
        if both_ways:
            np.minimum.at(number, b, before[a])
    return number


@quiet_splink()
def _on_made_up_records(fit: Function, people: int) -> dict[str, dict[str, float | None]]:
    """What agreeing on each detail is worth. With so few records, every pair is sampled."""
    rng = np.random.default_rng(0)
    values = rng.integers(people, size=(people, len(DETAILS))).repeat(3, axis=0)
    values = np.where(rng.random(values.shape) < 0.15, rng.permuted(values, axis=0), values)
    records = pl.DataFrame(values, DETAILS, orient="row").with_row_index("unique_id")
    settings = SettingsCreator(
        "dedupe_only",
        [ExactMatch(name) for name in DETAILS],
        probability_two_random_records_match=0.02,
        max_iterations=2,  # for speed
    )
    linker = fit(offline_database().register(records.to_arrow()), settings)
    comparisons = linker.misc.save_model_to_json()["comparisons"]
    levels = (comparison["comparison_levels"][1] for comparison in comparisons)
    return {
        name: {letter: level.get(f"{letter}_probability") for letter in "mu"}
        for name, level in zip(DETAILS, levels, strict=True)
    }


def _fit(table: Any, settings: SettingsCreator, steps: Sequence[str | tuple[str, ...]]) -> Linker:
    """A step is "u", or the columns of a pass of expectation maximisation."""
    linker = Linker(table, settings, log_level=None)
    for step in steps:
        if step == "u":
            linker.training.estimate_u_using_random_sampling(500_000, num_chunks=1)
        else:
            linker.training.estimate_parameters_using_expectation_maximisation(block_on(*step))
    return linker


EXERCISES = {
    "tidy_phone_numbers": Exercise(
        cases=[
            (pl.Series(["(155) 501-2345", "1555012345"]),),
            (pl.Series(["+1 155 501 2345", "n/a", None]),),
        ],
        mistakes={
            "The country code is still there: keep the last ten digits.": (
                lambda phone: _digits(phone).replace("", None)
            ),
            "A value with no digits is now an empty string. Make it null.": (
                lambda phone: _digits(phone).str.tail(10)
            ),
            "Remove the marks first, or they count among the last ten characters.": (
                lambda phone: _digits(phone.str.tail(10)).replace("", None)
            ),
            "`str.replace` removes only the first mark. Use `str.replace_all`.": (
                lambda phone: phone.str.replace(r"\D", "").str.tail(10).replace("", None)
            ),
        },
    ),
    "pairs_within_blocks": Exercise(
        cases=[(np.array([0, 0, 0, 1]),), (np.array([2, 0, 2, 2, 0, 2, 5]),)],
        mistakes={
            "Each pair is counted twice, once from each end.": (
                lambda block: int((np.bincount(block) * (np.bincount(block) - 1)).sum())
            ),
            "That pairs each record with itself, and counts the others twice.": (
                lambda block: int((np.bincount(block) ** 2).sum())
            ),
            "A record is no pair with itself: a block of n has n(n - 1)/2 pairs.": (
                lambda block: int((np.bincount(block) ** 2).sum() // 2)
            ),
            "That is every pair in the table. Count within each block, then add up.": (
                lambda block: len(block) * (len(block) - 1) // 2
            ),
        },
    ),
    "total_match_weight": Exercise(
        cases=[
            (np.array([0.8]), np.array([0.1]), 0.2),
            (np.array([0.9, 0.05]), np.array([0.01, 0.8]), 0.001),
        ],
        mistakes={
            "The prior is missing: most pairs are two people before you look at them.": (
                lambda m, u, prior: np.log2(m / u).sum()
            ),
            "The prior is a probability. Turn it into odds before taking the logarithm.": (
                lambda m, u, prior: np.log2(prior) + np.log2(m / u).sum()
            ),
            "You add the ratios. Take each one's logarithm first, and add those.": (
                lambda m, u, prior: np.log2(prior / (1 - prior)) + np.log2((m / u).sum())
            ),
            "Those are natural logarithms. Bits need `np.log2`.": (
                lambda m, u, prior: np.log(prior / (1 - prior)) + np.log(m / u).sum()
            ),
        },
    ),
    "fit_splink": Exercise(
        cases=[(20,), (30,)],
        mistakes={
            "Your function gives None. End with `return linker`.": lambda table, settings: None,
            "There is no estimate of u. Start with `estimate_u_using_random_sampling`.": partial(
                _fit, steps=[BIRTHDAY, NAME]
            ),
            "`date_of_birth` has no m, as all your pairs agree on it. Run again, on the name.": (
                partial(_fit, steps=["u", BIRTHDAY])
            ),
            "The names have no m, as all your pairs agree on them. Run on the birthday too.": (
                partial(_fit, steps=["u", NAME])
            ),
            "One rule holds all three details, so none of them gets an m. Make two calls.": (
                partial(_fit, steps=["u", BIRTHDAY + NAME])
            ),
            'The two names make one rule: `block_on("given_name", "surname")`.': partial(
                _fit, steps=["u", BIRTHDAY, NAME[:1], NAME[1:]]
            ),
            "Estimate u first: expectation maximisation uses it.": partial(
                _fit, steps=[BIRTHDAY, NAME, "u"]
            ),
        },
        use=_on_made_up_records,
    ),
    "spread_smallest_number": Exercise(
        cases=[
            (np.array([1, 2]), np.array([0, 1]), 4),
            (np.array([4, 4, 3, 5]), np.array([0, 3, 1, 2]), 6),
        ],
        mistakes={
            "One round carries a number along one link. Repeat until nothing changes.": (
                lambda a, b, count: _spread(a, b, count, rounds=1, both_ways=True)
            ),
            "Numbers pass only from `b` to `a`. A link works in both directions.": (
                lambda a, b, count: _spread(a, b, count, rounds=count, both_ways=False)
            ),
        },
    ),
}
