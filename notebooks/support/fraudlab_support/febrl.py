"""FEBRL's generated person records, under the column names that entity resolution expects."""

from pathlib import Path

import polars as pl

from fraudlab.entities.records import detail_columns, read_records


def read_febrl(path: Path) -> tuple[pl.DataFrame, pl.Series]:
    """The records, and apart from them the true person, which `rec_id` gives away."""
    rows = read_records(path)
    person = rows["rec_id"].str.extract(r"rec-(\d+)").cast(pl.Int64).alias("person")
    return detail_columns(rows.drop("rec_id", "state")), person
