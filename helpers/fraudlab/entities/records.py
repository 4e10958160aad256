"""Records of people, from a file or a frame, and the column that holds each detail."""

import re
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from fraudlab.datasets.entity_graphs import RECORD_FEATURES
from fraudlab.datasets.sources import LINE, OPAQUE, PLAIN, as_polars, opened
from fraudlab.errors import FraudlabError

NAME = ("given_name", "surname")
# A name alone tells few people apart, so one of these is needed. The most personal is first.
DISTINCTIVE = ("date_of_birth", "national_id", "email", "phone", "street", "postcode")
# Each detail's other names, the most fitting first. Case, spaces and punctuation do not count.
SYNONYMS = {
    "given_name": "given_names first_name first_names forename forenames given first fname",
    "surname": "last_name family_name last lname",
    "full_name": "name",
    "date_of_birth": "dob birth_date birthday born date_born",
    "national_id": "ssn soc_sec_id social_security_number social_security national_id_number "
    "national_insurance_number ni_number nino tax_id",
    "email": "email_address mail",
    "phone": "phone_number phone_no telephone telephone_number tel mobile mobile_number "
    "mobile_phone cell cell_phone home_phone",
    "street_number": "house_number house_no street_no building_number",
    "street": "street_name street_address address_1 address_line_1 address road",
    "building": "building_name address_2 address_line_2",
    "town": "city suburb locality town_city",
    "postcode": "postal_code zip zip_code",
}
NAMES = {detail: [detail, *others.split()] for detail, others in SYNONYMS.items()}
OF_THE_ORDER = ("time", *RECORD_FEATURES)


def read_records(source: Any, encoding: str = "utf-8", most: int | None = None) -> pl.DataFrame:
    """A Polars or pandas frame as it is, or a file's records. More than `most` are refused."""
    if isinstance(source, str | PathLike):
        advice = ', or read it with read_records(path, encoding="cp1252") or encoding="utf-16"'
        source = read_file(Path(source), encoding, most, advice).drop(LINE)
    records = as_polars(source)
    check_count(len(records), most)
    return records


def check_count(count: int, most: int | None) -> None:
    if most is not None and count > most:
        raise FraudlabError(
            f"The records are over the limit of {most:,}: resolve one region at a time."
        )


def read_file(
    path: Path, encoding: str, most: int | None, advice: str, mapped: Iterable[str] = ()
) -> pl.DataFrame:
    """Numbered rows, without those that a spreadsheet adds: empty ones, rules, totals, headers."""
    wanted = [*mapped, *(name for names in NAMES.values() for name in names)]
    cells = PLAIN.cast(pl.String)
    filled = pl.any_horizontal(cells.str.contains(r"[\p{L}\p{N}]"))
    total = pl.coalesce(cells).str.contains(r"(?i)^\s*(grand |sub)?totals?:?\s*$")
    spellings = wanted + list(map(_bare, wanted))
    with opened(path, encoding, spellings, encoding_advice=advice) as (frame, first_row):
        titles = [name.strip() for name in frame.collect_schema()]
        header = pl.all_horizontal(cells.fill_null("").str.strip_chars().is_in(titles))
        line = pl.when(filled & ~total & ~header).then(pl.int_range(pl.len()) + first_row)
        rows = frame.with_columns(line.alias(LINE)).drop_nulls(LINE)
        return (rows if most is None else rows.head(most + 1)).collect()


def detail_columns(records: pl.DataFrame, mapped: dict[str, str] | None = None) -> pl.DataFrame:
    """The details under their own names. Warns of every column that is left out.

    `mapped` gives a detail's column, or "" for none. The other details are found by name.
    """
    mapped = mapped or {}
    found = {detail: column for detail, column in mapped.items() if column}
    others = [column for column in records.columns if column not in found.values()]
    for detail in (detail for detail in NAMES if detail not in mapped):
        if column := find_column(others, NAMES[detail]):
            found[detail] = column
    halves = [name for name in NAME if name not in found]
    if "full_name" in found and "full_name" not in mapped and len(halves) < 2:
        column = found.pop("full_name")  # "Name" beside "Surname" is the given name
        found |= dict.fromkeys(halves, column)
    others = [column for column in others if column.strip() and column not in found.values()]
    _check_enough(found, [detail for detail in NAMES if detail not in found | mapped], others)
    for column in found.values():
        if (kind := records.schema[column]).is_nested() or kind in OPAQUE:
            raise FraudlabError(f"Column '{column}' is {kind.base_type()}: give it as text.")
    if unused := [column for column in others if column not in OF_THE_ORDER]:
        free = [detail for detail in NAMES if detail not in (*found, *NAME, "full_name")]
        warnings.warn(
            f"These columns are not compared: {', '.join(map(repr, unused))}."
            + (f" To use one, map or rename it to one of {', '.join(free)}." if free else ""),
            stacklevel=3,
        )
    return pl.DataFrame({detail: records[found[detail]] for detail in NAMES if detail in found})


def find_column(columns: list[str], names: list[str]) -> str | None:
    """The column that has the earliest of these names."""
    fitting = [column for name in names for column in columns if _same(column, name)]
    return names[0] if names[0] in fitting else next(iter(fitting), None)


def _check_enough(found: dict[str, str], absent: list[str], others: list[str]) -> None:
    lowered = {column.lower(): column for column in others}
    for detail in (detail for detail in absent if detail != "full_name"):
        for close in get_close_matches(detail, lowered, n=1, cutoff=0.8):
            raise FraudlabError(
                f"The records have no column '{detail}': map, rename or drop '{lowered[close]}'."
            )
    advice = f"map or rename it (not recognised: {', '.join(others[:15]) or 'none'})"
    for name in (name for name in NAME if name not in found and "full_name" not in found):
        raise FraudlabError(f"The records have no column '{name}' or 'full_name': {advice}.")
    if not found.keys() & DISTINCTIVE:
        raise FraudlabError(
            f"Names alone cannot tell people apart, so the records need one of "
            f"{', '.join(DISTINCTIVE)}: {advice}."
        )


def _same(column: str, name: str) -> bool:
    return _bare(column) in (_bare(name), _bare(f"customer {name}"))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
