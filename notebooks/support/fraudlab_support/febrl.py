"""FEBRL's generated person records, under the column names that entity resolution expects."""

from pathlib import Path

import polars as pl

COLUMNS = {
    "given_name": "given_name",
    "surname": "surname",
    "date_of_birth": "date_of_birth",
    "soc_sec_id": "national_id",
    "street_number": "street_number",
    "address_1": "street",
    "address_2": "building",
    "suburb": "town",
    "postcode": "postcode",
}


def read_febrl(path: Path) -> tuple[pl.DataFrame, pl.Series]:
    """The records, and apart from them the true person, which `rec_id` gives away."""
    rows = pl.read_csv(path, infer_schema=False, glob=False).rename(str.strip)
    person = rows["rec_id"].str.extract(r"rec-(\d+)").cast(pl.Int64).alias("person")
    return rows.select(list(COLUMNS)).rename(COLUMNS), person
