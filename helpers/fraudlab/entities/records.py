"""Records of people, from a file or a frame, and the column that holds each detail."""

import re
import warnings
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from fraudlab.datasets.entity_graphs import RECORD_FEATURES
from fraudlab.datasets.sources import OPAQUE, PLAIN, as_polars, opened
from fraudlab.errors import FraudlabError

REQUIRED = ("given_name", "surname", "date_of_birth")
# Each detail's other names, the most fitting first. Case, spaces and punctuation do not count.
SYNONYMS = {
    "given_name": "given_names first_name first_names forename forenames given first fname",
    "surname": "last_name family_name last lname",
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
    is_path = isinstance(source, str | PathLike)
    records = _read_file(Path(source), encoding, most) if is_path else as_polars(source)
    if most is not None and len(records) > most:
        raise FraudlabError(
            f"The records are over the limit of {most:,}: resolve one region at a time."
        )
    return records


def detail_columns(records: pl.DataFrame) -> pl.DataFrame:
    """The details under their own names. Warns of every column that is left out."""
    found = {}
    for detail, names in NAMES.items():
        fitting = [column for name in names for column in records.columns if _same(column, name)]
        if fitting:
            found[detail] = detail if detail in fitting else fitting[0]
    others = [column for column in records.columns if column not in found.values()]
    for detail in (detail for detail in NAMES if detail not in found):
        lowered = {column.lower(): column for column in others}
        close = [lowered[key] for key in get_close_matches(detail, lowered, n=1, cutoff=0.8)]
        if close or detail in REQUIRED:
            advice = f"rename or drop '{close[0]}'" if close else _where_to_look(detail, others)
            raise FraudlabError(f"The records have no column '{detail}': {advice}.")
    for column in found.values():
        if (kind := records.schema[column]).is_nested() or kind in OPAQUE:
            raise FraudlabError(f"Column '{column}' is {kind.base_type()}: give it as text.")
    if unused := [column for column in others if column.strip() and column not in OF_THE_ORDER]:
        free = [detail for detail in NAMES if detail not in found]
        warnings.warn(
            f"These columns are not compared: {', '.join(map(repr, unused))}."
            + (f" To use one, rename it to one of {', '.join(free)}." if free else ""),
            stacklevel=3,
        )
    return pl.DataFrame({detail: records[column] for detail, column in found.items()})


def _read_file(path: Path, encoding: str, most: int | None) -> pl.DataFrame:
    """Without the rows that a spreadsheet adds: empty ones, rules, totals and further headers."""
    wanted = [name for names in NAMES.values() for name in names]
    cells = PLAIN.cast(pl.String)
    filled = pl.any_horizontal(cells.str.contains(r"[\p{L}\p{N}]"))
    total = pl.coalesce(cells).str.contains(r"(?i)^\s*(grand |sub)?totals?:?\s*$")
    advice = ', or read it with read_records(path, encoding="cp1252") or encoding="utf-16"'
    spellings = wanted + list(map(_bare, wanted))
    with opened(path, encoding, spellings, encoding_advice=advice) as (frame, _):
        titles = [name.strip() for name in frame.collect_schema()]
        header = pl.all_horizontal(cells.fill_null("").str.strip_chars().is_in(titles))
        rows = frame.filter(filled & ~total & ~header)
        return (rows if most is None else rows.head(most + 1)).collect()


def _where_to_look(detail: str, others: list[str]) -> str:
    for column in others:
        if detail != "date_of_birth" and _bare(column) in ("name", "fullname", "customername"):
            return f"split '{column}' into given_name and surname"
    return f"rename the one that holds it (not recognised: {', '.join(others[:15]) or 'none'})"


def _same(column: str, name: str) -> bool:
    return _bare(column) in (_bare(name), _bare(f"customer {name}"))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
